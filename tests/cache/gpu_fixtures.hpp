// Device memory, streams, and a multiplication with its answer from the CPU.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>
#include <vector>

#include "tilesmith/tilesmith.hpp"

namespace tilesmith::cache::testing {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

class Stream {
 public:
  Stream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

template <typename T>
class DeviceVector {
 public:
  /// The values start `offset` elements into their allocation.
  explicit DeviceVector(const std::vector<T>& values, std::size_t offset = 0)
      : size_(values.size()), offset_(offset) {
    check(cudaMalloc(&memory_, (offset + size_) * sizeof(T)));
    check(cudaMemcpy(data(), values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());  // The copy may still be under way, unseen by other streams.
  }
  DeviceVector(std::initializer_list<T> values) : DeviceVector(std::vector<T>(values)) {}
  DeviceVector(const DeviceVector&) = delete;
  DeviceVector& operator=(const DeviceVector&) = delete;
  ~DeviceVector() { cudaFree(memory_); }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_) + offset_; }

  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(size_);
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(values.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  std::size_t size_;
  std::size_t offset_;
  void* memory_ = nullptr;
};

/// Where a matrix's elements lie, worked out from the API's struct alone.
class Shape {
 public:
  Shape(const Problem& problem, std::int64_t rows, std::int64_t cols, bool transposed,
        std::int64_t ld, std::int64_t stride)
      : by_columns_(transposed != (problem.order == TILESMITH_COLUMN_MAJOR)),
        ld_(ld != 0 ? ld : (by_columns_ ? rows : cols)) {
    const std::int64_t one = (by_columns_ ? cols : rows) * ld_;
    stride_ = stride == TILESMITH_PACKED ? one : stride;
    size_ = std::max<std::int64_t>(one + (problem.batch - 1) * stride_, 1);
  }

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t at(std::int64_t item, std::int64_t row, std::int64_t col) const {
    return item * stride_ + (by_columns_ ? col * ld_ + row : row * ld_ + col);
  }

 private:
  bool by_columns_;
  std::int64_t ld_;
  std::int64_t stride_ = 0;
  std::int64_t size_ = 0;
};

inline double activated(int activation, double x) {
  switch (activation) {
    case TILESMITH_RELU:
      return std::max(x, 0.0);
    case TILESMITH_GELU:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case TILESMITH_GELU_TANH:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case TILESMITH_SILU:
      return x / (1 + std::exp(-x));
    default:
      return x;
  }
}

/// Random operands from -2 to 2 on the device. C is laid out like D, and D starts as its copy.
template <typename In, typename Out>
class Case {
 public:
  explicit Case(const Problem& p, int seed = 1, std::size_t offset = 0)
      : problem_(p),
        random_(seed),
        shape_a_(p, p.m, p.k, p.layout == TILESMITH_TN || p.layout == TILESMITH_TT, p.lda,
                 p.stride_a),
        shape_b_(p, p.k, p.n, p.layout == TILESMITH_NT || p.layout == TILESMITH_TT, p.ldb,
                 p.stride_b),
        shape_d_(p, p.m, p.n, false, p.ldd, p.stride_d),
        a_(random_values<In>(shape_a_.size()), offset),
        b_(random_values<In>(shape_b_.size()), offset),
        c_(random_values<Out>(shape_d_.size()), offset),
        d_(c_.download(), offset),
        bias_(random_values<Out>(std::max(p.m, p.n))),
        scale_a_(random_scales(p.m)),
        scale_b_(random_scales(p.n)) {}

  [[nodiscard]] Operands operands() const {
    Operands operands(a_.data(), b_.data(), d_.data());
    operands.c = c_.data();
    if (problem_.bias != 0) operands.bias = bias_.data();
    if (problem_.scale_a != TILESMITH_SCALE_NONE) operands.scale_a = scale_a_.data();
    if (problem_.scale_b != TILESMITH_SCALE_NONE) operands.scale_b = scale_b_.data();
    return operands;
  }

  /// Also checks that D's padding is untouched. `function` is the problem's, for the CPU.
  [[nodiscard]] ::testing::AssertionResult is_right(double tolerance = 0,
                                                    double (*function)(double) = nullptr) const {
    const std::vector<double> expected = expected_d(function), got = doubles(d_);
    for (std::size_t at = 0; at < got.size(); ++at) {
      if (std::abs(got[at] - expected[at]) <= tolerance) continue;
      return ::testing::AssertionFailure()
             << "element " << at << " is " << got[at] << ", not " << expected[at];
    }
    return ::testing::AssertionSuccess();
  }

 private:
  template <typename T>
  std::vector<T> random_values(std::int64_t size) {
    std::vector<T> values(size);
    for (T& value : values) value = T(static_cast<float>(random_() % 5) - 2);
    return values;
  }

  /// Powers of two, which keep the answers exact.
  std::vector<float> random_scales(std::int64_t size) {
    std::vector<float> scales(size + 1);
    for (float& scale : scales) scale = std::array{0.25F, 0.5F, 2.F}[random_() % 3];
    return scales;
  }

  static double scale_at(const std::vector<double>& scales, int kind, std::int64_t index) {
    return kind == TILESMITH_SCALE_NONE ? 1 : scales[kind == TILESMITH_SCALE_ROW ? index : 0];
  }

  template <typename T>
  static std::vector<double> doubles(const DeviceVector<T>& vector) {
    std::vector<double> values;
    for (const T value : vector.download()) values.push_back(static_cast<float>(value));
    return values;
  }

  [[nodiscard]] std::vector<double> expected_d(double (*function)(double)) const {
    const Problem& p = problem_;
    const std::vector<double> a = doubles(a_), b = doubles(b_), bias = doubles(bias_);
    const std::vector<double> scale_a = doubles(scale_a_), scale_b = doubles(scale_b_);
    std::vector<double> d = doubles(c_);
    for (std::int64_t at = 0; at < p.batch * p.m * p.n; ++at) {
      const std::int64_t item = at / p.n / p.m, row = at / p.n % p.m, col = at % p.n;
      double sum = 0;
      for (std::int64_t i = 0; i < p.k; ++i) {
        sum += a[shape_a_.at(item, row, i)] * b[shape_b_.at(item, i, col)];
      }
      double& value = d[shape_d_.at(item, row, col)];
      sum *= p.alpha * scale_at(scale_a, p.scale_a, row) * scale_at(scale_b, p.scale_b, col);
      if (p.bias != 0) sum += bias[p.order == TILESMITH_COLUMN_MAJOR ? row : col];
      value = activated(p.activation, sum + p.beta * value);
      if (function != nullptr) value = function(value);
    }
    return d;
  }

  Problem problem_;
  std::mt19937 random_;
  Shape shape_a_, shape_b_, shape_d_;
  DeviceVector<In> a_, b_;
  DeviceVector<Out> c_, d_, bias_;
  DeviceVector<float> scale_a_, scale_b_;
};

using FloatCase = Case<float, float>;

}  // namespace tilesmith::cache::testing
