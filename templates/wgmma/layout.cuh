// The shape of one wgmma block: its tile, its warps, its cluster and its shared memory.
//
// X is the operand on the instruction's 64-row side and Y the one on its variable side: A and B,
// or with SWAP, B and A.
#pragma once

#include "common/epilogue.cuh"
#include "common/matrix.cuh"
#include "common/scheduler.cuh"
#include "common/tma.cuh"
#include "common/wgmma.cuh"

namespace tilesmith {

enum class Store { staged, deferred, registers, cluster };
constexpr Store kStore = Store::STORE;

constexpr int kTeams = ALTERNATE ? CONSUMERS : 1;  // A team of consumers computes one tile.
constexpr int kTeamThreads = 128 * CONSUMERS / kTeams;
constexpr int kRowBlocks = TILE_X / 64 / (CONSUMERS / kTeams);  // Of 64 rows, for each consumer.
constexpr int kTileM = SWAP ? TILE_Y : TILE_X;
constexpr int kTileN = SWAP ? TILE_X : TILE_Y;
static_assert(kRowBlocks * 64 * (CONSUMERS / kTeams) == TILE_X);

using Queue = WorkQueue<HAS_TAIL>;
#ifdef TILESMITH_INPUT_I8
using Quad = int4;
#else
using Quad = float4;
#endif
using Sums = Accumulator[kRowBlocks][TILE_Y / 2];

/// One k block of an operand in shared memory, oriented as TMA finds it. TMA's time goes by rows,
/// so panels are as wide as they can be, and the last one may be partly empty.
template <int kExtent, bool kIsMnMajor>
struct OperandTile {
  static constexpr bool kMnMajor = kIsMnMajor;
  static constexpr int kRows = kMnMajor ? TILE_K : kExtent;
  static constexpr int kCols = kMnMajor ? kExtent : TILE_K;
  static constexpr int kPanelCols = kCols <= 16 ? 16 : kCols <= 32 ? 32 : 128 / sizeof(Input);
  static constexpr int kPanels = ceil_div(kCols, kPanelCols);
  static constexpr int kRowBytes = kPanelCols * sizeof(Input);
  static constexpr int kPanelBytes = kRows * kRowBytes;
  static constexpr int kBytes = kPanels * kPanelBytes;
  static_assert(kRowBytes >= 32 && kBytes % 1024 == 0);

  /// What to add to the tile's descriptor to reach (at, k), where `at` is a multiple of 64.
  static constexpr u32 step_to(u32 at, u32 k) {
    const u32 row = kMnMajor ? k : at, col = kMnMajor ? at : k;
    return (col / kPanelCols * kPanelBytes + row * kRowBytes + col % kPanelCols * sizeof(Input)) /
           16;
  }

  __device__ static u64 descriptor(u32 address) {
    return matrix_descriptor<kRowBytes>(address, kMnMajor ? kPanelBytes : 16);
  }
};
// Operands of other sizes than 16 bits have been reoriented if they were MN-major.
constexpr bool kMnMajorA = kTransA && sizeof(Input) == 2,
               kMnMajorB = !kTransB && sizeof(Input) == 2;
using TileX = OperandTile<TILE_X, (SWAP ? kMnMajorB : kMnMajorA)>;
using TileY = OperandTile<TILE_Y, (SWAP ? kMnMajorA : kMnMajorB)>;

/// What the launch plan decides, at no cost in compiling.
struct Settings {
  u32 cluster_x, cluster_y;
  u32 stages, store_buffers;
  u32 prefetch_blocks, releases, release_lead;
  u32 has_rest_x, has_rest_y;
};

/// A block's place in its cluster. Neighbours along x share their Y, neighbours along y their X,
/// and neighbours along k their tile of D.
struct ClusterPlace {
  u32 x, y, k;
  u32 sharers;       ///< The blocks with this k: they fill one another's stages.
  u32 first_sharer;  ///< Their ranks start here.
  u32 worker;

  __device__ explicit ClusterPlace(const Settings& s) : sharers(s.cluster_x * s.cluster_y) {
    const u32 rank = __clusterRelativeBlockRank();
    x = rank & (s.cluster_x - 1);
    y = (rank & (sharers - 1)) >> (__ffs(s.cluster_x) - 1);
    k = rank >> (__ffs(sharers) - 1);
    first_sharer = k * sharers;
    worker = __clusterIdx().x;
  }

  /// Where this block's part of its cluster's tile starts, in elements.
  __device__ TilePlace origin(TilePlace place, const Settings& s) const {
    return {(place.x * s.cluster_x + x) * TILE_X, (place.y * s.cluster_y + y) * TILE_Y,
            place.matrix};
  }

  /// This block's part of its cluster's k.
  __device__ Work part_of(Work work) const {
    if constexpr (kStore == Store::cluster) {
      work.k_begin = work.k_end * k / CLUSTER_K;
      work.k_end = work.k_end * (k + 1) / CLUSTER_K;
    }
    return work;
  }
};

/// Barriers in the first KiB, then the consumers' store buffers, then the stages.
extern __shared__ __align__(1024) char shared[];
constexpr int kMaxStages = 16;
constexpr int kBarrierBytes = 1024;
constexpr int kStoreBufferBytes = 8192;
constexpr int kStageBytes = TileX::kBytes + TileY::kBytes;

/// A position in the ring of stages. The producer fills a stage when it is `empty`, and the
/// consumers multiply it when it is `full`.
class Ring {
 public:
  __device__ explicit Ring(const Settings& s)
      : first_offset_(kBarrierBytes + CONSUMERS * s.store_buffers * kStoreBufferBytes),
        stages_(s.stages) {}

  __device__ static MBarrier full(u32 stage) { return barrier(stage); }
  __device__ static MBarrier empty(u32 stage) { return barrier(kMaxStages + stage); }
  /// Alternating teams pass the tensor cores back and forth through these.
  __device__ static MBarrier turn(u32 team) { return barrier(2 * kMaxStages + team); }
  /// Counts the partial sums that the cluster sends to a warp of this block.
  __device__ static MBarrier inbox(u32 warp) { return barrier(2 * kMaxStages + 2 + warp); }

  __device__ u32 stage() const { return stage_; }
  __device__ u32 offset() const { return first_offset_ + stage_ * kStageBytes; }
  __device__ u32 first_address() const { return shared_address(shared) + first_offset_; }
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
  __device__ static MBarrier barrier(u32 index) { return {shared_address(shared) + 8 * index}; }

  u32 first_offset_, stages_;
  u32 stage_ = 0, parity_ = 0;
};

}  // namespace tilesmith
