// GEMM for Hopper. A producer feeds a ring of stages, and consumer warpgroups multiply them.
#include "wgmma/loads.cuh"
#include "wgmma/multiply.cuh"
#include "wgmma/reduction.cuh"
#include "wgmma/staged_store.cuh"
#if PACKS
#include "common/repack.cuh"
#endif

namespace tilesmith {

/// PRODUCERS fill the stages in turn. Each is one thread, or with direct loads, a warpgroup.
__device__ inline void produce(LoaderX x, LoaderY y, const Schedule& schedule,
                               const Settings& settings, const ClusterPlace& place, u32 producer) {
  Queue queue(schedule, place.worker);
  Work work = place.part_of(queue.pop());
  const TilePlace first_tile = schedule.order.place(work.tile);
  const auto aim_at = [&](TilePlace tile) {
    const TilePlace origin = place.origin(tile, settings);
    x.aim(origin.matrix, origin.x);
    y.aim(origin.matrix, origin.y);
  };
  aim_at(first_tile);

  // A prefetch returns no data and the L2 is coherent, so this is safe even while the previous
  // kernel writes the operands. It keeps the memory busy between the two kernels. The blocks that
  // need the same rows share the work.
  const u32 prefetch_end = min(work.k_end, work.k_begin + settings.prefetch_blocks);
  const auto prefetch = [&](const auto& loader, u32 share, u32 shares) {
#pragma unroll 1
    for (u32 block = work.k_begin + share + producer * shares; block < prefetch_end;
         block += PRODUCERS * shares) {
      loader.prefetch(block);
    }
  };
  prefetch(x, first_tile.y, schedule.order.tiles_y);
  prefetch(y, first_tile.x, schedule.order.tiles_x);
  wait_for_previous_kernel();

  Ring ring(settings);
  ring.advance(producer);
  u32 others_first = producer;  // Stages that come before this producer's next.
  for (;;) {
    const bool is_last = queue.empty();
    const u32 release_at = is_last ? work.k_end - min(settings.release_lead, work.k_end) : ~0u;
    u32 block = work.k_begin + others_first;
#pragma unroll 1
    for (; block < work.k_end; block += PRODUCERS, ring.advance(PRODUCERS)) {
      if (block >= release_at) release_next_kernel();
      if (const u32 ahead = block + settings.prefetch_blocks; ahead < work.k_end) {
        if (DIRECT_X) x.prefetch(ahead);
        if (DIRECT_Y) y.prefetch(ahead);
      }
      ring.wait_until_empty();
      const MBarrier full = Ring::full(ring.stage());
      if (!kDirect || leads_warpgroup(warp_index())) {
        full.arrive_expecting(x.tma_bytes() + y.tma_bytes());
      }
      y.load(ring.offset() + TileX::kBytes, block, full);
      x.load(ring.offset(), block, full);
      if constexpr (kDirect) {
        fence_for_async_readers();
        full.arrive();
      }
    }
    others_first = block - work.k_end;
    if (is_last) break;
    work = queue.pop();
    aim_at(schedule.order.place(work.tile));
  }
  if (settings.releases) release_next_kernel();

    // Other blocks' consumers arrive on this block's barriers, so it stays until they have.
#pragma unroll 1
  for (u32 i = others_first; place.sharers > 1 && i < settings.stages; i += PRODUCERS) {
    ring.wait_until_empty();
    ring.advance(PRODUCERS);
  }
}

/// A team's next tile, and the stages of the other team's that come before it.
struct Job {
  Work work;
  TilePlace origin;
  u32 skipped_stages = 0;
  bool exists = false;
};

__device__ inline Job next_job(Queue& queue, bool other_team_first, const Schedule& schedule,
                               const Settings& settings, const ClusterPlace& place) {
  Job job{};
  if (other_team_first && !queue.empty()) {
    const Work other = queue.pop();
    job.skipped_stages = other.k_end - other.k_begin;
  }
  if (queue.empty()) return job;
  job.work = place.part_of(queue.pop());
  job.origin = place.origin(schedule.order.place(job.work.tile), settings);
  job.exists = true;
  return job;
}

/// Consumers share each tile, or with ALTERNATE take turns, one storing while the other multiplies.
__device__ inline void consume(const TensorMap& map_d, const TensorMap& map_d_rest,
                               const Epilogue& epilogue, Quad* partials, const Schedule& schedule,
                               const Settings& settings, const ClusterPlace& place, u32 warp) {
  const u32 consumer = warp / 4;
  const u32 team = ALTERNATE ? consumer : 0;
  const u32 x_in_tile = ALTERNATE ? 0 : consumer * kRowBlocks * 64;
  Ring ring(settings);
  StoreBuffers buffers(map_d, map_d_rest, settings, warp);
  DeferredStore deferred;
  const ClusterReduction reduction(place, warp);
  Sums sums = {};  // Stays zero only if there are no terms.
  Queue queue(schedule, place.worker);
  Job next = next_job(queue, team == 1, schedule, settings, place);
  wait_for_previous_kernel();
  const Epilogue out = epilogue.with_scalars();

  for (u32 turn = 0; next.exists; ++turn) {
    const auto [work, origin, skipped_stages, exists] = next;
    const TilePlace corner{origin.x + x_in_tile, origin.y, origin.matrix};
    out.of_matrix(origin.matrix)
        .prefetch<kTileM, kTileN>(row_of(origin.x, origin.y), col_of(origin.x, origin.y),
                                  threadIdx.x % kTeamThreads, kTeamThreads);
    if constexpr (ALTERNATE) {
      ring.skip(skipped_stages);
      Ring::turn(team).wait((turn + team + 1) % 2);
    }
    multiply_stages(
        sums, ring, work.k_end - work.k_begin, Stages(ring, x_in_tile, place),
        [&] {
          if constexpr (kStore == Store::deferred) deferred.store_a_round(buffers, out);
        },
        [&] {
          if constexpr (kStore == Store::deferred) deferred.store_the_rest(buffers, out);
          if (ALTERNATE && threadIdx.x % 32 == 0) Ring::turn(team ^ 1).arrive();
          if (kStore != Store::cluster)
            next = next_job(queue, ALTERNATE, schedule, settings, place);
        });

    if constexpr (kStore == Store::cluster) {
      return reduction.run(out, sums, corner);
    } else if (HAS_TAIL && work.slot >= 0) {
      const u64 piece = work.slot * place.sharers + __clusterRelativeBlockRank();
      store_partial(partials + piece * kQuadsPerTile, sums, x_in_tile);
    } else if constexpr (kStore == Store::staged) {
      store_staged(buffers, out, sums, corner);
    } else if constexpr (kStore == Store::deferred) {
      deferred.hold(out, sums, corner);
    } else {
      store_from_registers(out, sums, corner);
    }
  }
  if constexpr (kStore == Store::deferred) deferred.store_the_rest(buffers, out);
  buffers.finish();
}

/// Initialising is serial within a warp, so four warps share it.
__device__ inline void set_up_barriers(const Settings& settings, const ClusterPlace& place,
                                       u32 warp) {
  if (warp >= 4 || !leads_warp()) return;
#pragma unroll 1
  for (u32 stage = warp; stage < settings.stages; stage += 4) {
    Ring::full(stage).init(kDirect ? 1 + 128 : 1);
    Ring::empty(stage).init(kTeamThreads / 32 * place.sharers);
  }
  if (ALTERNATE && warp < kTeams) Ring::turn(warp).init(4);
  fence_mbarrier_init();
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply(const __grid_constant__ OperandMaps maps_x, const __grid_constant__ OperandMaps maps_y,
             const __grid_constant__ TensorMap map_d, const __grid_constant__ TensorMap map_d_rest,
             const Matrix x, const Matrix y, const Epilogue epilogue, Quad* partials,
             const Schedule schedule, const Settings settings) {
  const ClusterPlace place(settings);
  const u32 warp = warp_index(), warpgroup = warp / 4;

  // Set up the barriers, in every block that shares stages, before anyone uses them.
  set_up_barriers(settings, place, warp);
  if (threadIdx.x == CONSUMERS * 128 && schedule.k_blocks > 0) {
    if (!DIRECT_X) prefetch_map(maps_x.whole);
    if (!DIRECT_Y) prefetch_map(maps_y.whole);
    if (settings.has_rest_x) prefetch_map(maps_x.rest);
    if (settings.has_rest_y) prefetch_map(maps_y.rest);
    if (TMA_STORE && TILE_Y >= kRoundY) prefetch_map(map_d);
    if (TMA_STORE && TILE_Y % kRoundY != 0) prefetch_map(map_d_rest);
  }
  __syncthreads();
  if (place.sharers > 1) sync_cluster();

  if (warpgroup >= CONSUMERS) {
    if constexpr (MOVES_REGISTERS) shrink_registers<CONSUMERS == 2 ? 40 : 32>();
    const u32 producer = kDirect ? warpgroup - CONSUMERS : warp % 4;
    if (kDirect || (producer < PRODUCERS && leads_warp())) {
      const u32 first_along_x = place.first_sharer + place.y * settings.cluster_x;
      produce(LoaderX(maps_x, x, place.y, settings.cluster_y, place.first_sharer + place.x,
                      settings.cluster_x),
              LoaderY(maps_y, y, place.x, settings.cluster_x, first_along_x, 1), schedule, settings,
              place, PRODUCERS > 1 ? producer : 0);
    }
  } else {
    if constexpr (MOVES_REGISTERS) grow_registers<CONSUMERS == 2 ? 232 : 160>();
    consume(map_d, map_d_rest, epilogue, partials, schedule, settings, place, warp);
  }
}

}  // namespace tilesmith
