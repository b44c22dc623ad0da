// GEMM for Hopper. Producers feed a ring of stages, and consumer warpgroups multiply them.
// docs/kernels.md draws the pipeline, and wgmma/config.cuh lists what is compiled in.
#include "wgmma/cluster_store.cuh"
#include "wgmma/producer.cuh"
#include "wgmma/staged_store.cuh"
#include "wgmma/tail.cuh"
#if PACKED_B
#include "wgmma/multiply_packed.cuh"
#elif FP8
#include "wgmma/multiply_fp8.cuh"
#else
#include "wgmma/multiply_plain.cuh"
#endif
#if PACKS
#include "common/repack.cuh"
#endif

namespace tilesmith {

__device__ inline auto store_policy(const StoreSite& site) {
  if constexpr (kStore == Store::staged) return StagedStore(site);
  if constexpr (kStore == Store::deferred) return DeferredStore(site);
  if constexpr (kStore == Store::late) return LateStore(site);
  if constexpr (kStore == Store::registers) return RegisterStore(site);
  if constexpr (kStore == Store::cluster) return ClusterStore(site);
}

/// One warp for each operand, of those that set up no barriers. A prefetch returns no data and the
/// L2 is coherent, so this is safe even while the previous kernel writes the operands. The blocks
/// that need the same rows share the work.
__device__ inline void prefetch_start(const Arguments& arguments, const Job& job, u32 warp) {
  const u32 end = min(job.work.k_end, job.work.k_begin + arguments.settings.prefetch_blocks);
  const BandOrder& order = arguments.plan.order;
  if (warp == kSettingUpWarps && (kSwap || !kGathers)) {
    prefetch_blocks<TileX, 32>(arguments.x[job.tile.matrix], job.origin.x,
                               job.work.k_begin + job.tile.y, end, order.tiles_y);
  } else if (warp == kSettingUpWarps + 1 && (!kSwap || !kGathers)) {
    prefetch_blocks<TileY, 32>(arguments.y[job.tile.matrix], job.origin.y,
                               job.work.k_begin + job.tile.x, end, order.tiles_x);
  }
}

/// Consumers share each tile, or with `kAlternate` take turns, one storing while the other
/// multiplies.
__device__ inline void consume(const Arguments& arguments, const Maps& maps, u32 warp) {
  const u32 team = kAlternate ? warp / 4 : 0;
  const u32 x_in_tile = kAlternate ? 0 : warp / 4 * kOutBlocks * 64;
  const ClusterPlace place(arguments.settings);
  Epilogue out = arguments.epilogue;
  auto store = store_policy({out, arguments.settings, maps.d, place, warp});
  set_up_barriers(place, warp);

  share_out(arguments.routing.offsets, place.tile_rows(), warp == kSettingUpWarps);
  Jobs jobs(arguments.plan, arguments.routing, place);
  Job next = team == 0 ? jobs.first() : jobs.next_after_other_team();
  prefetch_start(arguments, next, warp);
  store.prepare();
  consumer_awaits_barriers();
  wait_for_previous_kernel();
  out = out.with_scalars();

  Multiplier multiplier(arguments.settings, place, x_in_tile);
  // They stay zero only if there are no terms. As plain constants, they would be merged in behind
  // the last instruction's issue, and ptxas would then wait for each instruction in turn.
  Sums sums = {};
#pragma unroll
  for (auto& block : sums) pin_registers(block);
  for (u32 turn = 0; next.exists; ++turn) {
    const Job job = next;
    Origin origin = job.origin;
    epilogue_at(out, origin)
        .prefetch<kTileM, kTileN>(row_of(origin.x, origin.y), col_of(origin.x, origin.y),
                                  threadIdx.x % kTeamThreads, kTeamThreads);
    origin.x += x_in_tile;
    if constexpr (kAlternate) {
      multiplier.skip(job.skipped_stages);
      barrier_at(shared->barriers.turn[team]).wait((turn + team + 1) % 2);
    }
    const int rows = origin.end_row - row_of(origin.x, origin.y);
    const bool idles = kGroupedM && rows <= 0;
    const u32 blocks = idles ? 0 : job.k_blocks();
    if (idles) multiplier.pass_over(job.k_blocks());
    with_extent(rows, [&](auto extent) { multiplier.issue(sums, extent, blocks, store); });
    store.flush();
    if (kAlternate && threadIdx.x % 32 == 0) barrier_at(shared->barriers.turn[team ^ 1]).arrive();
    next = kAlternate ? jobs.next_after_other_team() : jobs.next();
    multiplier.finish(sums, blocks);

    if (kHasTail && job.work.slot >= 0) {
      const u64 piece = job.work.slot * place.sharers + place.rank_at(place.x, place.y);
      store_partial(arguments.partials + piece * kQuadsPerTile, sums, x_in_tile);
    } else if constexpr (kInterleaved) {
      Sums stacked;
      stack(stacked, sums);
      store.take(stacked, origin, job.is_last);
    } else {
      store.take(sums, origin, job.is_last);
    }
  }
  store.flush();
  store.finish();
}

extern "C" __global__ void __launch_bounds__(kThreads, kMinBlocks)
    multiply(const __grid_constant__ Arguments arguments, const __grid_constant__ Maps maps) {
  const u32 warp = warp_index();
  if (warp / 4 >= kConsumers) {
    if constexpr (kMovesRegisters) shrink_registers<kConsumers == 3 ? 32 : kGathers ? 56 : 40>();
    produce(arguments, maps, warp);
  } else {
    if constexpr (kMovesRegisters) grow_registers<kConsumers == 3 ? 160 : kGathers ? 224 : 232>();
    consume(arguments, maps, warp);
  }
}

}  // namespace tilesmith
