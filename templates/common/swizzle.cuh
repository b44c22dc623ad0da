// The layout in shared memory that TMA, wgmma and ldmatrix all use without bank conflicts.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// Where byte `col_byte` of row `row` lies, for panels of kRows x kRowBytes that follow one another
/// and are swizzled over their width.
template <int kRows, int kRowBytes>
__device__ constexpr u32 swizzled_offset(u32 row, u32 col_byte) {
  const u32 in_row = col_byte % kRowBytes ^ row * kRowBytes / 128 % (kRowBytes / 16) * 16;
  return col_byte / kRowBytes * kRows * kRowBytes + row * kRowBytes + in_row;
}

}  // namespace tilesmith
