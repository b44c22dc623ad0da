// How a consumer's sums reach D through shared memory, at once or behind the next tile's work.
#pragma once

#include "wgmma/stores.cuh"

namespace tilesmith {

/// A round is 64 x kRoundY of the tile, and fills one store buffer.
constexpr int kRoundY = sizeof(Output) == 4 ? 32 : 64;
constexpr int kRoundsPerBlock = ceil_div(TILE_Y, kRoundY);
constexpr int kRounds = kRowBlocks * kRoundsPerBlock;

template <int kIndex>
struct Round {
  static constexpr int kBlock = kIndex / kRoundsPerBlock;
  static constexpr int kX = kBlock * 64, kY = kIndex % kRoundsPerBlock * kRoundY;
  static constexpr int kWidth = TILE_Y - kY < kRoundY ? TILE_Y - kY : kRoundY;
};

/// One thread's finished elements of a round, in the order of its sums: one to a word, or a pair
/// if they are narrower.
using RoundWords = u32[16];

template <int kIndex>
__device__ void finish_round(RoundWords& words, const Epilogue& out, const Sums& sums,
                             TilePlace origin) {
  using R = Round<kIndex>;
  const TilePlace quad = first_quad(threadIdx.x);
  const auto keep = [&](int i, Accumulator first, Accumulator second) {
    if constexpr (sizeof(Output) == 2) {
      words[i / 2] = pack_pair(first, second);
    } else if constexpr (sizeof(Output) == 1) {
      const Vector<Output, 2> pair{static_cast<Output>(first), static_cast<Output>(second)};
      words[i / 2] = reinterpret_cast<const u16&>(pair);
    } else {
      words[i] = bits_of(first);
      words[i + 1] = bits_of(second);
    }
  };
  finish_quads<R::kWidth / 8>(out.of_matrix(origin.matrix), &sums[R::kBlock][R::kY / 2],
                              origin.x + R::kX + quad.x, origin.y + R::kY + quad.y, keep);
}

/// Passes rounds through a consumer's store buffers, oriented as D. TMA empties a buffer while
/// the consumer goes on; where TMA cannot, the consumer does it.
class StoreBuffers {
 public:
  __device__ StoreBuffers(const TensorMap& map, const TensorMap& rest_map, const Settings& s,
                          u32 warp)
      : map_(map),
        rest_map_(rest_map),
        buffers_(s.store_buffers),
        first_offset_(kBarrierBytes + warp / 4 * s.store_buffers * kStoreBufferBytes),
        warp_(warp) {}

  template <int kIndex>
  __device__ void pass(const Epilogue& out, const RoundWords& words, TilePlace origin) {
    using R = Round<kIndex>;
    const u32 x = origin.x + R::kX, y = origin.y + R::kY;
    const u32 offset = first_offset_ + (rounds_++ & (buffers_ - 1)) * kStoreBufferBytes;
    if (TMA_STORE && leads_warpgroup(warp_)) wait_for_a_buffer();
    sync_warpgroup<CONSUMERS>(warp_ / 4);
    fill<R::kWidth>(offset, words);
    if (TMA_STORE) fence_for_async_readers();
    sync_warpgroup<CONSUMERS>(warp_ / 4);
    if (!TMA_STORE) copy_out<R::kWidth>(offset, out.of_matrix(origin.matrix), x, y);
    if (TMA_STORE && leads_warpgroup(warp_)) send<R::kWidth>(offset, x, y, origin.matrix);
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void finish() const {
    if (TMA_STORE && leads_warpgroup(warp_)) wait_for_stores<0>();
  }

 private:
  /// A round is one box of `map_`, or for f32 with SWAP two. A narrower one takes
  /// `rest_map_`, whose rows lie as far apart.
  template <int kWidth>
  struct Boxes {
    static constexpr int kRows = SWAP ? kWidth : 64;

    __device__ static u32 offset_of(u32 row, u32 col) {
      return swizzled_offset<kRows, kRoundY * sizeof(Output)>(row, col * sizeof(Output));
    }
  };

  __device__ void wait_for_a_buffer() const {
    wait_for_stores<3>();
    if (buffers_ <= 2) wait_for_stores<1>();
    if (buffers_ <= 1) wait_for_stores<0>();
  }

  template <int kWidth>
  __device__ static void fill(u32 offset, const u32* words) {
    if constexpr (sizeof(Output) == 2) {
      const u32 lane = threadIdx.x % 32;
      const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
#pragma unroll
      for (int i = 0; i < kWidth / 4; i += 4) {
        const u32 y = i * 4 + lane / 16 * 8;
        const u32 at = Boxes<kWidth>::offset_of(row_of(x, y) + lane % 8, col_of(x, y));
        store_matrices<SWAP>(shared_address(shared) + offset + at,
                             {words[i], words[i + 1], words[i + 2], words[i + 3]});
      }
    } else {
      const TilePlace quad = first_quad(threadIdx.x);
      char* buffer = shared + offset;
#pragma unroll
      for (int i = 0; i < kWidth / 2; i += 2) {
        const u32 x = quad.x + i % 4 * 4, y = quad.y + i / 4 * 8;
        if constexpr (sizeof(Output) == 1 && SWAP) {
          buffer[Boxes<kWidth>::offset_of(y, x)] = words[i / 2];
          buffer[Boxes<kWidth>::offset_of(y + 1, x)] = words[i / 2] >> 8;
        } else if constexpr (sizeof(Output) == 1) {
          *reinterpret_cast<u16*>(buffer + Boxes<kWidth>::offset_of(x, y)) = words[i / 2];
        } else if constexpr (SWAP) {
          *reinterpret_cast<u32*>(buffer + Boxes<kWidth>::offset_of(y, x)) = words[i];
          *reinterpret_cast<u32*>(buffer + Boxes<kWidth>::offset_of(y + 1, x)) = words[i + 1];
        } else {
          *reinterpret_cast<uint2*>(buffer + Boxes<kWidth>::offset_of(x, y)) = {words[i],
                                                                                words[i + 1]};
        }
      }
    }
  }

  template <int kWidth>
  __device__ void send(u32 offset, u32 x, u32 y, u32 matrix) const {
#pragma unroll
    for (int col = 0; col < col_of(64, kWidth); col += kRoundY) {
      store_box(kWidth == kRoundY ? map_ : rest_map_, {col_of(x, y) + col, row_of(x, y), matrix},
                shared_address(shared) + offset + Boxes<kWidth>::offset_of(0, col));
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
          const u32 at = Boxes<kWidth>::offset_of(warp * rows + row, col + lane);
          to[col] = *reinterpret_cast<const Output*>(shared + offset + at);
        }
      }
    }
  }

  const TensorMap& map_;
  const TensorMap& rest_map_;
  u32 buffers_, first_offset_, warp_;
  u32 rounds_ = 0;
};

template <int kIndex = 0>
__device__ void store_staged(StoreBuffers& buffers, const Epilogue& out, const Sums& sums,
                             TilePlace origin) {
  RoundWords words = {};
  finish_round<kIndex>(words, out, sums, origin);
  buffers.pass<kIndex>(out, words, origin);
  if constexpr (kIndex + 1 < kRounds) store_staged<kIndex + 1>(buffers, out, sums, origin);
}

/// Keeps a finished 16-bit tile in half the registers of its sums, so that the tensor cores can
/// start on the next tile at once, and stores it a round at a time while they work.
class DeferredStore {
 public:
  template <int kIndex = 0>
  __device__ void hold(const Epilogue& out, const Sums& sums, TilePlace origin) {
    finish_round<kIndex>(words_[kIndex], out, sums, origin);
    if constexpr (kIndex + 1 < kRounds) hold<kIndex + 1>(out, sums, origin);
    origin_ = origin;
    next_ = 0;
  }

  __device__ void store_a_round(StoreBuffers& buffers, const Epilogue& out) {
    if (next_ < kRounds) store_next<0>(buffers, out);
  }

  __device__ void store_the_rest(StoreBuffers& buffers, const Epilogue& out) {
#pragma unroll 1
    while (next_ < kRounds) store_next<0>(buffers, out);
  }

 private:
  /// Registers cannot be indexed at run time, so every round has its own branch.
  template <int kIndex>
  __device__ void store_next(StoreBuffers& buffers, const Epilogue& out) {
    if (kIndex + 1 == kRounds || next_ == kIndex) {
      buffers.pass<kIndex>(out, words_[kIndex], origin_);
      next_ = kIndex + 1;
    } else if constexpr (kIndex + 1 < kRounds) {
      store_next<kIndex + 1>(buffers, out);
    }
  }

  RoundWords words_[kRounds] = {};
  TilePlace origin_{};
  u32 next_ = kRounds;
};

}  // namespace tilesmith
