// The kernel that splits both f32 operands into their parts, from any layout and alignment.
#pragma once

#include "common/matrix.cuh"
#include "emulated/parts.cuh"

namespace tilesmith {

/// The nearest number that does not round to a bf16 zero or infinity, unless it is one already.
__device__ inline float within_bf16(float x) {
  constexpr float kLeast = 0x1p-133F, kLargest = 0x1.FEp127F;
  const float clamped = copysignf(fminf(fmaxf(fabsf(x), kLeast), kLargest), x);
  return x != 0 && isfinite(x) ? clamped : x;
}

/// Rounds two numbers to bf16, and leaves in them the rest, which is exact.
__device__ inline u32 take_part(float& first, float& second, bool is_high) {
  const float upper = is_high ? within_bf16(second) : second;
  const u32 pair = rounded_pair<true>(is_high ? within_bf16(first) : first, upper);
  first -= __uint_as_float(pair << 16);
  second -= __uint_as_float(pair & 0xffff0000);
  return pair;
}

/// A block takes a square of the operand. A thread has two runs of eight k in one line, each of
/// which makes 16 bytes of every part, so nothing passes through shared memory.
constexpr int kSquare = SQUARE, kSplitThreads = SPLIT_THREADS, kRun = 8, kRunsApart = kSquare / 2;
static_assert(kSplitThreads * 2 * kRun == kSquare * kSquare, "the threads must cover a square");

/// The launch argument [matrices, parts, tiles, squares down, squares deep, aligned].
template <int kLines, bool kAlongK>
struct Splitting {
  Matrices source;
  Parts<kLines> parts;
  u32 tiles, down, deep;  ///< Of one matrix: its tiles, and its squares across k and along it.
  u32 aligned;            ///< Its rows start on 16 bytes.

  __device__ void split_square(u32 square) const {
    const u32 matrix = kBatched ? square / (down * deep) : 0;
    square -= matrix * down * deep;
    // Neighbouring blocks read neighbouring memory.
    const u32 line = (kAlongK ? square / deep : square % down) * kSquare + threadIdx.x / 4;
    const u32 first_k =
        (kAlongK ? square % deep : square / down) * kSquare + threadIdx.x % 4 * kRun;
    wait_for_previous_kernel();
    release_next_kernel();
    if (line / kLines >= tiles) return;

    float runs[2][kRun];
    read(runs, source[matrix], line, first_k);
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      const u32 k = first_k + run * kRunsApart;
      if (k / kStageK < parts.depth)
        write(runs[run], *parts.at(matrix, line / kLines, k), line % kLines, k % kStageK);
    }
  }

 private:
  __device__ void read(float (&runs)[2][kRun], const Matrix& from, u32 line, u32 k) const {
    const auto has = [&](u32 step) {
      return kAlongK ? from.contains(line, k + step) : from.contains(k + step, line);
    };
    const float* first = kAlongK ? from.at(line, k) : from.at(k, line);
    const auto read_each = [&](bool checks) {
#pragma unroll
      for (int i = 0; i < 2 * kRun; ++i) {
        const u32 step = i / kRun * kRunsApart + i % kRun;
        runs[i / kRun][i % kRun] = !checks || has(step) ? first[step * (kAlongK ? 1 : from.ld)] : 0;
      }
    };
    if (!has(kRunsApart + kRun - 1)) {
      read_each(true);
    } else if (kAlongK && aligned) {
#pragma unroll
      for (int run = 0; run < 2; ++run) {
        const auto values = *reinterpret_cast<const Vector<float, kRun>*>(first + run * kRunsApart);
#pragma unroll
        for (int i = 0; i < kRun; ++i) runs[run][i] = values.at[i];
      }
    } else {
      read_each(false);
    }
  }

  __device__ static void write(float (&run)[kRun], PartTile<kLines>& tile, u32 line, u32 k) {
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      u32 pairs[kRun / 2];
#pragma unroll
      for (int i = 0; i < kRun; i += 2) pairs[i / 2] = take_part(run[i], run[i + 1], part == kHigh);
      *reinterpret_cast<uint4*>(tile.bytes + tile.byte_at(part, line, k)) = {pairs[0], pairs[1],
                                                                             pairs[2], pairs[3]};
    }
  }
};

extern "C" __global__ void __launch_bounds__(kSplitThreads)
    split_operands(const Splitting<BLOCK_M, !kTransA> a, const Splitting<TILE_N, kTransB> b,
                   u32 squares_of_a) {
  if (blockIdx.x < squares_of_a) {
    a.split_square(blockIdx.x);
  } else {
    b.split_square(blockIdx.x - squares_of_a);
  }
}

}  // namespace tilesmith
