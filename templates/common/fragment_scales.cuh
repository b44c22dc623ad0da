// Block-scaled fp8 on mma.sync: each instruction's sums are scaled on their way into the true ones.
#pragma once

#include "common/matrix.cuh"
#include "common/mma.cuh"
#include "common/routing.cuh"

namespace tilesmith {

/// A lane's scales for a warp's kRows x kCols of D. They come from global memory, a group ahead.
template <int kRows, int kCols>
class FragmentScales {
 public:
  __device__ FragmentScales(const ScaleTable& a, const ScaleTable& b, u32 row, u32 col, u32 first_k)
      : FragmentScales(a, b, row, col, first_k, 0, [](u32 same) { return same; }) {}

  /// `source_of` gives the row of A for a row of D. A stacked gate's columns go as in
  /// `StackedTile`.
  template <class Sources>
  __device__ FragmentScales(const ScaleTable& a, const ScaleTable& b, u32 row, u32 col, u32 first_k,
                            u32 expert, Sources source_of)
      : a_(a), b_(b), col_(col), group_(first_k / 128) {
    const u32 lines = kScaleB == Scale::block128 ? (b.lines + 127) / 128 : b.lines;
    b_.data = static_cast<const float*>(b.data) + u64{expert} * lines * b.groups;
    row += kCountA > 1 ? threadIdx.x % 32 / 4 : 0;
#pragma unroll
    for (int i = 0; i < kCountA; ++i) rows_[i] = kGathers ? source_of(row + 8 * i) : row + 8 * i;
    fetch();
  }

  /// Before each 128 of k.
  __device__ void advance() {
    now_ = next_;
    ++group_;
    fetch();
  }

  /// `mma` for the fragment at row 16 `i` and column 8 `j`.
  __device__ void add(float (&sums)[4], int i, int j, const u32 (&a)[4], const u32 (&b)[2]) const {
    float run[4] = {-0.f, -0.f, -0.f, -0.f};  // Adding to minus zero compiles to nothing.
    mma(run, a, b);
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      const int across = kEachColumn ? 2 * j + at % 2 : j % kCountB;
      sums[at] += run[at] * (now_.a[(2 * i + at / 2) % kCountA] * now_.b[across]);
    }
  }

 private:
  static_assert(128 % kRows == 0 && 128 % kCols == 0, "a warp lies within one block of scales");
  // An expert's rows start anywhere in a block.
  static constexpr int kCountA = kScaleA == Scale::block128 && !kGroupedM ? 1 : kRows / 8;
  static constexpr bool kEachColumn = kScaleB != Scale::block128;
  static constexpr int kCountB = kEachColumn ? kCols / 4 : kStacked ? 2 : 1;

  template <Scale kKind>
  __device__ float scale(const ScaleTable& table, u32 line) const {
    return line < table.lines && group_ < table.groups ? *table.at<kKind>(line, group_) : 0;
  }

  /// The column of op(B) at which the `j`th fragment starts.
  __device__ u32 first_column(int j) const {
    return kStacked ? col_ / 2 + j / 2 * 8 + j % 2 * (b_.lines / 2) : col_ + 8 * j;
  }

  __device__ void fetch() {
#pragma unroll
    for (int i = 0; i < kCountA; ++i) next_.a[i] = scale<kScaleA>(a_, rows_[i]);
#pragma unroll
    for (int j = 0; j < kCountB; ++j) {
      next_.b[j] = scale<kScaleB>(
          b_, kEachColumn ? first_column(j / 2) + threadIdx.x % 4 * 2 + j % 2 : first_column(j));
    }
  }

  ScaleTable a_, b_;
  u32 rows_[kCountA], col_, group_;
  struct {
    float a[kCountA], b[kCountB];
  } now_, next_;
};

}  // namespace tilesmith
