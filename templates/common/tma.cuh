// The tensor memory accelerator: boxes of a 2-D tensor between global and shared memory.
#pragma once

#include "common/barrier.cuh"

namespace tilesmith {

/// A kernel takes it as `const __grid_constant__`.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// Where TMA puts byte `col_byte` of row `row`, for boxes of kRows x kRowBytes that lie one after
/// another, swizzled over their width.
template <int kRows, int kRowBytes>
__device__ constexpr u32 swizzled_offset(u32 row, u32 col_byte) {
  const u32 in_row = col_byte % kRowBytes ^ row * kRowBytes / 128 % (kRowBytes / 16) * 16;
  return col_byte / kRowBytes * kRows * kRowBytes + row * kRowBytes + in_row;
}

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

__device__ inline void prefetch_box(const TensorMap& map, u32 col, u32 row) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map), "r"(col),
               "r"(row));
}

__device__ inline void load_box(u32 to, const TensorMap& map, u32 col, u32 row, MBarrier full) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(&map), "r"(col), "r"(row), "r"(full.address)
      : "memory");
}

/// Delivers the box, and signals the barrier, at the same addresses in each block of `ranks`.
__device__ inline void multicast_box(u32 to, const TensorMap& map, u32 col, u32 row, MBarrier full,
                                     u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
      "l"(&map), "r"(col), "r"(row), "r"(full.address), "h"(ranks)
      : "memory");
}

__device__ inline void store_box(const TensorMap& map, u32 col, u32 row, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
      " [%0, {%1, %2}], [%3];" ::"l"(&map),
      "r"(col), "r"(row), "r"(from)
      : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most kPending of this thread's committed groups still read shared memory.
template <int kPending>
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

}  // namespace tilesmith
