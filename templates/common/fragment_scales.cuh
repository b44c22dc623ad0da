// Block-scaled fp8 on mma.sync: each instruction's sums are scaled on their way into the true ones.
#pragma once

#include "common/matrix.cuh"
#include "common/mma.cuh"

namespace tilesmith {

/// A lane's scales for a warp's kRows x kCols of D. They come from global memory, a group ahead.
template <int kRows, int kCols>
class FragmentScales {
 public:
  __device__ FragmentScales(const ScaleTable& a, const ScaleTable& b, u32 row, u32 col, u32 first_k)
      : a_(a), b_(b), row_(row), col_(col), group_(first_k / 128) {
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
    for (int at = 0; at < 4; ++at)
      sums[at] +=
          run[at] * (now_.a[(2 * i + at / 2) % kCountA] * now_.b[(2 * j + at % 2) % kCountB]);
  }

 private:
  static_assert(128 % kRows == 0 && 128 % kCols == 0, "a warp lies within one block of scales");
  static constexpr int kCountA = kScaleA == Scale::block128 ? 1 : kRows / 8;
  static constexpr int kCountB = kScaleB == Scale::block128 ? 1 : kCols / 4;

  template <Scale kKind>
  __device__ float scale(const ScaleTable& table, u32 line) const {
    return line < table.lines && group_ < table.groups ? *table.at<kKind>(line, group_) : 0;
  }

  __device__ void fetch() {
    const u32 down = kCountA > 1 ? threadIdx.x % 32 / 4 : 0;
    const u32 across = kCountB > 1 ? threadIdx.x % 4 * 2 : 0;
#pragma unroll
    for (int i = 0; i < kCountA; ++i) next_.a[i] = scale<kScaleA>(a_, row_ + down + 8 * i);
#pragma unroll
    for (int j = 0; j < kCountB; ++j)
      next_.b[j] = scale<kScaleB>(b_, col_ + across + j / 2 * 8 + j % 2);
  }

  ScaleTable a_, b_;
  u32 row_, col_, group_;
  struct {
    float a[kCountA], b[kCountB];
  } now_, next_;
};

}  // namespace tilesmith
