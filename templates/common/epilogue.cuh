// From sums to elements of D, for every strategy.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// The launch argument [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr].
struct Epilogue {
  const Output* c;
  Output* d;
  i64 ldc, ldd;
  int m, n;
  Accumulator alpha, beta;
  const Accumulator* alpha_ptr;
  const Accumulator* beta_ptr;

  /// A copy whose scalars are read from the device, if that is where they are.
  __device__ Epilogue with_scalars() const {
    Epilogue loaded = *this;
    if (kReadsC && alpha_ptr != nullptr) loaded.alpha = *alpha_ptr;
    if (kReadsC && beta_ptr != nullptr) loaded.beta = *beta_ptr;
    return loaded;
  }

  __device__ bool contains(u32 row, u32 col) const { return row < m && col < n; }

  /// Alpha * sum + beta * C, not yet rounded. C may be D, so the compiler keeps these loads behind
  /// earlier stores: scale a batch, then store it.
  __device__ Accumulator scaled(Accumulator sum, u32 row, u32 col) const {
    if constexpr (kReadsC) {
      const Output old = beta != 0 && contains(row, col) ? c[row * ldc + col] : Output{};
      return alpha * sum + beta * static_cast<Accumulator>(old);
    } else {
      return alpha * sum;
    }
  }

  template <int N>
  __device__ Vector<Output, N> finished(const Accumulator* sums, u32 row, u32 col) const {
    Vector<Output, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values.at[i] = static_cast<Output>(scaled(sums[i], row, col + i));
    return values;
  }

  /// Stores those of N neighbours in a row that lie inside D; at once, where they are aligned.
  template <int N>
  __device__ void store(const Vector<Output, N>& values, u32 row, u32 col) const {
    Output* to = d + row * ldd + col;
    if (contains(row, col + N - 1) && reinterpret_cast<u64>(to) % sizeof(values) == 0) {
      *reinterpret_cast<Vector<Output, N>*>(to) = values;
    } else if constexpr (N > 1) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (contains(row, col + i)) to[i] = values.at[i];
      }
    }
  }

  /// Threads 0 to `threads` - 1 together bring a tile of C into the L2 cache.
  template <int kRows, int kCols>
  __device__ void prefetch_c(u32 row, u32 col, int thread, int threads) const {
    if constexpr (kReadsC) {
      constexpr int kLine = 128 / sizeof(Output);
      constexpr int kLines = ceil_div(kCols, kLine);
      for (int i = thread; i < kRows * kLines && beta != 0; i += threads) {
        const u32 r = row + i / kLines, first = col + i % kLines * kLine;
        if (contains(r, first)) prefetch_to_l2(c + r * ldc + first);
      }
    }
  }
};

}  // namespace tilesmith
