#include "cache/choice/distance.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <type_traits>

#include "cache/choice/distance_parts.hpp"
#include "jit/problem/fields.hpp"

namespace tilesmith::cache {

using jit::kOperands;
using jit::Operand;

double doublings(std::int64_t from, std::int64_t to) {
  if (from == to) return 0;
  const auto [low, high] = std::minmax(from, to);
  return std::log2(static_cast<double>(high) / std::max(static_cast<double>(low), 0.5));
}

double size_distance(const jit::Problem& from, const jit::Problem& to) {
  const std::int64_t& divided = from.grouped_k ? from.k : from.m;
  const std::int64_t parts_here = std::max<std::int64_t>(from.experts, 1);
  const std::int64_t parts_there = std::max<std::int64_t>(to.experts, 1);
  double sum = 0;
  jit::visit_fields(
      [&]<typename T>(const jit::Field& field, const T& here, const T& there) {
        if constexpr (std::is_same_v<T, std::int64_t>) {
          if (field.distance == 0) return;
          if (&here == &divided) {
            sum += field.distance * doublings(here * parts_there, there * parts_here);
          } else {
            // Twice the experts also halve each one's share, which is counted above.
            sum += (field.distance - (&here == &from.experts ? 1 : 0)) * doublings(here, there);
          }
        }
      },
      from, to);
  for (std::size_t i = 0; i < jit::kMaxSizes; ++i) sum += doublings(from.sizes[i], to.sizes[i]);
  return sum;
}

double kind_distance(const jit::Problem& from, const jit::Problem& to) {
  // A dense winner was chosen for full tiles and one B, which says little about uneven experts.
  constexpr double kDenseToGrouped = 4;
  double sum = (from.experts > 0) == (to.experts > 0) ? 0 : kDenseToGrouped;
  jit::visit_fields(
      [&]<typename T>(const jit::Field& field, const T& here, const T& there) {
        if (!std::is_same_v<T, std::int64_t> && here != there) sum += field.distance;
      },
      from, to);
  sum += doublings(from.buffer_align, to.buffer_align);
  if (from.dtype != to.dtype) sum += info_of(from.dtype).bits == info_of(to.dtype).bits ? 1 : 8;
  for (const Operand operand : kOperands) {
    sum += doublings(jit::alignment(from, operand), jit::alignment(to, operand)) / 2;
  }
  return from.reads_c() == to.reads_c() ? sum : sum + 0.25;
}

double distance(const jit::Problem& from, const jit::Problem& to) {
  constexpr double kOtherOperation = 1000;
  if (from.operation != to.operation) return kOtherOperation;
  return size_distance(from, to) + kind_distance(from, to);
}

bool same_traits(const jit::Device& first, const jit::Device& second) {
  const auto traits = [](const jit::Device& device) {
    return std::tie(device.arch, device.sm_count, device.l2_bytes, device.memory_bandwidth_gbs);
  };
  return traits(first) == traits(second);
}

double distance(const jit::Device& from, const jit::Device& to) {
  return same_traits(from, to) ? 0 : 2;
}

bool is_very_problem(const jit::Problem& tuned, const jit::Problem& asked) {
  const auto same_placement = [&](Operand operand) {
    if (operand == Operand::c && !asked.reads_c()) return true;
    return tuned.placement(operand).ld == asked.placement(operand).ld &&
           tuned.placement(operand).stride == asked.placement(operand).stride;
  };
  const bool same_scalars = asked.device_scalars || ((tuned.alpha == 1) == (asked.alpha == 1) &&
                                                     (tuned.beta == 1) == (asked.beta == 1));
  return distance(tuned, asked) == 0 && same_scalars &&
         std::ranges::all_of(kOperands, same_placement);
}

}  // namespace tilesmith::cache
