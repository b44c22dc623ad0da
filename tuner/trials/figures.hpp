// What a time is held against, and the figures that reports derive from it.
#pragma once

#include <optional>
#include <string>

#include "jit/base/rounding.hpp"
#include "jit/problem/operation.hpp"

namespace tilesmith::tuner {

/// cuBLASLt is GEMM's yardstick. Another operation is timed beside a copy of as many bytes.
inline bool has_vendor(const jit::Problem& problem) { return problem.is_gemm(); }

/// What cuBLASLt is timed on. It has no packed weights, so it gets the same shape with B in A's
/// type; and with block scales it needs m to be a multiple of 4.
inline jit::Problem yardstick_problem(jit::Problem problem) {
  if (problem.packed_b()) {
    problem.b_dtype.reset();
    problem.scale_a = problem.scale_b = jit::Scale::none;
    problem.zero_b = false;
  } else if (problem.block_scaled() && !problem.transposed_a() && problem.batch == 1) {
    problem.m = jit::round_up(problem.m, 4);
  }
  return problem;
}

/// Follows "cuBLASLt" wherever its time is shown: " with B in bf16". Empty if it ran the problem
/// itself.
inline std::string yardstick_remark(const jit::Problem& problem) {
  if (problem.packed_b()) return std::string(" with B in ").append(name_of(problem.dtype));
  const std::int64_t m = yardstick_problem(problem).m;
  return m == problem.m ? "" : " with m padded to " + std::to_string(m);
}

/// 0 for an operation other than GEMM.
inline double tflops(const jit::Problem& problem, double time_us) {
  return time_us > 0 ? flops(problem) / time_us / 1e6 : 0;
}

/// GEMM is rated by its arithmetic, and another operation by the bytes that it reads and writes.
struct Rate {
  std::optional<double> tflops, gbs;
};

inline Rate rate_of(const jit::Problem& problem, double time_us) {
  if (problem.is_gemm()) return {tflops(problem, time_us), std::nullopt};
  return {std::nullopt, time_us > 0 ? jit::moved_bytes(problem) / time_us / 1e3 : 0};
}

}  // namespace tilesmith::tuner
