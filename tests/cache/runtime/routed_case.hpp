// A multiplication with experts, gathered rows or a gate, and its answer from a loop on the CPU.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <limits>

#include "jit/problem/packing.hpp"
#include "tests/cache/gpu_fixtures.hpp"

namespace tilesmith::cache::testing {

/// Values on the host, and on the device between two bands of `band`.
template <typename T>
class Banded {
 public:
  static constexpr std::size_t kBand = 8192;

  Banded(std::vector<T> given, T band)
      : values(std::move(given)), device_(std::vector<T>(values.size() + 2 * kBand, band)) {
    upload();
  }

  void upload() const {
    check(cudaMemcpy(data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());
  }
  [[nodiscard]] T* data() const { return device_.data() + kBand; }
  [[nodiscard]] std::vector<T> download_with_bands() const { return device_.download(); }
  [[nodiscard]] double operator[](std::int64_t at) const {
    return static_cast<float>(values.at(at));
  }

  std::vector<T> values;

 private:
  DeviceVector<T> device_;
};

/// Packed rows and a bf16 D, which is also C. B is of A's type or i4. The inputs are small whole
/// numbers between bands of NaN, and the scales powers of two, so that the sums are exact.
template <typename In = __nv_bfloat16>
class RoutedCase {
 public:
  using Out = __nv_bfloat16;
  using Indices = std::vector<std::int32_t>;

  explicit RoutedCase(const Problem& p)
      : p_(p),
        rows_of_a_(p.a_rows > 0 ? p.a_rows : p.m),
        weights_(p.grouped_k != 0 ? 1 : std::max(p.experts, 1)),
        columns_(p.gate != TILESMITH_GATE_NONE ? p.n / 2 : p.n),
        a_(numbers<In>(rows_of_a_ * p.k)),
        b_(numbers<In>(weights_ * p.n * p.k)),
        d_(numbers<Out>((p.grouped_k != 0 ? p.experts : 1) * p.m * columns_, kBandOfD)),
        bias_(numbers<Out>(weights_ * p.n)),
        codes_(bytes(weights_ * p.n * p.k / 2, 256)),
        zeros_(bytes(weights_ * p.n * groups(), 17)),
        group_scales_(factors<Out>(weights_ * p.n * groups())),
        scale_a_(factors<float>(rows_of_a_ * groups())),
        scale_b_(factors<float>(weights_ * p.n * groups())),
        scale_d_(factors<float>(p.m)),
        offsets_(Indices(p.experts), 0),
        indices_(Indices(p.m), 0) {
    // Most pick a row, and the rest lie just outside A, or as far as can be.
    const auto rows = static_cast<std::int32_t>(rows_of_a_);
    const Indices outside{-1, rows, INT32_MAX, INT32_MIN};
    for (std::int32_t& index : indices_.values)
      index = random_() % 8 == 0 ? outside[random_() % 4] : static_cast<int>(random_() % rows);
    indices_.upload();
  }

  [[nodiscard]] Operands operands() const {
    Operands operands(a_.data(), b_.data(), d_.data());
    operands.c = d_.data();
    if (p_.bias != 0) operands.bias = bias_.data();
    if (p_.scale_a != TILESMITH_SCALE_NONE) operands.scale_a = scale_a_.data();
    if (p_.scale_b != TILESMITH_SCALE_NONE) operands.scale_b = scale_b_.data();
    if (p_.b_dtype == TILESMITH_I4) {
      operands.b = codes_.data();
      operands.scale_b = reinterpret_cast<const float*>(group_scales_.data());
      operands.zero_b = zeros_.data();
    }
    if (p_.experts > 0) operands.offsets = offsets_.data();
    if (p_.a_rows > 0) operands.a_indices = indices_.data();
    if (p_.scale_d != 0) operands.scale_d = scale_d_.data();
    return operands;
  }

  /// Also gives D its first values again.
  void route(const Indices& offsets) {
    offsets_.values = offsets;
    offsets_.upload();
    d_.upload();
  }

  /// For the layout tn: NaNs in A and B from this depth on.
  void spoil_from(std::int64_t depth) {
    std::fill(a_.values.begin() + depth * p_.m, a_.values.end(), In(kNan));
    std::fill(b_.values.begin() + depth * p_.n, b_.values.end(), In(kNan));
    a_.upload();
    b_.upload();
  }

  /// What is not to be written, the bands too, must be as it was. `function` is the problem's gate.
  [[nodiscard]] ::testing::AssertionResult is_right(double (*function)(double,
                                                                       double) = nullptr) const {
    const std::vector<double> expected = expected_d(function);
    const std::vector<Out> got = d_.download_with_bands();
    for (std::int64_t i = 0; i < std::ssize(got); ++i) {
      const std::int64_t at = i - static_cast<std::int64_t>(Banded<Out>::kBand);
      const double want = at < 0 || at >= std::ssize(expected) ? kBandOfD : expected[at];
      const double value = static_cast<float>(got[i]);
      if (std::abs(value - want) <= std::abs(want) / 128 + 1e-3) continue;
      return ::testing::AssertionFailure()
             << "element " << at << " (row " << at / columns_ << ", column " << at % columns_
             << ") is " << value << ", not " << want << ", with the offsets "
             << ::testing::PrintToString(offsets_.values);
    }
    return ::testing::AssertionSuccess();
  }

 private:
  static constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  static constexpr float kBandOfD = 12288;

  template <typename T>
  Banded<T> numbers(std::int64_t size, float band = kNan) {
    std::vector<T> values(size);
    for (T& value : values) value = T(static_cast<float>(random_() % 5) - 2);
    return {values, T(band)};
  }
  template <typename T>
  Banded<T> factors(std::int64_t size) {
    std::vector<T> values(size);
    for (T& value : values) value = T(std::array{0.25F, -0.5F, 2.F}[random_() % 3]);
    return {values, T(kNan)};
  }
  Banded<std::uint8_t> bytes(std::int64_t size, int count) {
    std::vector<std::uint8_t> values(size);
    for (std::uint8_t& value : values) value = random_() % count;
    return {values, 0};
  }

  /// Scales along k are for 128 of it.
  [[nodiscard]] std::int64_t groups() const { return std::max<std::int64_t>(p_.k / 128, 1); }

  [[nodiscard]] double a_at(std::int64_t row, std::int64_t depth) const {
    if (p_.a_rows > 0) row = indices_.values[row];
    if (row < 0 || row >= rows_of_a_) return 0;
    const double value = a_[p_.layout == TILESMITH_TN ? depth * p_.m + row : row * p_.k + depth];
    if (p_.scale_a == TILESMITH_SCALE_ROW) return value * scale_a_[row];
    if (p_.scale_a == TILESMITH_SCALE_GROUP128)
      return value * scale_a_[depth / 128 * rows_of_a_ + row];
    return value;
  }

  [[nodiscard]] double b_at(std::int64_t expert, std::int64_t col, std::int64_t depth) const {
    const std::int64_t line = expert * p_.n + col;
    if (p_.b_dtype == TILESMITH_I4) {
      const unsigned code =
          jit::code_at(codes_.values.data(), jit::code_index(line, depth, p_.k, 4), 4);
      const std::int64_t group = jit::group_index(line, depth / 128, groups());
      return (code - zeros_[group]) * group_scales_[group];
    }
    const double value =
        b_[p_.layout == TILESMITH_NT ? line * p_.k + depth : (expert * p_.k + depth) * p_.n + col];
    if (p_.scale_b == TILESMITH_SCALE_TENSOR) return value * scale_b_[expert];
    if (p_.scale_b == TILESMITH_SCALE_ROW) return value * scale_b_[line];
    if (p_.scale_b != TILESMITH_SCALE_BLOCK128) return value;
    return value * scale_b_[(expert * ((p_.n + 127) / 128) + col / 128) * groups() + depth / 128];
  }

  [[nodiscard]] double product(std::int64_t expert, std::int64_t row, std::int64_t col,
                               std::int64_t first, std::int64_t end) const {
    double sum = 0;
    for (std::int64_t depth = first; depth < end; ++depth)
      sum += a_at(row, depth) * b_at(expert, col, depth);
    return p_.alpha * sum + (p_.bias != 0 ? bias_[expert * p_.n + col] : 0);
  }

  [[nodiscard]] double element(std::int64_t expert, std::int64_t row, std::int64_t col,
                               double (*function)(double, double)) const {
    if (p_.gate == TILESMITH_GATE_NONE) return product(expert, row, col, 0, p_.k);
    const bool pairs = p_.interleaved != 0;
    const double x = product(expert, row, pairs ? 2 * col : col, 0, p_.k);
    const double y = product(expert, row, pairs ? 2 * col + 1 : columns_ + col, 0, p_.k);
    if (function != nullptr) return function(x, y);
    return y * activated(p_.gate == TILESMITH_GATE_SILU   ? TILESMITH_SILU
                         : p_.gate == TILESMITH_GATE_GELU ? TILESMITH_GELU
                                                          : TILESMITH_GELU_TANH,
                         x);
  }

  [[nodiscard]] std::vector<double> expected_d(double (*function)(double, double)) const {
    std::vector<double> d(d_.values.size());
    for (std::int64_t at = 0; at < std::ssize(d); ++at) d[at] = d_[at];
    const bool divides_k = p_.grouped_k != 0;
    const Indices offsets = p_.experts > 0 ? offsets_.values : Indices{INT32_MAX};
    std::int64_t end = 0;
    for (std::int64_t expert = 0; expert < std::ssize(offsets); ++expert) {
      const std::int64_t first = end;
      end = std::clamp<std::int64_t>(offsets[expert], first, divides_k ? p_.k : p_.m);
      for (std::int64_t row = divides_k ? 0 : first; row < (divides_k ? p_.m : end); ++row) {
        for (std::int64_t col = 0; col < columns_; ++col) {
          double& value = d[((divides_k ? expert * p_.m : 0) + row) * columns_ + col];
          value = p_.beta * value + (divides_k ? product(0, row, col, first, end)
                                               : element(expert, row, col, function));
          if (p_.scale_d != 0) value *= scale_d_[row];
        }
      }
    }
    return d;
  }

  Problem p_;
  std::int64_t rows_of_a_, weights_, columns_;
  std::mt19937 random_{1};
  Banded<In> a_, b_;
  Banded<Out> d_, bias_;
  Banded<std::uint8_t> codes_, zeros_;
  Banded<Out> group_scales_;
  Banded<float> scale_a_, scale_b_, scale_d_;
  Banded<std::int32_t> offsets_, indices_;
};

}  // namespace tilesmith::cache::testing
