// From sums to elements of D, for every strategy.
#pragma once

#include "common/activation.cuh"

namespace tilesmith {

/// The launch argument [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias,
/// scale_a_ptr, scale_b_ptr, stride_c, stride_d], to which common/routing.yaml adds. m and n are
/// D's.
struct Epilogue {
  const Output* c;
  Output* d;
  i64 ldc, ldd;
  int m, n;
  EpilogueValue alpha, beta;
  const EpilogueValue* alpha_ptr;
  const EpilogueValue* beta_ptr;
  const Output* bias;
  const float* scale_a;
  const float* scale_b;
  i64 stride_c, stride_d;
#ifdef TILESMITH_ROUTING
  const float* scale_d;
  Gather gather;
#endif

  /// A copy whose scalars are read from the device, if that is where they are.
  __device__ Epilogue with_scalars() const {
    Epilogue loaded = *this;
    if (kReadsC && alpha_ptr != nullptr) loaded.alpha = *alpha_ptr;
    if (kReadsC && beta_ptr != nullptr) loaded.beta = *beta_ptr;
    if constexpr (kScaleB == Scale::tensor && !kGroupedM) loaded.alpha *= *scale_b;
    // A's comes last, as a row's does, so that a single row rounds alike with either kind.
    if constexpr (kScaleA == Scale::tensor) loaded.alpha *= *scale_a;
    return loaded;
  }

  /// A copy for one matrix of the batch, or for one expert's if they divide k.
  __device__ Epilogue of_matrix(u32 index) const {
    Epilogue moved = *this;
    if constexpr (kBatched || kGroupedK) {
      moved.c += index * stride_c;
      moved.d += index * stride_d;
    }
    return moved;
  }

  /// A copy, made after `with_scalars`, for an expert whose rows of D stop before `end_row`.
  __device__ Epilogue of_expert(u32 expert, u32 end_row) const {
    Epilogue own = *this;
    if constexpr (kGroupedM) {
      const i64 columns_before = i64{expert} * n * (kGated ? 2 : 1);
      own.m = end_row;
      own.bias += columns_before;
      if constexpr (kScaleB == Scale::tensor) own.alpha *= scale_b[expert];
      own.scale_b += columns_before;
    }
    return own;
  }

  __device__ bool contains(u32 row, u32 col) const { return row < m && col < n; }

  /// What the elements of one row, or one column, have in common.
  struct Line {
    bool inside;
    i64 offset_in_c;
    EpilogueValue factor;
    EpilogueValue addend = -EpilogueValue{};  ///< Adding minus zero compiles to nothing.
    EpilogueValue last_factor = 1;
    /// For the second of a gate's two values.
    EpilogueValue second_factor = factor, second_addend = -EpilogueValue{};
  };

  /// Lines that are constant steps from one start share its address.
  __device__ Line row_at(u32 start, int step = 0) const {
    Line row{step < static_cast<int>(m - start), (start + step) * ldc, alpha};
    if (kScaleA == Scale::row && !kGathers && row.inside) row.factor *= (scale_a + start)[step];
#ifdef TILESMITH_ROUTING
    if (kScaleA == Scale::row && kGathers && row.inside) {
      const u32 source = gather.source_of(start + step);
      if (source < gather.rows) row.factor *= scale_a[source];
    }
    if (kScalesD && row.inside) row.last_factor = (scale_d + start)[step];
#endif
    row.second_factor = row.factor;
    return row;
  }
  __device__ Line column_at(u32 start, int step = 0) const {
    Line column{step < static_cast<int>(n - start), i64{start} + step, 1};
    const auto read = [&](EpilogueValue& factor, EpilogueValue& addend, u32 half) {
      constexpr int kApart = kInterleaved ? 2 : 1;
      const u32 first = kApart * start + half * (kInterleaved ? 1 : n);
      if (kScaleB == Scale::row && column.inside) factor = (scale_b + first)[kApart * step];
      if (kHasBias && column.inside)
        addend = static_cast<EpilogueValue>((bias + first)[kApart * step]);
    };
    read(column.factor, column.addend, 0);
    if constexpr (kGated) read(column.second_factor, column.second_addend, 1);
    return column;
  }

  /// The element where a row and a column cross, not yet rounded. C may be D, so the compiler keeps
  /// these loads behind earlier stores: finish several elements, then store them.
  __device__ EpilogueValue value(Accumulator sum, const Line& one, const Line& other) const {
    EpilogueValue x = one.factor * other.factor * static_cast<EpilogueValue>(sum);
    if constexpr (kReadsC) {
      const bool reads = beta != 0 && one.inside && other.inside;
      const Output old = reads ? (c + one.offset_in_c)[other.offset_in_c] : Output{};
      x += beta * static_cast<EpilogueValue>(old);
    }
    return ended(activated(x + (one.addend + other.addend)), one, other);
  }

  /// The same with a gate, from the sums of the column in the first half and in the second.
  __device__ EpilogueValue value(Accumulator first, Accumulator second, const Line& one,
                                 const Line& other) const {
    const EpilogueValue x =
        one.factor * other.factor * static_cast<EpilogueValue>(first) + (one.addend + other.addend);
    const EpilogueValue y =
        one.second_factor * other.second_factor * static_cast<EpilogueValue>(second) +
        (one.second_addend + other.second_addend);
    return ended(through_gate(for_function(x, one, other), for_function(y, one, other)), one,
                 other);
  }

  /// With a gate, each element's two sums lie side by side.
  static constexpr int kSumsPerElement = kGated ? 2 : 1;

  template <int N>
  __device__ Vector<Output, N> finished(const Accumulator* sums, u32 row, u32 col) const {
    const Line line = row_at(row);
    Vector<Output, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Line column = column_at(col, i);
      values.at[i] = static_cast<Output>(kGated ? value(sums[2 * i], sums[2 * i + 1], line, column)
                                                : value(sums[i], line, column));
    }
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

  /// Takes kCount runs of sums, kRowStep rows apart, all the way to D.
  template <int kRowStep = 0, int kSums, int kCount>
  __device__ void finish_and_store(const Vector<Accumulator, kSums> (&sums)[kCount], u32 row,
                                   u32 col) const {
    constexpr int N = kSums / kSumsPerElement;
    Vector<Output, N> values[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = finished<N>(sums[i].at, row + i * kRowStep, col);

    // One test for all the runs: a branch costs more than a store.
    Output* to = d + row * ldd + col;
    const i64 step = kRowStep * ldd;
    if (contains(row + (kCount - 1) * kRowStep, col + N - 1) &&
        (reinterpret_cast<u64>(to) | step * sizeof(Output)) % alignof(Vector<Output, N>) == 0) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        *reinterpret_cast<Vector<Output, N>*>(to + i * step) = values[i];
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) store(values[i], row + i * kRowStep, col);
    }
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
    if constexpr (kScaleA == Scale::row && !kGathers) prefetch_run<kRows>(scale_a, row, m, thread);
    if constexpr (kScaleB == Scale::row) prefetch_run<kCols>(scale_b, col, n, thread);
  }

 private:
  /// Sums outside D can be anything, and a user's loop might not end on that.
  __device__ static EpilogueValue for_function(EpilogueValue x, const Line& one,
                                               const Line& other) {
    return !kHasFunction || (one.inside && other.inside) ? x : 0;
  }

  __device__ static EpilogueValue ended(EpilogueValue x, const Line& one, const Line& other) {
    x = apply_function(for_function(x, one, other));
    return kScalesD ? x * (one.last_factor * other.last_factor) : x;
  }

  template <int kCount, class T>
  __device__ static void prefetch_run(const T* values, u32 first, u32 size, int thread) {
    const u32 at = thread * (32 / sizeof(T));
    if (at < kCount && first + at < size) prefetch_to_l1(values + first + at);
  }
};

}  // namespace tilesmith
