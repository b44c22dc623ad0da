// From sums to elements of D, for every strategy.
#pragma once

#include "common/activation.cuh"

namespace tilesmith {

/// The launch argument [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias,
/// scale_a_ptr, scale_b_ptr, stride_c, stride_d].
struct Epilogue {
  const Output* c;
  Output* d;
  i64 ldc, ldd;
  int m, n;
  Accumulator alpha, beta;
  const Accumulator* alpha_ptr;
  const Accumulator* beta_ptr;
  const Output* bias;
  const float* scale_a;
  const float* scale_b;
  i64 stride_c, stride_d;

  /// A copy whose scalars are read from the device, if that is where they are.
  __device__ Epilogue with_scalars() const {
    Epilogue loaded = *this;
    if (kReadsC && alpha_ptr != nullptr) loaded.alpha = *alpha_ptr;
    if (kReadsC && beta_ptr != nullptr) loaded.beta = *beta_ptr;
    if constexpr (kScaleA == Scale::tensor) loaded.alpha *= *scale_a;
    if constexpr (kScaleB == Scale::tensor) loaded.alpha *= *scale_b;
    return loaded;
  }

  /// A copy for one matrix of the batch.
  __device__ Epilogue of_matrix(u32 index) const {
    Epilogue moved = *this;
    if constexpr (kBatched) {
      moved.c += index * stride_c;
      moved.d += index * stride_d;
    }
    return moved;
  }

  __device__ bool contains(u32 row, u32 col) const { return row < m && col < n; }

  /// An element of D, not yet rounded; anything outside D. C may be D, so the compiler keeps these
  /// loads behind earlier stores: finish several elements, then store them.
  __device__ Accumulator value(Accumulator sum, u32 row, u32 col) const {
    Accumulator factor = alpha;
    if constexpr (kScaleA == Scale::row) factor *= scale_a[min(row, m - 1)];
    if constexpr (kScaleB == Scale::row) factor *= scale_b[min(col, n - 1)];
    Accumulator x = factor * sum;
    if constexpr (kReadsC) {
      const Output old = beta != 0 && contains(row, col) ? c[row * ldc + col] : Output{};
      x += beta * static_cast<Accumulator>(old);
    }
    if constexpr (kHasBias) x += static_cast<Accumulator>(bias[min(col, n - 1)]);
    return apply_function(activated(x));
  }

  template <int N>
  __device__ Vector<Output, N> finished(const Accumulator* sums, u32 row, u32 col) const {
    Vector<Output, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values.at[i] = static_cast<Output>(value(sums[i], row, col + i));
    return values;
  }

  /// Stores those of N neighbours in a row that lie inside D; at once, where they are aligned.
  template <int N>
  __device__ void store(const Vector<Output, N>& values, u32 row, u32 col) const {
    Output* to = d + row * ldd + col;
    if (contains(row, col + N - 1) && reinterpret_cast<u64>(to) % alignof(Vector<Output, N>) == 0) {
      *reinterpret_cast<Vector<Output, N>*>(to) = values;
    } else if constexpr (N > 1) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (contains(row, col + i)) to[i] = values.at[i];
      }
    }
  }

  /// Takes kCount runs of N sums, kRowStep rows apart, all the way to D.
  template <int kRowStep = 0, int N, int kCount>
  __device__ void finish_and_store(const Vector<Accumulator, N> (&sums)[kCount], u32 row,
                                   u32 col) const {
    Vector<Output, N> values[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = finished<N>(sums[i].at, row + i * kRowStep, col);
#pragma unroll
    for (int i = 0; i < kCount; ++i) store(values[i], row + i * kRowStep, col);
  }

  /// Threads 0 to `threads` - 1 together bring near what `value` will read for a tile.
  template <int kRows, int kCols>
  __device__ void prefetch(u32 row, u32 col, int thread, int threads) const {
    if constexpr (kReadsC) {
      constexpr int kLine = 128 / sizeof(Output);
      constexpr int kLines = ceil_div(kCols, kLine);
      for (int i = thread; i < kRows * kLines && beta != 0; i += threads) {
        const u32 r = row + i / kLines, first = col + i % kLines * kLine;
        if (contains(r, first)) prefetch_to_l2(c + r * ldc + first);
      }
    }
    if constexpr (kHasBias) prefetch_run<kCols>(bias, col, n, thread);
    if constexpr (kScaleA == Scale::row) prefetch_run<kRows>(scale_a, row, m, thread);
    if constexpr (kScaleB == Scale::row) prefetch_run<kCols>(scale_b, col, n, thread);
  }

 private:
  template <int kCount, class T>
  __device__ static void prefetch_run(const T* values, u32 first, u32 size, int thread) {
    const u32 at = thread * (32 / sizeof(T));
    if (at < kCount && first + at < size) prefetch_to_l1(values + first + at);
  }
};

}  // namespace tilesmith
