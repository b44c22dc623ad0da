// What a time is held against, and the figures that reports derive from it.
#pragma once

#include <optional>
#include <string>

#include "jit/problem/device.hpp"
#include "jit/problem/operation.hpp"

namespace tilesmith::tuner {

/// cuBLASLt is GEMM's yardstick. Another operation is timed beside a copy of as many bytes.
inline bool has_vendor(const jit::Problem& problem) { return problem.is_gemm(); }

/// What cuBLASLt is timed on: no gather, gate or scale_d, and for experts no more than alpha and
/// beta. It has no packed weights, so it gets the same shape with B in A's type; and with block
/// scales it needs m to be a multiple of 4.
jit::Problem yardstick_problem(jit::Problem problem);

/// Follows "cuBLASLt" wherever its time is shown: " with B in bf16". Empty if it ran the problem
/// itself, in one call.
std::string yardstick_remark(const jit::Problem& problem);

/// `moved_bytes`, less those of the experts that the usual routing leaves without rows.
double reached_bytes(const jit::Problem& problem);

/// The longer of the times for those bytes and for the arithmetic, with no cost for a launch. The
/// arithmetic counts only on sm_90, whose rates are known.
double floor_us(const jit::Problem& problem, const jit::Device& device);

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
