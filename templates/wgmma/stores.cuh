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

/// Calls `take(i, first, second)` with the finished elements i and i + 1 of kQuads neighbouring
/// quads, the first at (x, y) of the problem.
template <int kQuads, class Take>
__device__ void finish_quads(const Epilogue& out, const Accumulator* sums, u32 x, u32 y,
                             Take take) {
  const auto at_x = [&](int step) { return SWAP ? out.column_at(x, step) : out.row_at(x, step); };
  const auto at_y = [&](int step) { return SWAP ? out.row_at(y, step) : out.column_at(y, step); };
  const Epilogue::Line xs[] = {at_x(0), at_x(8)};
#pragma unroll
  for (int quad = 0; quad < kQuads; ++quad) {
    const Epilogue::Line ys[] = {at_y(8 * quad), at_y(8 * quad + 1)};
#pragma unroll
    for (int i = 4 * quad; i < 4 * quad + 4; i += 2) {
      take(i, out.value(sums[i], xs[i / 2 % 2], ys[0]),
           out.value(sums[i + 1], xs[i / 2 % 2], ys[1]));
    }
  }
}

template <int kQuads>
__device__ void store_quads(const Epilogue& out, const Accumulator* sums, u32 x, u32 y) {
  alignas(8) Output values[kQuads * 4];
  finish_quads<kQuads>(out, sums, x, y, [&](int i, Accumulator first, Accumulator second) {
    values[i] = static_cast<Output>(first);
    values[i + 1] = static_cast<Output>(second);
  });

  // Constant steps from one address and one pair of limits need no branches.
  using Unit = Vector<Output, STORES_PAIRS ? 2 : 1>;
  Output* const first = out.d + row_of(x, y) * out.ldd + col_of(x, y);
  const int rows_left = out.m - row_of(x, y), cols_left = out.n - col_of(x, y);
#pragma unroll
  for (int i = 0; i < kQuads * 4; i += sizeof(Unit) / sizeof(Output)) {
    const int along_x = i / 2 % 2 * 8, along_y = i / 4 * 8 + i % 2;
    const int row = row_of(along_x, along_y), col = col_of(along_x, along_y);
    if (row < rows_left && col < cols_left) {
      *reinterpret_cast<Unit*>(first + row * out.ldd + col) = *reinterpret_cast<Unit*>(values + i);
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
