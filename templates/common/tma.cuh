// The tensor memory accelerator: boxes of a batch of matrices between global and shared memory.
#pragma once

#include "common/barrier.cuh"
#include "common/swizzle.cuh"

namespace tilesmith {

/// A kernel takes it as `const __grid_constant__`.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// Where a box starts.
struct Corner {
  u32 col, row, matrix;
};

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

__device__ inline void prefetch_box(const TensorMap& map, Corner at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map),
               "r"(at.col), "r"(at.row), "r"(at.matrix));
}

// Other loads carry no policy: even the normal one stops the requests of neighbours from merging.
#define TS_LOAD_BOX(options, more, ...)                                                     \
  asm volatile(                                                                             \
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" options \
      " [%0], [%1, {%2, %3, %4}], [%5]" more ";" ::"r"(to),                                 \
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.matrix), __VA_ARGS__                      \
      : "memory")

template <bool kStreams = false>
__device__ inline void load_box(u32 to, const TensorMap& map, Corner at, MBarrier full) {
  if constexpr (kStreams) {
    TS_LOAD_BOX(".L2::cache_hint", ", %6", "r"(full.address), "l"(streaming_policy()));
  } else {
    TS_LOAD_BOX("", "", "r"(full.address));
  }
}

/// Delivers the box, and signals the barrier, at the same addresses in each block of `ranks`.
template <bool kStreams = false>
__device__ inline void multicast_box(u32 to, const TensorMap& map, Corner at, MBarrier full,
                                     u16 ranks) {
  if constexpr (kStreams) {
    TS_LOAD_BOX(".multicast::cluster.L2::cache_hint", ", %6, %7", "r"(full.address), "h"(ranks),
                "l"(streaming_policy()));
  } else {
    TS_LOAD_BOX(".multicast::cluster", ", %6", "r"(full.address), "h"(ranks));
  }
}

#undef TS_LOAD_BOX

__device__ inline void store_box(const TensorMap& map, Corner at, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group"
      " [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
      "r"(at.col), "r"(at.row), "r"(at.matrix), "r"(from)
      : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most kPending of this thread's committed groups still read shared memory.
template <int kPending>
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

}  // namespace tilesmith
