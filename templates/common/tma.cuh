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

/// An L2 policy: data that is read once can make room first.
__device__ inline u64 l2_policy(bool evict_first) {
  u64 first, usual;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_unchanged.b64 %0, 1.0;" : "=l"(usual));
  return evict_first ? first : usual;
}

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

__device__ inline void prefetch_box(const TensorMap& map, u32 col, u32 row, u64 policy) {
  asm volatile(
      "cp.async.bulk.prefetch.tensor.2d.L2.global.L2::cache_hint [%0, {%1, %2}], %3;" ::"l"(&map),
      "r"(col), "r"(row), "l"(policy));
}

__device__ inline void load_box(u32 to, const TensorMap& map, u32 col, u32 row, MBarrier full,
                                u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
      "l"(&map), "r"(col), "r"(row), "r"(full.address), "l"(policy)
      : "memory");
}

/// Delivers the box, and signals the barrier, at the same addresses in each block of `ranks`.
__device__ inline void multicast_box(u32 to, const TensorMap& map, u32 col, u32 row, MBarrier full,
                                     u16 ranks, u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(to),
      "l"(&map), "r"(col), "r"(row), "r"(full.address), "h"(ranks), "l"(policy)
      : "memory");
}

__device__ inline void store_box(const TensorMap& map, u32 col, u32 row, u32 from, u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group.L2::cache_hint"
      " [%0, {%1, %2}], [%3], %4;" ::"l"(&map),
      "r"(col), "r"(row), "r"(from), "l"(policy)
      : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most kPending of this thread's committed groups still read shared memory.
template <int kPending>
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

}  // namespace tilesmith
