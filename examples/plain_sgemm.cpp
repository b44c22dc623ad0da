// An ordinary cublasSgemm program that knows nothing of tilesmith. It prints its time, and its
// error against cublasDgemm. Compare
//
//   plain_sgemm
//   tilesmith run --f32 emulated --fixed -- plain_sgemm
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

constexpr int kSide = 4096;
constexpr std::size_t kElements = std::size_t{kSide} * kSide;
constexpr int kRepeats = 100;

void check(int status, const char* what) {
  if (status == 0) return;
  std::fprintf(stderr, "plain_sgemm: %s failed with status %d\n", what, status);
  std::exit(1);
}

template <typename T>
T* on_gpu(const std::vector<float>& values) {
  const std::vector<T> converted(values.begin(), values.end());
  void* memory = nullptr;
  check(cudaMalloc(&memory, kElements * sizeof(T)), "cudaMalloc");
  check(cudaMemcpy(memory, converted.data(), kElements * sizeof(T), cudaMemcpyDefault), "a copy");
  return static_cast<T*>(memory);
}

template <typename T>
std::vector<T> on_host(const T* memory) {
  std::vector<T> values(kElements);
  check(cudaMemcpy(values.data(), memory, kElements * sizeof(T), cudaMemcpyDefault), "a copy");
  return values;
}

/// Of A, B and D, all square.
template <typename T>
struct Product {
  Product(const std::vector<float>& left, const std::vector<float>& right)
      : a(on_gpu<T>(left)), b(on_gpu<T>(right)), d(on_gpu<T>(left)) {}

  template <typename Gemm>
  void run(cublasHandle_t handle, Gemm gemm, int times) const {
    const T one = 1;
    const T zero = 0;
    for (int i = 0; i < times; ++i) {
      check(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, a, kSide, b, kSide,
                 &zero, d, kSide),
            "cuBLAS");
    }
    check(cudaDeviceSynchronize(), "the product");
  }

  T *a, *b, *d;
};

}  // namespace

int main() {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "cublasCreate");
  std::minstd_rand random(1);
  std::normal_distribution<float> normal;
  std::vector<float> a(kElements);
  std::vector<float> b(kElements);
  for (float& x : a) x = normal(random);
  for (float& x : b) x = normal(random);

  const Product<float> in_f32(a, b);
  in_f32.run(handle, cublasSgemm, 10);
  const auto start = std::chrono::steady_clock::now();
  in_f32.run(handle, cublasSgemm, kRepeats);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  const double time_us = time.count() / kRepeats;

  const Product<double> in_f64(a, b);
  in_f64.run(handle, cublasDgemm, 1);
  const std::vector<float> got = on_host(in_f32.d);
  const std::vector<double> exact = on_host(in_f64.d);
  double error_squares = 0;
  double squares = 0;
  for (std::size_t i = 0; i < kElements; ++i) {
    error_squares += (got[i] - exact[i]) * (got[i] - exact[i]);
    squares += exact[i] * exact[i];
  }
  const double error = std::sqrt(error_squares / squares);
  std::printf("%.0f us for each product, %.1f TFLOP/s; relative error against f64 %.2e\n", time_us,
              2.0 * kElements * kSide / time_us / 1e6, error);
  cublasDestroy(handle);
  return error < 1e-5 ? 0 : 1;
}
