// How a consumer's sums reach D through shared memory, at once or behind the next tile's work.
#pragma once

#include "wgmma/start.cuh"
#include "wgmma/stores.cuh"

namespace tilesmith {

/// A round is 64 x kRoundY of the tile, and fills one store buffer.
constexpr int kRoundY = sizeof(Output) == 4 ? 32 : 64;
constexpr int kRoundsPerBlock = ceil_div(kOutY, kRoundY);
constexpr int kRounds = kOutBlocks * kRoundsPerBlock;

template <int kIndex>
struct Round {
  static constexpr int kBlock = kIndex / kRoundsPerBlock;
  static constexpr int kX = kBlock * 64, kY = kIndex % kRoundsPerBlock * kRoundY;
  static constexpr int kWidth = kOutY - kY < kRoundY ? kOutY - kY : kRoundY;
};

/// One thread's finished elements of a round, in the order of its sums: one to a word, or a pair
/// if they are narrower.
using RoundWords = u32[16];

template <int kIndex>
__device__ void finish_round(RoundWords& words, const Epilogue& out, const Sums& sums,
                             const Origin& origin) {
  using R = Round<kIndex>;
  const TilePlace quad = first_quad(threadIdx.x);
  const auto keep = [&](int i, EpilogueValue first, EpilogueValue second) {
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
  finish_quads<R::kWidth / 8>(epilogue_at(out, origin), &sums[R::kBlock][R::kY / 2],
                              origin.x + R::kX + quad.x, origin.y + R::kY + quad.y, keep);
}

/// Passes rounds through a consumer's store buffers, oriented as D. TMA empties a buffer while
/// the consumer goes on; where TMA cannot, the consumer does it.
class StoreBuffers : public StorePolicy {
 public:
  __device__ explicit StoreBuffers(const StoreSite& site)
      : out_(site.out),
        settings_(site.settings),
        maps_(site.maps),
        first_(shared->behind_stages<StoreBuffer>(settings_) +
               site.warp / 4 * settings_.store_buffers),
        buffers_(settings_.store_buffers),
        warp_(site.warp) {}

  __device__ void prepare() const {
    if (!kTmaStore || warp_ != 0 || !leads_warp()) return;
    if (kOutY >= kRoundY) prefetch_map(maps_.whole);
    if (kOutY % kRoundY != 0) prefetch_map(maps_.rest);
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void finish() const {
    if (kTmaStore && leads_warpgroup(warp_)) wait_for_stores<0>();
  }

 protected:
  /// Nothing hides the last tile's store. The stages are idle by then, and with one buffer there
  /// for each round, no round waits for an earlier one to leave.
  __device__ void borrow_stages() {
    if (kAlternate || !settings_.lends_stages) return;
    sync_consumers();
    first_ = shared->over_stages<StoreBuffer>() + warp_ / 4 * kRounds;
    buffers_ = kUnlimited;
    rounds_ = 0;
  }

  template <int kIndex>
  __device__ void pass(const RoundWords& words, const Origin& origin) {
    using R = Round<kIndex>;
    const u32 x = origin.x + R::kX, y = origin.y + R::kY;
    // TMA cannot stop at the end of an expert's rows.
    const int rows_left = origin.end_row - row_of(x, y);
    if (kGroupedM && rows_left <= 0) return;
    const bool sends = kTmaStore && (!kGroupedM || rows_left >= row_of(64, R::kWidth));
    char* buffer = first_[rounds_++ & (buffers_ - 1)].bytes;
    if (buffers_ != kUnlimited) {
      if (kTmaStore && leads_warpgroup(warp_)) wait_for_a_buffer();
      sync_warpgroup<kConsumers>(warp_ / 4);
    }
    fill<R::kWidth>(buffer, words);
    if (kTmaStore) fence_for_async_readers();
    sync_warpgroup<kConsumers>(warp_ / 4);
    if (!kTmaStore) copy_out<R::kWidth>(buffer, epilogue_at(out_, origin), x, y);
    if (kTmaStore && !sends) copy_out_aligned<R::kWidth>(buffer, x, y, rows_left);
    if (kTmaStore && leads_warpgroup(warp_)) {
      if (sends) send<R::kWidth>(buffer, x, y, origin.matrix);
      commit_stores();  // Even none, since the wait for a buffer counts the rounds.
    }
  }

  const Epilogue& out_;

 private:
  static constexpr u32 kUnlimited = 0;

  /// A round is one box of the whole map, or for f32 with `kSwap` two. A narrower one takes the
  /// rest's, whose rows lie as far apart.
  template <int kWidth>
  struct Boxes {
    static constexpr int kRows = kSwap ? kWidth : 64;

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
  __device__ static void fill(char* buffer, const u32* words) {
    if constexpr (sizeof(Output) == 2) {
      const u32 lane = threadIdx.x % 32;
      const u32 x = threadIdx.x / 32 % 4 * 16 + (lane & 8);
#pragma unroll
      for (int i = 0; i < kWidth / 4; i += 4) {
        const u32 y = i * 4 + lane / 16 * 8;
        const u32 at = Boxes<kWidth>::offset_of(row_of(x, y) + lane % 8, col_of(x, y));
        store_matrices<kSwap>(shared_address(buffer) + at,
                              {words[i], words[i + 1], words[i + 2], words[i + 3]});
      }
    } else {
      const TilePlace quad = first_quad(threadIdx.x);
#pragma unroll
      for (int i = 0; i < kWidth / 2; i += 2) {
        const u32 x = quad.x + i % 4 * 4, y = quad.y + i / 4 * 8;
        if constexpr (sizeof(Output) == 1 && kSwap) {
          buffer[Boxes<kWidth>::offset_of(y, x)] = words[i / 2];
          buffer[Boxes<kWidth>::offset_of(y + 1, x)] = words[i / 2] >> 8;
        } else if constexpr (sizeof(Output) == 1) {
          *reinterpret_cast<u16*>(buffer + Boxes<kWidth>::offset_of(x, y)) = words[i / 2];
        } else if constexpr (kSwap) {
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
  __device__ void send(const char* buffer, u32 x, u32 y, u32 matrix) const {
#pragma unroll
    for (int col = 0; col < col_of(64, kWidth); col += kRoundY) {
      store_box(kWidth == kRoundY ? maps_.whole : maps_.rest,
                {col_of(x, y) + col, row_of(x, y), matrix},
                shared_address(buffer) + Boxes<kWidth>::offset_of(0, col));
    }
  }

  /// The first `rows` rows, in the units of 16 bytes that TMA would have written.
  template <int kWidth>
  __device__ void copy_out_aligned(const char* buffer, u32 x, u32 y, u32 rows) const {
    constexpr u32 kUnit = 16 / sizeof(Output), kPerRow = ceil_div(col_of(64, kWidth), kUnit);
#pragma unroll 1
    for (u32 i = threadIdx.x % 128; i < rows * kPerRow; i += 128) {
      const u32 row = i / kPerRow, col = i % kPerRow * kUnit;
      if (col_of(x, y) + col >= out_.n) continue;
      *reinterpret_cast<uint4*>(out_.d + (row_of(x, y) + row) * out_.ldd + col_of(x, y) + col) =
          *reinterpret_cast<const uint4*>(buffer + Boxes<kWidth>::offset_of(row, col));
    }
  }

  /// A warp writes 32 neighbours in a row at a time.
  template <int kWidth>
  __device__ static void copy_out(const char* buffer, const Epilogue& out, u32 x, u32 y) {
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
          to[col] = *reinterpret_cast<const Output*>(buffer + at);
        }
      }
    }
  }

  const Settings& settings_;
  const OperandMaps& maps_;
  StoreBuffer* first_;
  u32 buffers_, warp_;
  u32 rounds_ = 0;
};

/// Stores each tile at once.
class StagedStore : public StoreBuffers {
 public:
  using StoreBuffers::StoreBuffers;

  __device__ void take(const Sums& sums, const Origin& origin, bool is_last) {
    if (is_last) borrow_stages();
    store_from<0>(sums, origin);
  }

 private:
  template <int kIndex>
  __device__ void store_from(const Sums& sums, const Origin& origin) {
    RoundWords words = {};
    finish_round<kIndex>(words, out_, sums, origin);
    pass<kIndex>(words, origin);
    if constexpr (kIndex + 1 < kRounds) store_from<kIndex + 1>(sums, origin);
  }
};

/// Keeps a finished 16-bit tile in half the registers of its sums, so that the tensor cores can
/// start on the next tile at once, and stores it a round at a time while they work.
class DeferredStore : public StoreBuffers {
 public:
  using StoreBuffers::StoreBuffers;

  __device__ void take(const Sums& sums, const Origin& origin, bool is_last) {
    hold_from<0>(sums, origin);
    origin_ = origin;
    next_ = 0;
    if (is_last) borrow_stages();
  }

  __device__ void between_stages() {
    if (next_ < kRounds) store_next<0>();
  }

  __device__ void flush() {
#pragma unroll 1
    while (next_ < kRounds) store_next<0>();
  }

 private:
  template <int kIndex>
  __device__ void hold_from(const Sums& sums, const Origin& origin) {
    finish_round<kIndex>(words_[kIndex], out_, sums, origin);
    if constexpr (kIndex + 1 < kRounds) hold_from<kIndex + 1>(sums, origin);
  }

  /// Registers cannot be indexed at run time, so every round has its own branch.
  template <int kIndex>
  __device__ void store_next() {
    if (kIndex + 1 == kRounds || next_ == kIndex) {
      pass<kIndex>(words_[kIndex], origin_);
      next_ = kIndex + 1;
    } else if constexpr (kIndex + 1 < kRounds) {
      store_next<kIndex + 1>();
    }
  }

  RoundWords words_[kRounds] = {};
  Origin origin_{};
  u32 next_ = kRounds;
};

}  // namespace tilesmith
