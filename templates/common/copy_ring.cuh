// A ring of shared-memory stages that the whole block fills with cp.async, for 4- and 8-byte types.
#pragma once

#include "common/matrix.cuh"

namespace tilesmith {

__device__ inline void copy_element_async(Input* to, const Input* from) {
#if TILESMITH_ARCH >= 80
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from),
               "n"(sizeof(Input))
               : "memory");
#else
  *to = *from;
#endif
}

/// One k block of an operand in shared memory, oriented as in global memory. Four elements of
/// padding put neighbouring rows on different banks.
template <int kExtent, int kDepth, bool kIsKMajor, bool kAligned, int kThreads>
struct PaddedTile {
  static constexpr bool kKMajor = kIsKMajor;
  static constexpr int kRows = kKMajor ? kExtent : kDepth, kCols = kKMajor ? kDepth : kExtent;
  static constexpr int kPitch = kCols + 4, kElements = kRows * kPitch;

  static constexpr int offset(int at, int k) { return kKMajor ? at * kPitch + k : k * kPitch + at; }

  __device__ static void load(Input* tile, const Matrix& matrix, u32 origin, u32 k_block) {
    const u32 row = kKMajor ? origin : k_block * kDepth, col = kKMajor ? k_block * kDepth : origin;
    if (matrix.contains(row + kRows - 1, col + kCols - 1)) {
      for_each_piece(tile, matrix, row, col,
                     [](Input* to, const Input* from, u32, u32) { copy(to, from); });
    } else {
      for_each_piece(tile, matrix, row, col, [&](Input* to, const Input* from, u32 r, u32 c) {
        if (matrix.contains(r, c + kPiece - 1)) {
          copy(to, from);
        } else if constexpr (kAligned) {
          *reinterpret_cast<Chunk*>(to) = matrix.chunk_at_edge(r, c);
        } else {
          *to = Input{};
        }
      });
    }
  }

 private:
  // A thread keeps to one column. Threads past the last whole row have no part.
  static constexpr int kPiece = kAligned ? kChunk : 1;
  static constexpr int kPerRow = kCols / kPiece, kRowStep = kThreads / kPerRow;
  static_assert(kRowStep > 0);

  __device__ static void copy(Input* to, const Input* from) {
    kAligned ? copy_async(to, from) : copy_element_async(to, from);
  }

  template <class Visit>
  __device__ static void for_each_piece(Input* tile, const Matrix& matrix, u32 row, u32 col,
                                        Visit visit) {
    const int r = threadIdx.x / kPerRow, c = threadIdx.x % kPerRow * kPiece;
    if (kThreads % kPerRow != 0 && r >= kRowStep) return;
    const Input* from = matrix.at(row + r, col + c);
    Input* to = tile + r * kPitch + c;
#pragma unroll 8
    for (int i = 0; i < kRows; i += kRowStep, from += kRowStep * matrix.ld) {
      if (kRows % kRowStep == 0 || r + i < kRows)
        visit(to + i * kPitch, from, row + r + i, col + c);
    }
  }
};

/// Calls `multiply(tile_a, tile_b)` on each k block in turn, while the next kStages - 1 arrive.
/// On return the ring is free for other uses.
template <class TileA, class TileB, int kStages, class Multiply>
__device__ void for_each_k_block(Input* ring, const Matrix& a, const Matrix& b, u32 row, u32 col,
                                 int k_blocks, Multiply multiply) {
  constexpr int kStageElements = TileA::kElements + TileB::kElements;
  int filling = 0, reading = 0;
#pragma unroll 1
  for (int block = 1 - kStages; block < k_blocks; ++block) {
    if (block >= 0) {
      wait_for_copies<kStages - 2>();
      __syncthreads();
    }
    if (const int ahead = block + kStages - 1; ahead < k_blocks) {
      TileA::load(ring + filling * kStageElements, a, row, ahead);
      TileB::load(ring + filling * kStageElements + TileA::kElements, b, col, ahead);
      filling = filling + 1 == kStages ? 0 : filling + 1;
    }
    commit_copies();
    if (block >= 0) {
      const Input* stage = ring + reading * kStageElements;
      multiply(stage, stage + TileA::kElements);
      reading = reading + 1 == kStages ? 0 : reading + 1;
    }
  }
  __syncthreads();
}

}  // namespace tilesmith
