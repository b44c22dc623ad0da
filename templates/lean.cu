// GEMM for few rows and tiny problems. Each lane loads its fragments straight from global memory,
// so the kernel starts as quickly as a bare read: it has no stages, barriers or tensor maps.
//
// A block's warps share one tile and take turns along k. Their sums meet in shared memory.
#include "common/epilogue.cuh"
#include "common/matrix.cuh"
#if TENSOR_CORES
#include "common/mma.cuh"
#endif

namespace tilesmith {

constexpr int kThreads = 32 * WARPS;
/// A step is 64 bytes of k: one chunk for each of the four lanes that share a row of a fragment.
/// The tensor cores expect k in another order, but any order will do if A and B agree.
constexpr int kStepK = 4 * kChunk;
constexpr int kTurnK = STEPS * kStepK;

/// 4, 8 or 16 bytes, or zeros. What streams is kept out of the L1, and the L2 gives it up first.
template <bool kStreams, int kWords>
__device__ inline void load_or_zero(u32 (&to)[kWords], const Input* from, bool loads) {
#pragma unroll
  for (u32& word : to) word = 0;
  if (!loads) return;
  if constexpr (kWords == 1) {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(to[0]) : "l"(from));
  } else if constexpr (kWords == 2) {
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(to[0]), "=r"(to[1]) : "l"(from));
  } else if constexpr (kStreams && TILESMITH_ARCH >= 80) {
    asm volatile("ld.global.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(from));
  } else {
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(from));
  }
}

/// A lane's view of kExtent rows of an operand that is stored along k. A fragment has eight lines,
/// one for each group of four lanes. Rows past the last repeat it: they reach only sums outside D.
template <int kExtent, bool kStreams>
class AlongK {
 public:
  static constexpr int kFragments = kExtent / 8;
  using Step = u32[kFragments][4];

  static constexpr u32 place_of(u32 fragment, u32 line) { return 8 * fragment + line; }

  __device__ AlongK(const Matrix& matrix, u32 origin, u32 k) {
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      rows_[i] = matrix.at(min(origin + place_of(i, threadIdx.x % 32 / 4), matrix.rows - 1), k);
      settle(rows_[i]);
    }
  }

  __device__ void load(Step& step, u32 k, bool exists) const {
#pragma unroll
    for (int i = 0; i < kFragments; ++i) load_or_zero<kStreams>(step[i], rows_[i] + k, exists);
  }

  __device__ void advance(u32 k) {
#pragma unroll
    for (const Input*& row : rows_) row += k;
  }

  __device__ static u32 word(const Step& step, int fragment, int i) { return step[fragment][i]; }

 private:
  const Input* rows_[kFragments];
};

/// The same for a 16- or 32-bit operand that is stored across k. A lane loads neighbours at each of
/// its values of k, and each neighbour belongs to another fragment.
template <int kExtent, bool kStreams>
class AcrossK {
 public:
  static constexpr int kFragments = kExtent / 8;
  using Step = u32[kChunk][kFragments * sizeof(Input) / 4];

  static constexpr u32 place_of(u32 fragment, u32 line) { return kFragments * line + fragment; }

  __device__ AcrossK(const Matrix& matrix, u32 origin, u32 k)
      : first_(matrix.at(
            k, min(origin + place_of(0, threadIdx.x % 32 / 4), matrix.cols - kFragments))),
        ld_(matrix.ld) {
    settle(first_);
  }

  __device__ void advance(u32 k) { first_ += k * ld_; }

  __device__ void load(Step& step, u32 k, bool exists) const {
    const Input* row = first_ + k * ld_;
#pragma unroll
    for (int i = 0; i < kChunk; ++i, row += ld_) load_or_zero<kStreams>(step[i], row, exists);
  }

  __device__ static u32 word(const Step& step, int fragment, int i) {
    if constexpr (sizeof(Input) == 4) {
      return step[i][fragment];
    } else {
      return __byte_perm(step[2 * i][fragment / 2], step[2 * i + 1][fragment / 2],
                         fragment % 2 == 0 ? 0x5410 : 0x7632);
    }
  }

 private:
  const Input* first_;
  i64 ld_;
};

#if ACROSS_A
using OperandA = AcrossK<TILE_M, false>;
#else
using OperandA = AlongK<TILE_M, false>;
#endif
#if ACROSS_B
using OperandB = AcrossK<TILE_N, true>;
#else
using OperandB = AlongK<TILE_N, true>;
#endif

/// `add` takes in one step. `hand_out` calls `put(row, col, sum)` for this lane's part of the tile.
#if TENSOR_CORES
class Sums {
 public:
  /// An instruction takes two fragments of A. A tile of 8 rows gives it zeros for the second.
  __device__ void add(const OperandA::Step& a, const OperandB::Step& b) {
    const auto of_a = [&](int i, int word) {
      return i < OperandA::kFragments ? OperandA::word(a, i, word) : 0;
    };
#pragma unroll
    for (int w = 0; w < 4; w += 2) {
#pragma unroll
      for (int i = 0; i < OperandA::kFragments; i += 2) {
#pragma unroll
        for (int j = 0; j < OperandB::kFragments; ++j) {
          mma(at_[i / 2][j], {of_a(i, w), of_a(i + 1, w), of_a(i, w + 1), of_a(i + 1, w + 1)},
              {OperandB::word(b, j, w), OperandB::word(b, j, w + 1)});
        }
      }
    }
  }

  template <class Put>
  __device__ void hand_out(Put put) const {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < OperandA::kFragments; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * OperandB::kFragments; ++j) {
        put(OperandA::place_of(i, lane / 4), OperandB::place_of(j / 2, lane % 4 * 2 + j % 2),
            at_[i / 2][j / 2][i % 2 * 2 + j % 2]);
      }
    }
  }

 private:
  Accumulator at_[ceil_div(TILE_M, 16)][TILE_N / 8][4] = {};
};
#else
/// Without tensor cores a lane keeps its lines of B, and A's eight lines visit it in turn. The four
/// lanes of a line get them in different orders, so that they can add up without any selecting.
class Sums {
 public:
  __device__ void add(const OperandA::Step& a, const OperandB::Step& b) {
#pragma unroll
    for (int w = 0; w < 4; ++w) {
#pragma unroll
      for (int i = 0; i < TILE_M; ++i) {
        const Input visitor =
            __shfl_xor_sync(~0u, value_of(OperandA::word(a, i / 8, w)), 4 * line_offset(i % 8));
#pragma unroll
        for (int j = 0; j < OperandB::kFragments; ++j)
          at_[i][j] += visitor * value_of(OperandB::word(b, j, w));
      }
    }
  }

  template <class Put>
  __device__ void hand_out(Put put) const {
    const u32 line = threadIdx.x % 32 / 4;
#pragma unroll
    for (int i = 0; i < TILE_M; i += 4) {
#pragma unroll
      for (int j = 0; j < OperandB::kFragments; ++j) {
        const auto pair = [&](int at) {
          return at_[at][j] + __shfl_xor_sync(~0u, at_[at + 1][j], 1);
        };
        put(OperandA::place_of(i / 8, line ^ line_offset(i % 8)), OperandB::place_of(j, line),
            pair(i) + __shfl_xor_sync(~0u, pair(i + 2), 2));
      }
    }
  }

 private:
  __device__ static u32 line_offset(u32 visit) { return visit ^ threadIdx.x % 4; }
  __device__ static Input value_of(u32 word) { return reinterpret_cast<const Input&>(word); }

  Accumulator at_[TILE_M][TILE_N / 8] = {};
};
#endif

/// What a lane holds of one of its warp's turns.
struct Turn {
  OperandA::Step a[STEPS];
  OperandB::Step b[STEPS];

  /// `left` is how much of k remains from the lane's place on.
  __device__ void load(const OperandA& from_a, const OperandB& from_b, int ahead, int left) {
    const auto exists = [&](int step) { return ahead + step * kStepK < left; };
#pragma unroll
    for (int i = 0; i < STEPS; ++i) from_b.load(b[i], ahead + i * kStepK, exists(i));
#pragma unroll
    for (int i = 0; i < STEPS; ++i) from_a.load(a[i], ahead + i * kStepK, exists(i));
  }

  __device__ void multiply(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < STEPS; ++i) sums.add(a[i], b[i]);
  }
};

/// Each warp's sums, oriented as D. The padding spreads a fragment's lines over the banks.
struct Partials {
  alignas(16) Accumulator at[WARPS][TILE_M][TILE_N + 8];

  __device__ void put(const Sums& sums) {
    sums.hand_out([&](u32 row, u32 col, Accumulator sum) { at[threadIdx.x / 32][row][col] = sum; });
  }

  /// Adds up in a fixed order, with runs so short that every thread has one.
  __device__ void store(const Epilogue& out, u32 first_row, u32 first_col) const {
    constexpr int kEach = ceil_div(TILE_M * TILE_N, kThreads);
    constexpr int kRun = kEach > 2 ? 4 : kEach;
    using Run = Vector<Accumulator, kRun>;
#pragma unroll
    for (u32 round = 0; round < ceil_div(kEach, kRun); ++round) {
      const u32 index = (round * kThreads + threadIdx.x) * kRun;
      const u32 row = index / TILE_N, col = index % TILE_N;
      if (row >= TILE_M || first_row + row >= out.m) return;
      Run total[1] = {reinterpret_cast<const Run&>(at[0][row][col])};
#pragma unroll
      for (int warp = 1; warp < WARPS; ++warp)
        total[0] += reinterpret_cast<const Run&>(at[warp][row][col]);
      out.finish_and_store(total, first_row + row, first_col + col);
    }
  }
};
static_assert(sizeof(Partials) == SHARED_BYTES, "lean.yaml must grant what Partials takes");

extern "C" __global__ void __launch_bounds__(kThreads, MIN_BLOCKS)
    multiply(const Matrices a, const Matrices b, u32 k_end, u32 early_k, const Epilogue epilogue) {
  extern __shared__ Partials partials[];
  const u32 row = blockIdx.y * TILE_M, col = blockIdx.x * TILE_N;
  const u32 matrix = kBatched ? blockIdx.z : 0;
  const u32 warp_k = threadIdx.x / 32 * kTurnK, own_k = warp_k + threadIdx.x % 4 * kChunk;
  OperandA from_a(a[matrix], row, own_k);
  OperandB from_b(b[matrix], col, own_k);
  constexpr u32 kRoundK = WARPS * kTurnK;

  // A prefetch returns no data, so it may run beside the kernel that writes the operands.
  if (!ACROSS_B && threadIdx.x < TILE_N && early_k > 0) {
    const Matrix weight = b[matrix];
    const u32 own_row = col + threadIdx.x;
    if (own_row < weight.rows) prefetch_run_to_l2(weight.at(own_row, 0), early_k * sizeof(Input));
  }
  wait_for_previous_kernel();

  Turn turns[DEPTH];
#pragma unroll
  for (int i = 0; i < DEPTH; ++i) turns[i].load(from_a, from_b, i * kRoundK, k_end - own_k);
  release_next_kernel();
  const Epilogue out = epilogue.with_scalars().of_matrix(matrix);
  out.prefetch<TILE_M, TILE_N>(row, col, threadIdx.x, kThreads);

  Sums sums;
#pragma unroll 1
  for (u32 k = DEPTH * kRoundK; warp_k + k < k_end; k += DEPTH * kRoundK) {
    from_a.advance(DEPTH * kRoundK);
    from_b.advance(DEPTH * kRoundK);
#pragma unroll
    for (int i = 0; i < DEPTH; ++i) {
      turns[i].multiply(sums);
      turns[i].load(from_a, from_b, i * kRoundK, k_end - own_k - k);
    }
  }
#pragma unroll
  for (const Turn& turn : turns) turn.multiply(sums);
  partials->put(sums);
  __syncthreads();
  partials->store(out, row, col);
}

}  // namespace tilesmith
