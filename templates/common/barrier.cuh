// Hopper's barriers and clusters. Addresses are in the shared window.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// The same place in the shared memory of the cluster's block `rank`.
__device__ inline u32 in_block(u32 address, u32 rank) {
  u32 mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

/// A barrier among a cluster's threads that have not exited. It orders no ordinary writes, and so
/// needs no fence. A warp that arrives must also wait, or the GPU hangs.
__device__ inline void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
__device__ inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
__device__ inline void sync_cluster() {
  arrive_in_cluster();
  wait_for_cluster();
}

/// True in one lane of a converged warp, always the same one. Unlike a test of the lane's number,
/// this lets the compiler issue TMA instructions without a loop over the active lanes.
__device__ inline bool leads_warp() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// The shuffle tells the compiler that the lanes agree, which keeps whatever follows from the
/// result, such as wgmma's descriptors, in uniform registers.
__device__ inline u32 warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

__device__ inline bool leads_warpgroup(u32 warp) { return warp % 4 == 0 && leads_warp(); }

/// Barrier kNumber among kThreads threads. Number 0 belongs to __syncthreads.
template <int kNumber, int kThreads>
__device__ inline void sync_threads() {
  asm volatile("bar.sync %0, %1;" ::"n"(kNumber), "n"(kThreads) : "memory");
}

/// Counts towards that barrier, without waiting for it.
template <int kNumber, int kThreads>
__device__ inline void arrive_at_barrier() {
  asm volatile("bar.arrive %0, %1;" ::"n"(kNumber), "n"(kThreads) : "memory");
}

/// A barrier within one of the first kCount warpgroups. A number held in a register would reserve
/// all 16 barriers, and so limit the blocks on an SM.
template <int kCount>
__device__ inline void sync_warpgroup(u32 warpgroup) {
  if (kCount == 1 || warpgroup == kCount - 1) {
    sync_threads<kCount, 128>();
  } else if constexpr (kCount > 1) {
    sync_warpgroup<kCount - 1>(warpgroup);
  }
}

/// Between ordinary shared stores and TMA or wgmma reading them.
__device__ inline void fence_for_async_readers() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Between initialising mbarriers and the sync that announces them.
__device__ inline void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  fence_for_async_readers();
}

struct MBarrier {
  u32 address;

  __device__ void init(u32 arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  __device__ void arrive_in_block(u32 rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank))
                 : "memory");
  }

  /// Arrives once this thread's `cp.async` copies so far have landed.
  __device__ void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  /// Arrives, and holds the phase open until `bytes` have been delivered.
  __device__ void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// Writes to the shared memory of block `rank`, and counts the bytes on its copy of the barrier.
  template <class Word>
  __device__ void send(u32 rank, u32 to, const Word* four) const {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
        " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(in_block(to, rank)),
        "r"(bits_of(four[0])), "r"(bits_of(four[1])), "r"(bits_of(four[2])), "r"(bits_of(four[3])),
        "r"(in_block(address, rank))
        : "memory");
  }

  /// Returns when the phase of this parity is over. A deadlock ends in an illegal address after
  /// 4,096 ticks of 4 ms, of which a pause under a debugger is one. A `trap` here would make ptxas
  /// ignore the registers that setmaxnreg grants.
  __device__ void wait(u32 parity) const {
    asm volatile(
        "{\n"
        ".reg .pred done, ticked;\n"
        ".reg .u32 now, before, ticks;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@done bra DONE;\n"
        "mov.u32 before, 0;\n"
        "mov.u32 ticks, 0;\n"
        "AGAIN:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@done bra DONE;\n"
        "mov.u32 now, %%globaltimer_lo;\n"
        "shr.u32 now, now, 22;\n"
        "setp.ne.u32 ticked, now, before;\n"
        "@ticked add.u32 ticks, ticks, 1;\n"
        "mov.u32 before, now;\n"
        "setp.lt.u32 ticked, ticks, 4096;\n"
        "@ticked bra AGAIN;\n"
        "st.volatile.global.u32 [%2], ticks;\n"
        "DONE:\n"
        "}" ::"r"(address),
        "r"(parity), "l"(u64{0})
        : "memory");
  }
};

}  // namespace tilesmith
