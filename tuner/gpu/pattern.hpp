// What an input is filled with.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "jit/problem/operands.hpp"
#include "jit/problem/packing.hpp"

namespace tilesmith::tuner {

struct Pattern {
  enum class Kind {
    poison,  ///< Must not be read.
    constant,
    normal,          ///< For integers, 32 times a normal number, within -127..127.
    small_integers,  ///< -2, -1, 1 or 2 where `is_nonzero` says so.
    full_mantissa,
    unrounded,  ///< The same with all the bits of f32, of which tf32 keeps only some.
    octave,     ///< Evenly from `value` to twice that.
    one_hot,    ///< 1 at the `hot_depth` of each row of op(A) or column of op(B).
    any_code,   ///< Of packed weights, where `is_nonzero` says so; no NaN.
    zero_points,
    /// Of either sign: `value`, times an odd number up to `largest_odd`, times one of the first
    /// `octaves` powers of two.
    short_scales,
  };

  Kind kind = Kind::normal;
  double value = 0;  ///< For `constant`, `octave` and `short_scales`.
  bool k_is_row = false;
  /// For `small_integers`: along k, `run` values in every `period` runs are not 0.
  std::int64_t run = 1;
  std::int64_t period = 1;
  int largest_odd = 1;
  int octaves = 1;
  /// Not 0 for packed weights, whose codes are made to give the pattern's values before scaling.
  int code_bits = 0;
  /// For the zero points, and for the codes that go with them.
  jit::Scale grouping = jit::Scale::none;
  int least_zero = jit::kDefaultZero;
  int largest_zero = jit::kDefaultZero;
};

/// Repeated, it is a NaN in every float type, and for integers no likely result.
inline int poison_byte(jit::DType dtype) { return is_integer(dtype) ? 0xA5 : 0xFF; }
inline std::uint64_t poison_bits(jit::DType dtype) {
  return (0x0101010101010101ULL * poison_byte(dtype)) >> (64 - 8 * jit::size_bytes(dtype));
}

/// As the upper bound of an element, this NaN stands for every NaN.
__host__ __device__ constexpr std::uint64_t any_nan_bits(int element_bytes) {
  return ~std::uint64_t{0} >> (65 - 8 * element_bytes);
}

/// One to one, and every bit in changes about half the bits out.
__host__ __device__ inline std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 31)) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 29)) * 0xD6E8FEB86659FD93ULL;
  return bits ^ (bits >> 32);
}

/// `line` is a row of op(A) or a column of op(B), and `depth` the place along k. Of any `period`
/// neighbouring lines, exactly one has a value at each depth.
__host__ __device__ inline bool is_nonzero(const Pattern& pattern, std::int64_t line,
                                           std::int64_t depth) {
  const std::int64_t run = depth / pattern.run;
  const auto shift = static_cast<std::int64_t>(scramble(run / pattern.period) >> 32);
  return (run + shift) % pattern.period == line % pattern.period;
}

/// The first line takes the last place along k, and the second the first.
__host__ __device__ inline std::int64_t hot_depth(std::int64_t line, std::int64_t k) {
  return line == 0 ? k - 1 : static_cast<std::int64_t>(scramble(line - 1) >> 1) % k;
}

/// For a buffer of indices or offsets.
std::vector<std::int32_t> structured_values(const jit::Buffer& buffer, std::uint64_t seed);

}  // namespace tilesmith::tuner
