// How a consumer's sums reach D: straight from registers, or staged through shared memory.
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

__device__ inline float scaled_in_quad(const Epilogue& out, const float* quad, int i, u32 x,
                                       u32 y) {
  x += i / 2 * 8;
  y += i % 2;
  return out.scaled(quad[i], row_of(x, y), col_of(x, y));
}

/// Stores kQuads neighbouring quads, the first at (x, y) of the problem.
template <int kQuads>
__device__ void store_quads(const Epilogue& out, const float* sums, u32 x, u32 y) {
  Output values[kQuads * 4];
#pragma unroll
  for (int i = 0; i < kQuads * 4; ++i) {
    values[i] = static_cast<Output>(scaled_in_quad(out, sums + i / 4 * 4, i % 4, x, y + i / 4 * 8));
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

/// Passes a consumer's sums through its store buffers, 64 x kRoundY at a time and oriented as D.
/// TMA empties a buffer while the consumer goes on; for an unaligned D the consumer does it.
class StagedStore {
 public:
  __device__ StagedStore(const TensorMap& map, const Settings& s, u32 warp)
      : map_(map),
        policy_(l2_policy(s.evict_d)),
        buffers_(s.store_buffers),
        first_offset_(kBarrierBytes + warp / 4 * s.store_buffers * kStoreBufferBytes),
        warp_(warp) {}

  /// Stores one block of 64 rows, which starts at (x, y) of the problem, from its column kDone on.
  template <int kDone = 0>
  __device__ void store(const Epilogue& out, const float (&sums)[TILE_Y / 2], u32 x, u32 y) {
    constexpr int kWidth = TILE_Y - kDone < kRoundY ? TILE_Y - kDone : kRoundY;
    const u32 offset = first_offset_ + (rounds_++ & (buffers_ - 1)) * kStoreBufferBytes;
    if (TMA_STORE && leads_warpgroup(warp_)) wait_for_a_buffer();
    sync_warpgroup<CONSUMERS>(warp_ / 4);
    fill<kWidth>(offset, out, sums + kDone / 2, x, y + kDone);
    if (TMA_STORE) fence_for_async_readers();
    sync_warpgroup<CONSUMERS>(warp_ / 4);
    if (!TMA_STORE) copy_out<kWidth>(offset, out, x, y + kDone);
    if (TMA_STORE && leads_warpgroup(warp_)) send<kWidth>(offset, x, y + kDone);
    if constexpr (kDone + kWidth < TILE_Y) store<kDone + kWidth>(out, sums, x, y);
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void finish() const {
    if (TMA_STORE && leads_warpgroup(warp_)) wait_for_stores<0>();
  }

 private:
  static constexpr int kRoundY = 128 / sizeof(Output);
  static constexpr int kBoxY = gcd(TILE_Y, kRoundY);
  static constexpr int kBoxCols = SWAP ? kRoundY : kBoxY;
  static constexpr int kBoxRows = SWAP ? kBoxY : 64;

  __device__ static u32 offset_of(u32 row, u32 col) {
    return swizzled_offset < SWAP ? kRoundY : 64,
           kBoxCols * sizeof(Output) > (row, col * sizeof(Output));
  }

  __device__ void wait_for_a_buffer() const {
    wait_for_stores<3>();
    if (buffers_ <= 2) wait_for_stores<1>();
    if (buffers_ <= 1) wait_for_stores<0>();
  }

  template <int kWidth>
  __device__ static void fill(u32 offset, const Epilogue& out, const float* sums, u32 x, u32 y) {
    const TilePlace quad = first_quad(threadIdx.x);
    float values[kWidth / 2];
#pragma unroll
    for (int i = 0; i < kWidth / 2; ++i) {
      values[i] = scaled_in_quad(out, sums + i / 4 * 4, i % 4, x + quad.x, y + quad.y + i / 4 * 8);
    }
    if constexpr (sizeof(Output) == 2) {
      const u32 lane = threadIdx.x % 32;
      const u32 matrix_x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
#pragma unroll
      for (int i = 0; i < kWidth / 2; i += 8) {
        const u32 matrix_y = i * 2 + lane / 16 * 8;
        const u32 at = offset_of(row_of(matrix_x, matrix_y) + lane % 8, col_of(matrix_x, matrix_y));
        const float* v = values + i;
        store_matrices<SWAP>(shared_address(shared) + offset + at,
                             {pack_pair(v[0], v[1]), pack_pair(v[2], v[3]), pack_pair(v[4], v[5]),
                              pack_pair(v[6], v[7])});
      }
    } else {
#pragma unroll
      for (int i = 0; i < kWidth / 2; i += 2) {
        const u32 at_x = quad.x + i % 4 * 4, at_y = quad.y + i / 4 * 8;
        char* buffer = shared + offset;
        if constexpr (SWAP) {
          *reinterpret_cast<float*>(buffer + offset_of(at_y, at_x)) = values[i];
          *reinterpret_cast<float*>(buffer + offset_of(at_y + 1, at_x)) = values[i + 1];
        } else {
          *reinterpret_cast<float2*>(buffer + offset_of(at_x, at_y)) = {values[i], values[i + 1]};
        }
      }
    }
  }

  template <int kWidth>
  __device__ void send(u32 offset, u32 x, u32 y) const {
#pragma unroll
    for (int row = 0; row < row_of(64, kWidth); row += kBoxRows) {
#pragma unroll
      for (int col = 0; col < col_of(64, kWidth); col += kBoxCols) {
        store_box(map_, col_of(x, y) + col, row_of(x, y) + row,
                  shared_address(shared) + offset + offset_of(row, col), policy_);
      }
    }
    commit_stores();
  }

  /// A warp writes 32 neighbours in a row at a time.
  template <int kWidth>
  __device__ static void copy_out(u32 offset, const Epilogue& out, u32 x, u32 y) {
    const u32 warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    constexpr u32 rows = row_of(64, kWidth) / 4, cols = col_of(64, kWidth);
    const u32 first_row = row_of(x, y) + warp * rows, first_col = col_of(x, y) + lane;
    Output* to = out.d + first_row * out.ldd + first_col;
#pragma unroll 8
    for (u32 row = 0; row < rows; ++row, to += out.ldd) {
#pragma unroll
      for (u32 col = 0; col < cols; col += 32) {
        if (col + lane < cols && out.contains(first_row + row, first_col + col)) {
          const u32 at = offset_of(warp * rows + row, col + lane);
          to[col] = *reinterpret_cast<const Output*>(shared + offset + at);
        }
      }
    }
  }

  const TensorMap& map_;
  u64 policy_;
  u32 buffers_, first_offset_, warp_;
  u32 rounds_ = 0;
};

}  // namespace tilesmith
