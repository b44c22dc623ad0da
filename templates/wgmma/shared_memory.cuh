// A block's shared memory, and the ring of stages in it.
#pragma once

#include "common/matrix.cuh"
#include "common/tma.cuh"
#include "common/wgmma.cuh"
#include "wgmma/config.cuh"
#if PACKED_B
#include "common/unpack.cuh"
#endif

namespace tilesmith {

/// One k block of an operand, oriented as TMA finds it. TMA's time goes by rows, so panels are as
/// wide as they can be, and the last one may be partly empty.
template <int kLength, bool kOfB, bool kIsMnMajor, int kWidth>
struct OperandTile {
  static constexpr int kExtent = kLength;
  static constexpr bool kIsB = kOfB;
  static constexpr bool kMnMajor = kIsMnMajor;
  static constexpr int kRows = kMnMajor ? kTileK : kExtent;
  static constexpr int kCols = kMnMajor ? kExtent : kTileK;
  static constexpr int kPanelCols = kWidth;
  static constexpr int kPanels = ceil_div(kCols, kPanelCols);
  static constexpr int kRowBytes = kPanelCols * sizeof(Input);
  static constexpr int kPanelBytes = kRows * kRowBytes;
  static_assert(kRowBytes >= 32, "the narrowest swizzle is 32 bytes");
  static_assert(kPanels * kPanelBytes % 1024 == 0, "the swizzle repeats every KiB");

  char bytes[kPanels * kPanelBytes];

  /// Where (row, col) of a k block lies in the stored operand.
  __device__ static Corner place_in(const Matrix& matrix, u32 origin, u32 k_block, u32 row = 0,
                                    u32 col = 0) {
    const u32 i = kMnMajor ? col : row, k = k_block * kTileK + (kMnMajor ? row : col);
    const u32 line =
        kIsB ? column_of_b<kExtent>(origin, i, kMnMajor ? matrix.cols : matrix.rows) : origin + i;
    return kMnMajor ? Corner{line, k} : Corner{k, line};
  }

  /// What to add to the tile's descriptor to reach (at, k), where `at` is a multiple of 64.
  static constexpr u32 step_to(u32 at, u32 k) {
    const u32 row = kMnMajor ? k : at, col = kMnMajor ? at : k;
    return (col / kPanelCols * kPanelBytes + row * kRowBytes + col % kPanelCols * sizeof(Input)) /
           16;
  }

  __device__ u64 descriptor() const {
    return matrix_descriptor<kRowBytes>(shared_address(bytes), kMnMajor ? kPanelBytes : 16);
  }
};
using TileY = OperandTile<kTileY, !kSwap, kMnMajorY, kPanelColsY>;

#if PACKED_B
/// One k block of packed weights. Its rows are strips, and its columns count 16 bits each.
struct TileX {
  static constexpr int kRows = kTileX / 16, kCols = kTileK * kCodeBits;

  uint4 strips[kRows][kCols / 8];

  __device__ static Corner place_in(const Matrix& matrix, u32 origin, u32 k_block, u32 row = 0,
                                    u32 col = 0) {
    return {k_block * kCols + col, column_of_b<kRows>(origin / 16, row, matrix.rows)};
  }
};
#else
using TileX = OperandTile<kTileX, kSwap, kMnMajorX, kPanelColsX>;
#endif

template <int kBytes>
struct Room {
  char bytes[kBytes];
};
template <>
struct Room<0> {};

struct Tiles {
  TileX x;
  TileY y;

  __device__ auto& of_a() {
    if constexpr (kSwap) {
      return y;
    } else {
      return x;
    }
  }
};
struct Stage : Tiles, Room<kScaleBytes> {};

/// 64 rows of a tile of D, 128 bytes each, on their way out.
struct StoreBuffer {
  char bytes[64 * 128];
};

/// A producer fills a stage when it is `empty`, and the consumers multiply it when it is `full`.
struct alignas(1024) Barriers {
  u64 full[kMostStages], empty[kMostStages];
  u64 turn[kTeams];           ///< Alternating teams pass the tensor cores back and forth.
  u64 inbox[4 * kConsumers];  ///< Each counts the partial sums that the cluster sends to a warp.
};

/// Where an expert's rows or its k end, and the tiles that cover the rows so far.
struct alignas(8) ShareEnd {
  u32 line, tile;
};

/// The launch grants `Settings::stages` of the stages, and behind them the store buffers or the
/// cluster's inbox.
struct SharedMemory {
  Barriers barriers;
#if MOST_EXPERTS > 0
  ShareEnd share_ends[kMostExperts];
#else
  static constexpr ShareEnd* share_ends = nullptr;
#endif
  Stage stages[kMostStages];

  template <class T>
  __device__ T* behind_stages(const Settings& settings) {
    return reinterpret_cast<T*>(stages + settings.stages);
  }
  /// For when the last of them has been multiplied.
  template <class T>
  __device__ T* over_stages() {
    return reinterpret_cast<T*>(stages);
  }
};
static_assert(sizeof(Barriers) + kMostExperts * sizeof(ShareEnd) == kPlannedHeadBytes &&
                  sizeof(Stage) == kPlannedStageBytes && sizeof(StoreBuffer) == kPlannedBufferBytes,
              "the launch plan must count the shared memory as it is laid out");

extern __shared__ SharedMemory shared[];

__device__ inline MBarrier barrier_at(const u64& word) { return {shared_address(&word)}; }

/// A position in the ring of stages.
class Ring {
 public:
  __device__ explicit Ring(const Settings& s) : stages_(s.stages) {}

  __device__ static MBarrier full(u32 stage) { return barrier_at(shared->barriers.full[stage]); }
  __device__ static MBarrier empty(u32 stage) { return barrier_at(shared->barriers.empty[stage]); }

  __device__ u32 stage() const { return stage_; }
  __device__ void wait_until_full() const { full(stage_).wait(parity_); }
  __device__ void wait_until_empty() const { empty(stage_).wait(parity_ ^ 1); }

  /// By no more than the ring's length.
  __device__ void advance(u32 count = 1) {
    stage_ += count;
    if (stage_ >= stages_) {
      stage_ -= stages_;
      parity_ ^= 1;
    }
  }

  __device__ void skip(u32 count) {
    parity_ ^= (stage_ + count) / stages_ % 2;
    stage_ = (stage_ + count) % stages_;
  }

 private:
  u32 stages_;
  u32 stage_ = 0, parity_ = 0;
};

}  // namespace tilesmith
