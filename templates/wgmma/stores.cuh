// How a consumer's sums reach D straight from its registers.
#pragma once

#include "wgmma/layout.cuh"

namespace tilesmith {

constexpr u32 row_of(u32 x, u32 y) { return SWAP ? y : x; }
constexpr u32 col_of(u32 x, u32 y) { return SWAP ? x : y; }

/// A thread's sums come in quads: (x, y), (x, y + 1), (x + 8, y), (x + 8, y + 1). This is where
/// its first quad lies in a block of 64 rows; each further one is 8 along y.
__device__ inline TilePlace first_quad(u32 thread) {
  return {thread / 32 % 4 * 16 + thread % 32 / 4, thread % 4 * 2};
}

__device__ inline Accumulator value_in_quad(const Epilogue& out, const Accumulator* quad, int i,
                                            u32 x, u32 y) {
  x += i / 2 * 8;
  y += i % 2;
  return out.value(quad[i], row_of(x, y), col_of(x, y));
}

/// Stores kQuads neighbouring quads, the first at (x, y) of the problem.
template <int kQuads>
__device__ void store_quads(const Epilogue& out, const Accumulator* sums, u32 x, u32 y) {
  Output values[kQuads * 4];
#pragma unroll
  for (int i = 0; i < kQuads * 4; ++i) {
    values[i] = static_cast<Output>(value_in_quad(out, sums + i / 4 * 4, i % 4, x, y + i / 4 * 8));
  }
#pragma unroll
  for (int i = 0; i < kQuads * 4; i += 2) {
    const u32 at_x = x + i % 4 * 4, at_y = y + i / 4 * 8;
    if constexpr (SWAP) {
      out.store<1>({values[i]}, at_y, at_x);
      out.store<1>({values[i + 1]}, at_y + 1, at_x);
    } else {
      out.store<2>({values[i], values[i + 1]}, at_x, at_y);
    }
  }
}

__device__ inline void store_from_registers(const Epilogue& out, const Sums& sums,
                                            TilePlace origin) {
  const TilePlace quad = first_quad(threadIdx.x);
#pragma unroll
  for (int i = 0; i < kRowBlocks; ++i) {
    store_quads<TILE_Y / 8>(out.of_matrix(origin.matrix), sums[i], origin.x + i * 64 + quad.x,
                            origin.y + quad.y);
  }
}

}  // namespace tilesmith
