// Adding up the pieces of a split k. The order is fixed, so every run gives the same bits.
#pragma once

#include "wgmma/stores.cuh"

namespace tilesmith {

__device__ inline void add_to(Quad& total, const Quad& term) {
  total = {total.x + term.x, total.y + term.y, total.z + term.z, total.w + term.w};
}

/// Inside a cluster, the same warp of every block holds terms of the same sums. Those warps deal
/// their quads out along y, and each adds up and stores its share. Few warps run here, so every
/// branch and every index that is not a constant shows in the time.
class ClusterReduction {
 public:
  /// Every consumer thread, before the multiplying.
  __device__ ClusterReduction(const ClusterPlace& place, u32 warp)
      : place_(place),
        barrier_(Ring::inbox(warp)),
        inbox_(reinterpret_cast<Parcel*>(shared + kBarrierBytes) + warp * CLUSTER_K * kLetter),
        first_owner_(warp % CLUSTER_K),
        turn_((place.k + CLUSTER_K - first_owner_) % CLUSTER_K),
        count_(min(kShare, kQuads - min(turn_ * kShare, kQuads))) {
    if (kStore == Store::cluster && leads_warp()) {
      barrier_.init(1);
      barrier_.arrive_expecting((CLUSTER_K - 1) * kRowBlocks * count_ * sizeof(Parcel));
      fence_mbarrier_init();
    }
  }

  /// Every consumer thread, once. The producers take no part: they exit.
  __device__ void run(const Epilogue& out, const Sums& sums, TilePlace corner) const {
    // The parcels land on the stages, so all blocks must be done with those.
    sync_cluster();
#pragma unroll
    for (u32 turn = 0; turn * kShare < kQuads; ++turn) send(sums, turn);

    // Whatever lies beyond the share counts as outside D.
    const u32 first_y = corner.y + turn_ * kShare * 8;
    Epilogue clipped = out.of_matrix(corner.matrix);
    int& size_y = SWAP ? clipped.m : clipped.n;
    size_y = min(size_y, first_y + count_ * 8);
    const TilePlace quad = first_quad(threadIdx.x);
    barrier_.wait(0);
#pragma unroll
    for (u32 block = 0; block < kRowBlocks; ++block) {
      Quad totals[kShare];
#pragma unroll
      for (u32 slot = 0; slot < kShare; ++slot) {
        totals[slot] = parcel(0, block, slot);
#pragma unroll
        for (u32 k = 1; k < CLUSTER_K; ++k) add_to(totals[slot], parcel(k, block, slot));
      }
      store_quads<kShare>(clipped, &totals[0].x, corner.x + block * 64 + quad.x, first_y + quad.y);
    }
  }

 private:
  static constexpr u32 kQuads = TILE_Y / 8, kShare = ceil_div(kQuads, CLUSTER_K);
  using Parcel = Quad[32];                             ///< One from each lane.
  static constexpr u32 kLetter = kRowBlocks * kShare;  ///< Parcels from one warp to another.

  __device__ Quad& parcel(u32 sender, u32 block, u32 slot) const {
    return (inbox_ + sender * kLetter)[block * kShare + slot][threadIdx.x % 32];
  }

  /// Sending is slow, even to oneself, so a warp writes its own share plainly.
  __device__ void send(const Sums& sums, u32 turn) const {
    const auto for_each_quad = [&](auto put) {
#pragma unroll
      for (u32 i = 0; i < kLetter; ++i) {
        const u32 block = i / kShare, quad = turn * kShare + i % kShare;
        if (quad < kQuads) put(parcel(place_.k, block, i % kShare), &sums[block][4 * quad]);
      }
    };
    const u32 owner = (first_owner_ + turn) % CLUSTER_K;
    const u32 rank = __clusterRelativeBlockRank() - place_.first_sharer + owner * place_.sharers;
    if (owner == place_.k) {
      for_each_quad([](Quad& to, const Accumulator* four) {
        to = {four[0], four[1], four[2], four[3]};
      });
    } else {
      for_each_quad([&](Quad& to, const Accumulator* four) {
        barrier_.send(rank, shared_address(&to), four);
      });
    }
  }

  const ClusterPlace& place_;
  MBarrier barrier_;
  Parcel* inbox_;
  u32 first_owner_;   ///< It differs between warps, which evens out the shares.
  u32 turn_, count_;  ///< Which share is this warp's, and its quads in each row block.
};

/// Across the grid, partial sums go to workspace as the threads hold them: [slot][block of the
/// cluster][64 rows][quad][thread].
constexpr u32 kQuadsPerRowBlock = TILE_Y / 8 * 128;
constexpr u32 kQuadsPerTile = TILE_X / 64 * kQuadsPerRowBlock;

__device__ inline void store_partial(Quad* tile, const Sums& sums, u32 x_in_tile) {
  Quad* to = tile + x_in_tile / 64 * kQuadsPerRowBlock + threadIdx.x % 128;
#pragma unroll
  for (int block = 0; block < kRowBlocks; ++block) {
#pragma unroll
    for (int i = 0; i < TILE_Y / 2; i += 4, to += 128) {
      *to = {sums[block][i], sums[block][i + 1], sums[block][i + 2], sums[block][i + 3]};
    }
  }
}

#if HAS_TAIL
/// Finishes the schedule's tail. The grid is (quads of a tile, block of the cluster, tail tile);
/// the threads along y share one quad's terms between them.
extern "C" __global__ void __launch_bounds__(256)
    reduce_partials(const Quad* partials, const Epilogue epilogue, const Schedule schedule,
                    u32 cluster_x) {
  __shared__ Quad subtotals[256];
  const u32 quad = blockIdx.x * blockDim.x + threadIdx.x, tail_tile = blockIdx.z;
  const u32 first = schedule.first_worker(tail_tile), last = schedule.last_worker(tail_tile);
  const TilePlace tile = schedule.order.place(schedule.whole_tiles + tail_tile);
  wait_for_previous_kernel();
  release_next_kernel();

  Quad total{};
  for (u32 worker = first + threadIdx.y; worker <= last; worker += 8 * blockDim.y) {
    Quad terms[8] = {};
#pragma unroll
    for (u32 i = 0; i < 8; ++i) {
      const u32 from = worker + i * blockDim.y;
      const u64 piece = Schedule::slot(from, tail_tile) * gridDim.y + blockIdx.y;
      if (from <= last) terms[i] = __ldcg(partials + piece * kQuadsPerTile + quad);
    }
#pragma unroll
    for (u32 i = 0; i < 8; ++i) add_to(total, terms[i]);
  }
  if (blockDim.y > 1) {
    subtotals[threadIdx.y * blockDim.x + threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.y != 0) return;
    for (u32 i = 1; i < blockDim.y; ++i) add_to(total, subtotals[i * blockDim.x + threadIdx.x]);
  }

  const u32 tile_x = tile.x * cluster_x + blockIdx.y % cluster_x;
  const u32 tile_y = (tile.y * gridDim.y + blockIdx.y) / cluster_x;
  const TilePlace in_block = first_quad(quad % 128);
  const Accumulator sums[] = {total.x, total.y, total.z, total.w};
  store_quads<1>(epilogue.with_scalars().of_matrix(tile.matrix), sums,
                 tile_x * TILE_X + quad / kQuadsPerRowBlock * 64 + in_block.x,
                 tile_y * TILE_Y + quad % kQuadsPerRowBlock / 128 * 8 + in_block.y);
}
#endif

}  // namespace tilesmith
