// Where each code, scale and zero point of a quantised operand is stored; docs/quantised.md says it
// in words. Host and device code include this without linking anything, so it is C++17.
//
// A `line` is a row of op(A) or a column of op(B), and a `depth` is a place along k.
#pragma once

#include <cstdint>

#include "jit/problem/types.hpp"

#ifdef __CUDACC__
#define TILESMITH_HOST_DEVICE __host__ __device__
#else
#define TILESMITH_HOST_DEVICE
#endif

namespace tilesmith::jit {

/// Packed weights outlive the program that packed them, so any change of an order below raises it.
inline constexpr int kPackingVersion = 1;

inline constexpr int kStripColumns = 16;  ///< Packed weights need n to be a multiple of this,
inline constexpr int kPackedDepth = 64;   ///< and k of this.
inline constexpr int kBlockLines = 128;   ///< That share a `block128` scale.
inline constexpr int kDefaultZero = 8;    ///< The zero point of i4 without `zero_b`.
inline constexpr int kLargestZero = 16;

/// How many of k share a scale; 0 if all do, so that the scale belongs to the epilogue.
TILESMITH_HOST_DEVICE constexpr int group_size(Scale scale) {
  if (scale == Scale::group32) return 32;
  if (scale == Scale::group64) return 64;
  return scale == Scale::group128 || scale == Scale::block128 ? 128 : 0;
}

/// Along each line.
TILESMITH_HOST_DEVICE constexpr std::int64_t group_count(Scale scale, std::int64_t k) {
  return group_size(scale) == 0 ? 1 : k / group_size(scale);
}

TILESMITH_HOST_DEVICE constexpr std::int64_t group_of(Scale scale, std::int64_t depth) {
  return group_size(scale) == 0 ? 0 : depth / group_size(scale);
}

struct CodePlace {
  std::int64_t line, depth;
};

struct GroupPlace {
  std::int64_t line, group;
};

/// Counted in codes of `bits`, 4 or 8. A lane's 16 bytes of a unit are its A-fragments of
/// mma.m16n8k16 for several steps of 16 along k, each of four pairs of neighbours along k.
TILESMITH_HOST_DEVICE constexpr std::int64_t code_index(std::int64_t line, std::int64_t depth,
                                                        std::int64_t k, int bits) {
  const int unit_steps = bits == 4 ? 4 : 2;
  const std::int64_t unit = bits == 4 ? depth / 64 : depth / 32;
  const std::int64_t step = depth / 16 - unit * unit_steps;
  const std::int64_t lane = line % 8 * 4 + depth % 8 / 2;
  const std::int64_t pair = depth % 16 / 8 * 2 + line % 16 / 8;
  const std::int64_t in_step = bits == 4 ? pair + depth % 2 * 4 : pair * 2 + depth % 2;
  return line / kStripColumns * kStripColumns * k + ((unit * 32 + lane) * unit_steps + step) * 8 +
         in_step;
}

/// The inverse of `code_index`.
TILESMITH_HOST_DEVICE constexpr CodePlace code_place(std::int64_t index, std::int64_t k, int bits) {
  const int unit_steps = bits == 4 ? 4 : 2;
  const std::int64_t strip = index / (kStripColumns * k);
  const std::int64_t fragment = (index - strip * kStripColumns * k) / 8;
  const std::int64_t lane = fragment / unit_steps % 32;
  const std::int64_t step = fragment / unit_steps / 32 * unit_steps + fragment % unit_steps;
  const std::int64_t pair = bits == 4 ? index % 4 : index % 8 / 2;
  const std::int64_t second = bits == 4 ? index % 8 / 4 : index % 2;
  return {strip * kStripColumns + pair % 2 * 8 + lane / 4,
          step * 16 + pair / 2 * 8 + lane % 4 * 2 + second};
}

/// Of two codes in a byte, the first is in the low half.
TILESMITH_HOST_DEVICE inline unsigned code_at(const void* codes, std::int64_t index, int bits) {
  const auto* bytes = static_cast<const unsigned char*>(codes);
  return bits == 4 ? (bytes[index / 2] >> (index % 2 * 4)) & 15U : bytes[index];
}

/// Of a packed weight's group scales and of its zero points.
TILESMITH_HOST_DEVICE constexpr std::int64_t group_index(std::int64_t line, std::int64_t group,
                                                         std::int64_t groups) {
  return (line / kStripColumns * groups + group) * kStripColumns + line % 8 * 2 + line % 16 / 8;
}

/// The inverse of `group_index`.
TILESMITH_HOST_DEVICE constexpr GroupPlace group_place(std::int64_t index, std::int64_t groups) {
  return {index / kStripColumns / groups * kStripColumns + index % 2 * 8 + index % 16 / 2,
          index / kStripColumns % groups};
}

/// Of the scales of block-scaled fp8, which are `group128` or `block128`.
TILESMITH_HOST_DEVICE constexpr std::int64_t block_scale_index(Scale scale, std::int64_t line,
                                                               std::int64_t group,
                                                               std::int64_t lines,
                                                               std::int64_t groups) {
  return scale == Scale::block128 ? line / kBlockLines * groups + group : group * lines + line;
}

/// 0, 0.5, 1, 1.5, 2, 3, 4 and 6; then the same with a minus.
TILESMITH_HOST_DEVICE constexpr float e2m1_value(unsigned code) {
  const unsigned exponent = (code >> 1) & 3;
  const unsigned halves = exponent == 0 ? code & 1 : (2 + (code & 1)) << (exponent - 1);
  return static_cast<float>(halves) * ((code & 8) != 0 ? -0.5F : 0.5F);
}

/// The bits of the f32 that an e8m0 stands for: 2^(code - 127), or a NaN for 255.
TILESMITH_HOST_DEVICE constexpr std::uint32_t e8m0_as_f32_bits(unsigned code) {
  return (code << 23) | (code == 0 || code == 255 ? 1U << 22 : 0);
}

}  // namespace tilesmith::jit
