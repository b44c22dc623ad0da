#include "tuner/trials/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "jit/base/rounding.hpp"
#include "tuner/trials/routing.hpp"

namespace tilesmith::tuner {
namespace {

using jit::Scale;

/// D gets a column for each of B's.
void remove_gate(jit::Problem& problem) {
  problem.gate = jit::Gate::none;
  problem.interleaved = false;
  problem.function = nullptr;
  for (jit::Placement* place : {&problem.c, &problem.d}) {
    place->ld = std::max<std::int64_t>(problem.n, 1);
    place->stride = problem.batch > 1 ? problem.m * place->ld : 0;
  }
}

bool has_scales(const jit::Problem& problem) {
  return problem.scale_a != Scale::none || problem.scale_b != Scale::none;
}

}  // namespace

jit::Problem yardstick_problem(jit::Problem problem) {
  problem.a_rows = 0;
  problem.scale_d = false;
  if (problem.gated()) remove_gate(problem);
  if (problem.packed_b() || problem.experts > 0) problem.scale_a = problem.scale_b = Scale::none;
  if (problem.experts > 0) {
    problem.bias = false;
    problem.activation = jit::Activation::none;
    problem.function = nullptr;
  }
  if (problem.packed_b()) {
    problem.b_dtype.reset();
    problem.zero_b = false;
  } else if (problem.block_scaled() && !problem.transposed_a() && problem.batch == 1) {
    problem.m = jit::round_up(problem.m, 4);
  }
  return problem;
}

std::string yardstick_remark(const jit::Problem& problem) {
  const jit::Problem asked = yardstick_problem(problem);
  std::string remark = problem.experts > 0 ? " in a loop over the experts" : "";
  if (problem.packed_b()) remark += fmt::format(" with B in {}", name_of(problem.dtype));
  if (asked.m != problem.m) remark += fmt::format(" with m padded to {}", asked.m);
  std::vector<std::string_view> left_out;
  for (const auto& [name, lacks] :
       {std::pair{"gather", problem.a_rows > 0},
        {"scales", !problem.packed_b() && has_scales(problem) && !has_scales(asked)},
        {"bias", problem.bias != asked.bias},
        {"activation", problem.activation != asked.activation},
        {"gate", problem.gated()},
        {"function", problem.function != asked.function && problem.gate != jit::Gate::function},
        {"scale_d", problem.scale_d}}) {
    if (lacks) left_out.emplace_back(name);
  }
  if (!left_out.empty()) remark += fmt::format(" without the {}", fmt::join(left_out, ", "));
  return remark;
}

double reached_bytes(const jit::Problem& problem) {
  if (!problem.grouped_m()) return jit::moved_bytes(problem);
  const auto experts = static_cast<double>(problem.experts);
  jit::Problem reached = problem;
  reached.experts = std::max(std::llround(reached_fraction(problem) * experts), 1LL);
  return jit::moved_bytes(reached);
}

double floor_us(const jit::Problem& problem, const jit::Device& device) {
  // What an H100 sustains: 3.0 of its 3.35 TB/s, and 720 TFLOP/s in 16 bits on 132 SMs.
  constexpr double kShareOfBandwidth = 0.895;
  const int bytes = jit::size_bytes(problem.dtype);
  const double sm_flops_per_us = (bytes == 1 ? 1400e6 : bytes == 2 ? 720e6 : 360e6) / 132;
  const double bytes_per_us =
      kShareOfBandwidth * static_cast<double>(device.memory_bandwidth_gbs) * 1e3;
  return std::max(reached_bytes(problem) / bytes_per_us,
                  device.arch == 90 ? flops(problem) / (sm_flops_per_us * device.sm_count) : 0);
}

}  // namespace tilesmith::tuner
