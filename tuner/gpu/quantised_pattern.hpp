// The test data of packed weights, zero points and exact scales. Each element is a function of its
// index, so a code can depend on its zero point, and the host can make the same data.
#pragma once

#include <cstdint>

#include "jit/problem/packing.hpp"
#include "tuner/gpu/element.hpp"
#include "tuner/gpu/pattern.hpp"

namespace tilesmith::tuner {

/// Whether `quantised_bits` makes its elements.
inline bool is_quantised(const Pattern& pattern) {
  return pattern.code_bits != 0 || pattern.kind == Pattern::Kind::zero_points ||
         pattern.kind == Pattern::Kind::short_scales;
}

__host__ __device__ inline int zero_point_at(const Pattern& pattern, std::int64_t index) {
  const std::uint64_t count = pattern.largest_zero - pattern.least_zero + 1;
  return pattern.least_zero + static_cast<int>((scramble(index + 1) >> 32) % count);
}

__host__ __device__ inline double short_scale(const Pattern& pattern, std::uint64_t random) {
  const std::uint64_t odd = (random >> 8 & 0xFFFF) % ((pattern.largest_odd + 1) / 2) * 2 + 1;
  const std::uint64_t octave = (random >> 32) % pattern.octaves;
  return pattern.value * static_cast<double>(odd << octave) * ((random & 1) != 0 ? 1 : -1);
}

__host__ __device__ inline std::uint64_t weight_code(const Pattern& pattern, jit::DType dtype,
                                                     std::int64_t index, std::int64_t k,
                                                     std::uint64_t random) {
  const auto [line, depth] = jit::code_place(index, k, pattern.code_bits);
  int weight = 0;
  if (pattern.kind == Pattern::Kind::one_hot) {
    weight = depth == hot_depth(line, k) ? 1 : 0;
  } else if (is_nonzero(pattern, line, depth)) {
    if (pattern.kind == Pattern::Kind::any_code) {
      const std::uint64_t code = random >> (64 - pattern.code_bits);
      const bool is_nan = dtype == jit::DType::e4m3 && (code & 0x7F) == 0x7F;
      return is_nan ? code - 1 : code;
    }
    weight = ((random & 1) != 0 ? 1 : 2) * ((random & 2) != 0 ? 1 : -1);
  }
  if (dtype != jit::DType::i4) return encode_element(weight, dtype);
  const int code =
      weight + zero_point_at(pattern, jit::group_index(line, jit::group_of(pattern.grouping, depth),
                                                       jit::group_count(pattern.grouping, k)));
  return code > 15 ? 15 : code;  // No code gives 0 with the zero point 16.
}

/// `index` counts the elements as they are stored.
__host__ __device__ inline std::uint64_t quantised_bits(const Pattern& pattern, jit::DType dtype,
                                                        std::int64_t index, std::int64_t k,
                                                        std::uint64_t seed) {
  const std::uint64_t random = scramble(scramble(seed) + index);
  if (pattern.code_bits != 0) return weight_code(pattern, dtype, index, k, random);
  if (pattern.kind == Pattern::Kind::zero_points) return zero_point_at(pattern, index);
  return encode_element(short_scale(pattern, random), dtype);
}

}  // namespace tilesmith::tuner
