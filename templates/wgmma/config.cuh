// What search_spaces/wgmma.yaml compiles in, and what the kernel assumes of it. No other file of
// this strategy reads a macro, except to leave out code that other problems cannot compile.
//
// X is the operand on the instruction's 64-row side and Y the one on its variable side: A and B,
// or with `kSwap`, B and A.
#pragma once

#include "common/routing.cuh"

namespace tilesmith {

// The tile.
constexpr bool kSwap = SWAP;
constexpr int kTileX = TILE_X, kTileY = TILE_Y, kTileK = TILE_K;
constexpr int kOutX = OUT_X, kOutY = OUT_Y;  // Its part of D: a gate halves the side of B.
constexpr int kTileM = kSwap ? kOutY : kOutX, kTileN = kSwap ? kOutX : kOutY;
constexpr int kHalvesOfB = kStacked ? 2 : 1;  // The runs of B's columns that a tile has.
constexpr bool kMnMajorX = MN_MAJOR_X, kMnMajorY = MN_MAJOR_Y;
constexpr int kPanelColsX = 128 / sizeof(Input), kPanelColsY = PANEL_Y;

// The warps: first the consumers, then the producers, then any that copy.
constexpr int kThreads = THREADS, kMinBlocks = MIN_BLOCKS;
constexpr int kConsumers = CONSUMERS, kProducers = PRODUCERS, kCopyWarps = COPY_WARPS;
constexpr bool kAlternate = ALTERNATE;
constexpr bool kDirect = DIRECT_X;  // Warpgroups of producers load X through their registers.
constexpr bool kMovesRegisters = MOVES_REGISTERS;
constexpr int kConsumerThreads = 128 * kConsumers;
constexpr int kTeams = kAlternate ? kConsumers : 1;  // A team of consumers computes one tile.
constexpr int kTeamThreads = kConsumerThreads / kTeams;
constexpr int kRowBlocks = 2 * kTileX / kTeamThreads;  // Of 64 rows, for each consumer.
constexpr int kOutBlocks = kRowBlocks * kOutX / kTileX;

// The sums' way through the registers.
constexpr int kRuns = RUNS;                     // fp8's sets of sums in the tensor cores.
constexpr int kUnpackedSteps = UNPACKED_STEPS;  // Of 16 k of packed weights, issued together.
constexpr bool kBlockScaled = BLOCK_SCALED;

// The cluster and the schedule.
constexpr bool kMulticasts = MULTICASTS;
constexpr int kClusterK = CLUSTER_K;
constexpr bool kClustered = kMulticasts || kClusterK > 1;
constexpr bool kHasTail = HAS_TAIL;
constexpr bool kGrouped = kGroupedM || kGroupedK;
constexpr int kMostExperts = MOST_EXPERTS;
constexpr int kRowStep = ROW_STEP;  // A consumer multiplies a multiple of so many rows of D.

// The way to D.
enum class Store { staged, deferred, registers, cluster, late };
constexpr Store kStore = Store::STORE;
constexpr bool kTmaStore = TMA_STORE, kStoresPairs = STORES_PAIRS;
constexpr int kPlannedWarpRows = WARP_ROWS;  // The height of D's boxes, without `kSwap`.
constexpr bool kOwnInbox = OWN_INBOX;  // The cluster's partial sums do not land on the stages.

// The sizes from which the launch plan works out the shared memory.
constexpr int kPlannedHeadBytes = HEAD_BYTES, kPlannedStageBytes = STAGE_BYTES;
constexpr int kPlannedBufferBytes = BUFFER_BYTES, kPlannedInboxBytes = INBOX_BYTES;
constexpr int kScaleBytes = SCALE_BYTES;  // Of a stage.
constexpr int kMostStages = MOST_STAGES;

static_assert(kRowBlocks * kTeamThreads == 2 * kTileX,
              "each consumer takes whole blocks of 64 rows");
static_assert(kTileY % 8 == 0 && kTileY <= 256, "an instruction is 8 to 256 wide, in steps of 8");
static_assert(kTileK * sizeof(Input) % 128 == 0, "a k block is whole rows of the 128-byte swizzle");
static_assert(!kAlternate || kConsumers == 2, "turns pass between two teams");
static_assert(sizeof(Input) == 2 || !(kMnMajorX || kMnMajorY), "only 16 bits are read across k");
static_assert(!kDirect || (sizeof(Input) == 2 && !kBatched && !kMulticasts),
              "direct loads shift one 16-bit matrix into this block's stages");
static_assert((kClusterK > 1) == (kStore == Store::cluster),
              "a cluster adds up the k that it splits");
static_assert(kStore != Store::cluster || !(kAlternate || kHasTail), "such a cluster has one tile");
static_assert(kStore != Store::deferred || sizeof(Output) == 2, "a held tile is pairs of 16 bits");
static_assert(kStore != Store::late || (FP8 && !kHasTail && !kGrouped && !kGated),
              "each row block leaves by itself, behind a run of the next tile");
static_assert(!kGrouped || (!kHasTail && kClusterK == 1 && !kDirect),
              "an expert's tile is whole, and comes by TMA");
static_assert(!kGroupedK || (kMnMajorX && kMnMajorY), "only a box of rows can be cut off at any k");
static_assert(kOutY % 8 == 0 && kOutBlocks * kTileX == kRowBlocks * kOutX,
              "a thread has both of the sums that a gate joins");
static_assert(!kGated || (!kHasTail && (kSwap || kClusterK == 1)),
              "partial sums must stay beside their partners");

/// What the launch plan decides, at no cost in compiling.
struct Settings {
  u32 cluster_x, cluster_y;
  u32 stages, store_buffers;
  u32 prefetch_blocks, releases, release_lead;
  u32 streams_x, streams_y;  ///< The L2 need not keep the operand.
  u32 has_rest_x, has_rest_y;
  u32 lends_stages;  ///< The stages have room for a whole tile of D.
};

#ifdef TILESMITH_INPUT_I8
using Quad = int4;
#else
using Quad = float4;
#endif
using Sums = Accumulator[kRowBlocks][kTileY / 2];

constexpr u32 row_of(u32 x, u32 y) { return kSwap ? y : x; }
constexpr u32 col_of(u32 x, u32 y) { return kSwap ? x : y; }

/// Where a consumer's row block lies in the tile of X, from its first.
constexpr u32 x_of_block(u32 block) { return block % kOutBlocks * 64 + block / kOutBlocks * kOutX; }

/// The column of B at place `i` of a tile of kExtent whose columns of D start at `origin`.
template <int kExtent>
constexpr u32 column_of_b(u32 origin, u32 i, u32 columns) {
  if (kStacked && i >= kExtent / 2) return origin + i - kExtent / 2 + columns / 2;
  return (kInterleaved ? 2 * origin : origin) + i;
}

}  // namespace tilesmith
