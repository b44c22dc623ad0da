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

__device__ inline void load_box(u32 to, const TensorMap& map, Corner at, MBarrier full) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.matrix), "r"(full.address)
      : "memory");
}

/// Delivers the box, and signals the barrier, at the same addresses in each block of `ranks`.
__device__ inline void multicast_box(u32 to, const TensorMap& map, Corner at, MBarrier full,
                                     u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.matrix), "r"(full.address), "h"(ranks)
      : "memory");
}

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
