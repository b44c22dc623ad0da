// How a consumer's sums reach D through shared memory, at once or behind the next tile's work.
#pragma once

#include "wgmma/store_buffers.cuh"

namespace tilesmith {

/// Stores each tile at once.
class StagedStore : public StoreBuffers {
 public:
  using StoreBuffers::StoreBuffers;

  __device__ void take(const Sums& sums, const Origin& origin, bool is_last) {
    if (is_last) borrow_stages();
#pragma unroll
    for (int block = 0; block < kOutBlocks; ++block) store_block(sums, origin, block);
  }

 protected:
  /// `block` must be a constant once the caller's loop is unrolled.
  template <int kIndex = 0>
  __device__ void store_block(const Sums& sums, const Origin& origin, int block) {
    if (Round<kIndex>::kBlock == block) {
      RoundWords words = {};
      finish_round<kIndex>(words, out_, sums, origin);
      pass<kIndex>(words, origin);
    }
    if constexpr (kIndex + 1 < kRounds) store_block<kIndex + 1>(sums, origin, block);
  }
};

/// fp8's first runs do not touch the sums. So a tile stays where it is, and each row block leaves
/// while the tensor cores have the next tile's first run for that block.
class LateStore : public StagedStore {
 public:
  using StagedStore::StagedStore;

  __device__ void take(const Sums& sums, const Origin& origin, bool is_last) {
    if (is_last) StagedStore::take(sums, origin, true);
    origin_ = origin;
    holds_ = true;
  }

  /// Before each addition to a row block. A test for the first stage in place of `holds_` would
  /// make the compiler keep a copy of the last tile's sums.
  __device__ void vacate(Sums& sums, int block) {
    if (!holds_) return;
    store_block(sums, origin_, block);
#pragma unroll
    for (Accumulator& sum : sums[block]) sum = 0;
    holds_ = block + 1 < kRowBlocks;
  }

 private:
  Origin origin_{};
  bool holds_ = false;
};

/// Keeps a finished 16-bit tile in half the registers of its sums, so that the tensor cores can
/// start on the next tile at once, and stores it a round at a time while they work.
class DeferredStore : public StoreBuffers {
 public:
  using StoreBuffers::StoreBuffers;

  __device__ void take(const Sums& sums, const Origin& origin, bool is_last) {
    hold_from<0>(sums, origin);
    origin_ = origin;
    next_ = 0;
    if (is_last) borrow_stages();
  }

  __device__ void between_stages() {
    if (next_ < kRounds) store_next<0>();
  }

  __device__ void flush() {
#pragma unroll 1
    while (next_ < kRounds) store_next<0>();
  }

 private:
  template <int kIndex>
  __device__ void hold_from(const Sums& sums, const Origin& origin) {
    finish_round<kIndex>(words_[kIndex], out_, sums, origin);
    if constexpr (kIndex + 1 < kRounds) hold_from<kIndex + 1>(sums, origin);
  }

  /// Registers cannot be indexed at run time, so every round has its own branch.
  template <int kIndex>
  __device__ void store_next() {
    if (kIndex + 1 == kRounds || next_ == kIndex) {
      pass<kIndex>(words_[kIndex], origin_);
      next_ = kIndex + 1;
    } else if constexpr (kIndex + 1 < kRounds) {
      store_next<kIndex + 1>();
    }
  }

  RoundWords words_[kRounds] = {};
  Origin origin_{};
  u32 next_ = kRounds;
};

}  // namespace tilesmith
