// Multiplies two matrices with the kernel that tilesmith has cached, and checks a sample of the
// result on the CPU. An ordinary C++ file: the CUDA runtime is here only for the memory.
//
//   multiply [MxNxK] [f32|f64|f16|bf16]
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <tilesmith/tilesmith.hpp>
#include <vector>

namespace {

struct Shape {
  std::int64_t m = 0, n = 0, k = 0;
};

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <typename T>
auto upload(const std::vector<T>& values) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  std::unique_ptr<void, decltype(&cudaFree)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return owner;
}

/// With elements of -1, 0 and 1 every sum is exact, so the result can be compared for equality.
template <typename T>
std::vector<T> random_matrix(std::int64_t elements, std::mt19937_64& random) {
  std::vector<T> matrix(elements);
  for (T& value : matrix) value = T(static_cast<float>(random() % 3) - 1);
  return matrix;
}

template <typename T>
bool multiply(const Shape& shape, tilesmith_dtype dtype) {
  const auto [m, n, k] = shape;
  const tilesmith::Handle handle;
  const tilesmith::Problem problem(m, n, k, dtype);

  const tilesmith::Info info = handle.query(problem);
  std::cout << "match: " << info.match << (info.shipped ? " (shipped)" : "")
            << "\nstrategy: " << info.strategy << ' ' << info.config << '\n';
  if (!info.warning.empty()) std::cerr << "warning: " << info.warning << '\n';

  std::mt19937_64 random(1);
  const std::vector<T> a = random_matrix<T>(m * k, random);
  const std::vector<T> b = random_matrix<T>(k * n, random);
  std::vector<T> d(m * n, T(NAN));
  const auto device_a = upload(a), device_b = upload(b), device_d = upload(d);

  handle.gemm(problem, tilesmith::Operands(device_a.get(), device_b.get(), device_d.get()));
  check(cudaMemcpy(d.data(), device_d.get(), d.size() * sizeof(T), cudaMemcpyDeviceToHost));

  constexpr int kSamples = 1000;
  for (int sample = 0; sample < kSamples; ++sample) {
    const auto at = static_cast<std::int64_t>(random() % d.size());
    const std::int64_t row = at / n, col = at % n;
    float sum = 0;
    for (std::int64_t i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[i * n + col]);
    if (float(d[at]) != float(T(sum))) {
      std::cerr << "D[" << row << "][" << col << "] is " << float(d[at]) << ", not " << sum << '\n';
      return false;
    }
  }
  std::cout << kSamples << " sampled elements equal the CPU's\n";
  return true;
}

int usage() {
  std::cerr << "usage: multiply [MxNxK] [f32|f64|f16|bf16]\n";
  return 2;
}

}  // namespace

int main(int argc, char** argv) try {
  Shape shape;
  char first_x = 0, second_x = 0;
  std::istringstream sizes(argc > 1 ? argv[1] : "1024x1024x1024");
  sizes >> shape.m >> first_x >> shape.n >> second_x >> shape.k;
  if (argc > 3 || sizes.fail() || !sizes.eof() || first_x != 'x' || second_x != 'x' ||
      shape.m < 1 || shape.n < 1 || shape.k < 1) {
    return usage();
  }

  const std::string type = argc > 2 ? argv[2] : "f32";
  if (type == "f32") return multiply<float>(shape, TILESMITH_F32) ? 0 : 1;
  if (type == "f64") return multiply<double>(shape, TILESMITH_F64) ? 0 : 1;
  if (type == "f16") return multiply<__half>(shape, TILESMITH_F16) ? 0 : 1;
  if (type == "bf16") return multiply<__nv_bfloat16>(shape, TILESMITH_BF16) ? 0 : 1;
  return usage();
} catch (const tilesmith::Error& error) {
  std::cerr << "multiply: " << error.what() << '\n';
  return error.status() == TILESMITH_CUDA_ERROR ? 1 : error.status();
} catch (const std::exception& error) {
  std::cerr << "multiply: " << error.what() << '\n';
  return 1;
}
