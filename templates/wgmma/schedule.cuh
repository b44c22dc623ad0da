// A block's place in its cluster, and the work that comes to it.
#pragma once

#include "common/scheduler.cuh"
#include "wgmma/experts.cuh"

namespace tilesmith {

using Plan = ScheduleIn<BandOrder>;
using Queue = WorkQueue<kHasTail, Plan>;

/// Neighbours along x share their Y, neighbours along y their X, and neighbours along k their tile
/// of D. Without multicast, all but `k` and `worker` are constants.
struct ClusterPlace {
  u32 size_x, size_y;
  u32 sharers;  ///< The blocks with this k: they fill one another's stages.
  u32 x, y, k;
  u32 worker;

  __device__ explicit ClusterPlace(const Settings& s)
      : size_x(kMulticasts ? s.cluster_x : 1),
        size_y(kMulticasts ? s.cluster_y : 1),
        sharers(size_x * size_y) {
    const u32 rank = kClustered ? __clusterRelativeBlockRank() : 0;
    x = rank & (size_x - 1);
    y = divided(rank & (sharers - 1), size_x);
    k = kClusterK > 1 ? divided(rank, sharers) : 0;
    worker = divided(blockIdx.x / kClusterK, sharers);
  }

  /// By 1, 2, 4 or 8.
  __device__ static u32 divided(u32 number, u32 blocks) { return number >> min(blocks / 2, 3u); }

  /// Of D, in the whole cluster's tile.
  __device__ u32 tile_rows() const { return kTileM * row_of(size_x, size_y); }

  /// The rank of the block with this k at (x, y).
  __device__ u32 rank_at(u32 x, u32 y) const { return k * sharers + y * size_x + x; }
};

/// Where a block's tile starts in D, in elements. With experts, `matrix` is the expert.
struct Origin : TilePlace {
  u32 end_row;  ///< The first row that is not the expert's.
};

/// A tile, and this block's part of its k.
struct Job {
  Work work;
  TilePlace tile;  ///< The cluster's.
  Origin origin;
  KRange terms;            ///< The expert's, if experts divide k. Its k blocks count from there.
  u32 skipped_stages = 0;  ///< The other team's, which come before it.
  bool exists = false;
  bool is_last = true;

  __device__ u32 k_blocks() const { return work.k_end - work.k_begin; }
};

/// One warp's walk through its block's jobs.
class Jobs {
 public:
  /// With experts, after `share_out`.
  __device__ Jobs(const Plan& plan, const Routing& routing, const ClusterPlace& place)
      : plan_(plan), offsets_(routing.offsets), place_(place), queue_(plan, place.worker) {
    if constexpr (kGroupedM) {
      tiles_ = share_of(offsets_.count - 1).end_tile * across();
      workers_ = plan.workers;
      if (routing.evens_waves && tiles_ > 0)
        workers_ = (tiles_ - 1) / ((tiles_ - 1) / workers_ + 1) + 1;
      tile_ = place.worker < workers_ ? place.worker : tiles_;
    }
  }

  /// Every worker has one, unless the experts' rows leave it none.
  __device__ Job first() { return kGroupedM ? next() : take(); }
  __device__ Job next() { return kClusterK > 1 || empty() ? Job{} : take(); }

  __device__ Job next_after_other_team() {
    if (empty()) return {};
    const u32 skipped_stages = take().k_blocks();
    Job job = next();
    job.skipped_stages = skipped_stages;
    return job;
  }

 private:
  __device__ bool empty() const { return kGroupedM ? tile_ >= tiles_ : queue_.empty(); }
  /// The tiles that lie side by side on the same rows.
  __device__ u32 across() const { return kSwap ? plan_.order.tiles_x : plan_.order.tiles_y; }

  __device__ Job take() {
    Job job{};
    u32 first_row = 0, end_row = offsets_.limit;
    if constexpr (kGroupedM) {
      const ExpertShare share = share_with(tile_, across(), offsets_.count);
      const u32 down = share.end_tile - share.first_tile;
      const TileOrder order{kSwap ? across() : down, kSwap ? down : across(), plan_.order.group};
      job.work = {tile_, 0, plan_.k_blocks, -1};
      job.tile = order.place(tile_ - share.first_tile * across());
      job.tile.matrix = share.expert;
      first_row = share.begin;
      end_row = share.end;
      tile_ += workers_;
    } else {
      job.work = queue_.pop();
      job.tile = plan_.order.place(job.work.tile);
    }
    if constexpr (kClusterK > 1) {
      job.work.k_begin = plan_.k_blocks * place_.k / kClusterK;
      job.work.k_end = plan_.k_blocks * (place_.k + 1) / kClusterK;
    }
    if constexpr (kGroupedK) {
      // An empty expert multiplies one block of zeros, which clears the last tile's sums.
      const ExpertShare share = share_of(job.tile.matrix);
      job.terms = {share.begin, share.end};
      if (plan_.k_blocks > 0) job.work.k_end = max(job.terms.blocks(kTileK), 1);
    }
    job.origin = {{(job.tile.x * place_.size_x + place_.x) * kOutX + (kSwap ? 0 : first_row),
                   (job.tile.y * place_.size_y + place_.y) * kOutY + (kSwap ? first_row : 0),
                   job.tile.matrix},
                  end_row};
    job.exists = true;
    job.is_last = kClusterK > 1 || empty();
    return job;
  }

  const Plan& plan_;
  const ExpertOffsets& offsets_;
  const ClusterPlace& place_;
  Queue queue_;
  u32 tile_ = 0, tiles_ = 0, workers_ = 0;  ///< In place of the queue, if experts divide the rows.
};

}  // namespace tilesmith
