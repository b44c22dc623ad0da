// An f32 as the sum of three bf16 parts, how they lie in workspace, and which of their products
// count.
#pragma once

#include "common/swizzle.cuh"

namespace tilesmith {

enum Part { kHigh, kMiddle, kLow, kParts };

/// All but high times high. The three that are left out are under 2^-24 of a product together.
constexpr int kCorrections = 5;
constexpr Part correction_of_a(int i) { return i == 0 ? kLow : i < 3 ? kMiddle : kHigh; }
constexpr Part correction_of_b(int i) { return i < 2 ? kHigh : i < 4 ? kMiddle : kLow; }

/// Adds `term` to `sum`, and returns what the rounding left out.
__device__ inline float add_keeping_rest(float& sum, float term) {
  const float before = sum;
  sum += term;
  return term - (sum - before);
}

/// The tensor cores truncate the corrections too, so these move into the sums after so much of k.
constexpr int kSpanK = 1024;

/// An infinity's lower parts are NaN, and it meets the other operand's zero parts. The high parts
/// alone are zero, infinite or NaN where the inputs are, so their sum decides.
__device__ inline void take_in(float& sum, float& corrections) {
  if (isfinite(sum)) corrections = add_keeping_rest(sum, corrections);
}

constexpr int kStageK = STAGE_K, kRowBytes = 2 * kStageK, kStepK = 16;

/// kStageK of k in kLines rows of op(A) or columns of op(B): the same bytes in workspace as in
/// shared memory.
template <int kLines>
struct alignas(16) PartTile {
  static_assert(kLines % 8 == 0, "the swizzle repeats after eight lines");
  static constexpr int kPartBytes = kLines * kRowBytes;

  char bytes[kParts * kPartBytes];

  __device__ static u32 byte_at(int part, u32 line, u32 k) {
    return part * kPartBytes + swizzled_offset<kLines, kRowBytes>(line, 2 * k);
  }
};

/// The launch argument [workspace, stride, depth]: an operand as [matrix][tile][stage], padded with
/// zeros to whole tiles.
template <int kLines>
struct Parts {
  PartTile<kLines>* tiles;
  i64 stride;  ///< In tiles; 0 if the batch shares the operand.
  u32 depth;   ///< The stages along k.

  __device__ PartTile<kLines>* at(u32 matrix, u32 tile, u32 k) const {
    return tiles + matrix * stride + u64{tile} * depth + k / kStageK;
  }
};

using PartsA = Parts<BLOCK_M>;
using PartsB = Parts<TILE_N>;

struct Stage {
  PartTile<BLOCK_M> a;
  PartTile<TILE_N> b;
};
static_assert(sizeof(Stage) == STAGE_BYTES, "the launch plan must count a stage as it is laid out");

}  // namespace tilesmith
