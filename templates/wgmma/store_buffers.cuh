// How finished sums pass through shared memory to D, a round at a time.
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

/// The threads that hold whole rows of a round fill and send them without waiting for any others.
/// That is a warp, or with `kSwap` the warpgroup.
struct Crew {
  static constexpr int kThreads = kSwap ? 128 : 32, kX = kThreads / 2;
  static_assert(kSwap || kX == kPlannedWarpRows, "a box of the launch plan is one crew's rows");

  u32 warp;

  __device__ u32 first_x() const { return kSwap ? 0 : warp % 4 * kX; }
  __device__ bool leads() const { return kSwap ? leads_warpgroup(warp) : leads_warp(); }
  __device__ void sync() const { kSwap ? sync_warpgroup<kConsumers>(warp / 4) : __syncwarp(); }
};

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
        crew_{site.warp} {}

  __device__ void prepare() const {
    if (!kTmaStore || crew_.warp != 0 || !leads_warp()) return;
    if (kOutY >= kRoundY) prefetch_map(maps_.whole);
    if (kOutY % kRoundY != 0) prefetch_map(maps_.rest);
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void finish() const {
    if (kTmaStore && crew_.leads()) wait_for_stores<0>();
  }

 protected:
  /// Nothing hides the last tile's store. The stages are idle by then, and with one buffer there
  /// for each round, no round waits for an earlier one to leave.
  __device__ void borrow_stages() {
    if (kAlternate || !settings_.lends_stages) return;
    sync_consumers();
    first_ = shared->over_stages<StoreBuffer>() + crew_.warp / 4 * kRounds;
    buffers_ = kUnlimited;
    rounds_ = 0;
  }

  template <int kIndex>
  __device__ void pass(const RoundWords& words, const Origin& origin) {
    using R = Round<kIndex>;
    const u32 x = origin.x + R::kX + crew_.first_x(), y = origin.y + R::kY;
    // TMA cannot stop at the end of an expert's rows.
    const int rows_left = origin.end_row - row_of(x, y);
    if (kGroupedM && rows_left <= 0) return;
    const bool sends = kTmaStore && (!kGroupedM || rows_left >= row_of(Crew::kX, R::kWidth));
    char* buffer = first_[rounds_++ & (buffers_ - 1)].bytes;
    if (buffers_ != kUnlimited) {
      if (kTmaStore && crew_.leads()) wait_for_a_buffer();
      crew_.sync();
    }
    fill<R::kWidth>(buffer, words);
    if (kTmaStore) fence_for_async_readers();
    crew_.sync();
    const char* own = buffer + crew_.first_x() * kRoundY * sizeof(Output);
    if (!kTmaStore) copy_out<R::kWidth>(own, epilogue_at(out_, origin), x, y);
    if (kTmaStore && !sends) copy_out_aligned<R::kWidth>(own, x, y, rows_left);
    if (kTmaStore && crew_.leads()) {
      if (sends) send<R::kWidth>(own, x, y, origin.matrix);
      commit_stores();  // Even none, since the wait for a buffer counts the rounds.
    }
  }

  const Epilogue& out_;

 private:
  static constexpr u32 kUnlimited = 0;

  /// A crew's rows are one box of the whole map, or for f32 with `kSwap` two. A narrower round
  /// takes the rest's, whose rows lie as far apart.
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
    for (u32 i = threadIdx.x % Crew::kThreads; i < rows * kPerRow; i += Crew::kThreads) {
      const u32 row = i / kPerRow, col = i % kPerRow * kUnit;
      if (col_of(x, y) + col >= out_.n) continue;
      *reinterpret_cast<uint4*>(out_.d + (row_of(x, y) + row) * out_.ldd + col_of(x, y) + col) =
          *reinterpret_cast<const uint4*>(buffer + Boxes<kWidth>::offset_of(row, col));
    }
  }

  /// A warp writes 32 neighbours in a row at a time.
  template <int kWidth>
  __device__ static void copy_out(const char* buffer, const Epilogue& out, u32 x, u32 y) {
    const u32 warp = threadIdx.x % Crew::kThreads / 32, lane = threadIdx.x % 32;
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
  u32 buffers_;
  Crew crew_;
  u32 rounds_ = 0;
};

}  // namespace tilesmith
