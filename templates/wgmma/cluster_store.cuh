// Adding up a k that a cluster has split. The order is fixed, so every run gives the same bits.
#pragma once

#include "wgmma/stores.cuh"

namespace tilesmith {

/// Inside a cluster, the same warp of every block holds terms of the same sums. Those warps deal
/// their quads out along y, and each adds up and stores its share. Few warps run here, so every
/// branch and every index that is not a constant shows in the time.
class ClusterStore : public StorePolicy {
 public:
  __device__ explicit ClusterStore(const StoreSite& site)
      : out_(site.out),
        place_(site.place),
        barrier_(barrier_at(shared->barriers.inbox[site.warp])),
        inbox_((kOwnInbox ? shared->behind_stages<Inbox>(site.settings)
                          : shared->over_stages<Inbox>())[site.warp]),
        first_owner_(site.warp % kClusterK),
        turn_((place_.k + kClusterK - first_owner_) % kClusterK),
        count_(min(kShare, kQuads - min(turn_ * kShare, kQuads))) {
    if (leads_warp()) {
      barrier_.init(1);
      barrier_.arrive_expecting((kClusterK - 1) * kRowBlocks * count_ * sizeof(Parcel));
    }
  }

  __device__ void take(const Sums& sums, TilePlace corner, bool) const {
    // Parcels that land on the stages must wait until all blocks are done with those. The producers
    // take no part: they exit.
    if constexpr (!kOwnInbox) sync_cluster();
#pragma unroll
    for (u32 turn = 0; turn * kShare < kQuads; ++turn) send(sums, turn);

    // Whatever lies beyond the share counts as outside D.
    const u32 first_y = corner.y + turn_ * kShare * 8;
    Epilogue clipped = out_.of_matrix(corner.matrix);
    int& size_y = kSwap ? clipped.m : clipped.n;
    size_y = min(size_y, first_y + count_ * 8);
    const TilePlace quad = first_quad(threadIdx.x);
    barrier_.wait(0);
#pragma unroll
    for (u32 block = 0; block < kOutBlocks; ++block) {
      Quad totals[kRowBlocks / kOutBlocks * kShare];  // With a gate, their partners too.
#pragma unroll
      for (u32 i = 0; i < kRowBlocks / kOutBlocks * kShare; ++i) {
        const u32 from = block + i / kShare * kOutBlocks, slot = i % kShare;
        totals[i] = parcel(0, from, slot);
#pragma unroll
        for (u32 k = 1; k < kClusterK; ++k) add_to(totals[i], parcel(k, from, slot));
      }
      store_quads<kShare, 4 * kShare>(clipped, &totals[0].x, corner.x + block * 64 + quad.x,
                                      first_y + quad.y);
    }
  }

 private:
  static constexpr u32 kQuads = kTileY / 8, kShare = ceil_div(kQuads, kClusterK);
  using Parcel = Quad[32];                             ///< One from each lane.
  static constexpr u32 kLetter = kRowBlocks * kShare;  ///< Parcels from one warp to another.
  using Inbox = Parcel[kClusterK * kLetter];
  static_assert(kStore != Store::cluster || sizeof(Inbox) * 4 * kConsumers == kPlannedInboxBytes,
                "the launch plan must count the inboxes as they are laid out");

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
    const u32 owner = (first_owner_ + turn) % kClusterK;
    const u32 rank = place_.rank_at(place_.x, place_.y) + (owner - place_.k) * place_.sharers;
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

  const Epilogue& out_;
  const ClusterPlace& place_;
  MBarrier barrier_;
  Parcel* inbox_;
  u32 first_owner_;   ///< It differs between warps, which evens out the shares.
  u32 turn_, count_;  ///< Which share is this warp's, and its quads in each row block.
};

}  // namespace tilesmith
