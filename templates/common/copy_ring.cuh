// A ring of shared-memory stages that the whole block fills, and two ways to multiply out of it.
#pragma once

#include "common/tile.cuh"

namespace tilesmith {

template <class CopierA, class CopierB, int kStages>
class CopyRing {
 public:
  __device__ CopyRing(Input* stages, const CopierA& a, const CopierB& b, KRange range)
      : stages_(stages), a_(a), b_(b), blocks_(range.blocks(CopierA::Tile::kDepth)) {}

  /// Calls `multiply(tile_a, tile_b)` on each k block in turn, while the next kStages - 1 arrive.
  /// On return the stages are free for other uses.
  template <class Multiply>
  __device__ void for_each_block(Multiply multiply) {
#pragma unroll 1
    for (int block = 1 - kStages; block < blocks_; ++block) {
      if (block >= 0) wait_for_a_stage();
      const bool fills = block + kStages - 1 < blocks_;
      if (fills) start_filling();
      commit_copies();
      if (block >= 0) {
        read_with(multiply);
        advance(reading_);
      }
      if (fills) finish_filling();
    }
    __syncthreads();
  }

  /// Starts the first copies for `for_each_step`.
  __device__ void prime() {
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      start_filling();
      commit_copies();
      finish_filling();
    }
  }

  /// Like `for_each_block`, in kSteps steps to a block, for tensor cores, which must never wait:
  /// `read(tile_a, tile_b, step)` fills a set of registers a step before `multiply(step)` uses it,
  /// and the copies are spread over the steps. The last read is of a stage of zeros.
  template <int kSteps, class Read, class Multiply>
  __device__ void for_each_step(Read read, Multiply multiply) {
    static_assert(kSteps % 2 == 0);
    const auto read_step = [&](int step) {
      read_with([&](const Input* a, const Input* b) { read(a, b, step); });
    };
    wait_for_a_stage();
    read_step(0);

#pragma unroll 1
    for (int block = 0; block < blocks_; ++block) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        read_step((step + 1) % kSteps);
        if (step < kSteps - 1) start_filling(step, kStages == 2 ? 1 : kSteps - 1);
        multiply(step);
        if (step == kSteps - 2) {
          commit_copies();
          finish_filling();
          wait_for_a_stage();
          advance(reading_);
        }
      }
    }
    wait_for_copies<0>();
    __syncthreads();
  }

 private:
  static constexpr int kElementsA = CopierA::Tile::kElements;
  static constexpr int kStageElements = kElementsA + CopierB::Tile::kElements;

  __device__ static void advance(int& offset) {
    offset = offset == (kStages - 1) * kStageElements ? 0 : offset + kStageElements;
  }
  __device__ static void wait_for_a_stage() {
    wait_for_copies<kStages - 2>();
    __syncthreads();
  }

  template <class Read>
  __device__ void read_with(Read read) const {
    read(stages_ + reading_, stages_ + reading_ + kElementsA);
  }
  __device__ void start_filling(int part = 0, int parts = 1) {
    a_.start(stages_ + filling_, part, parts);
    b_.start(stages_ + filling_ + kElementsA, part, parts);
  }
  __device__ void finish_filling() {
    a_.finish(stages_ + filling_);
    b_.finish(stages_ + filling_ + kElementsA);
    advance(filling_);
  }

  Input* stages_;
  CopierA a_;
  CopierB b_;
  int blocks_;
  int filling_ = 0, reading_ = 0;
};

}  // namespace tilesmith
