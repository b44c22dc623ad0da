// Adds two matrices and transposes the sum, each launched by its name. After
//
//   tilesmith tune --space add
//
// the addition is an exact match. The CUDA runtime is here only for the memory.
#include <cuda_runtime_api.h>

#include <iostream>
#include <memory>
#include <numeric>
#include <tilesmith/tilesmith.hpp>
#include <vector>

namespace {

constexpr std::int64_t kRows = 1024, kCols = 1024;
constexpr std::size_t kBytes = kRows * kCols * sizeof(float);

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

std::unique_ptr<void, decltype(&cudaFree)> device_matrix() {
  void* memory = nullptr;
  check(cudaMalloc(&memory, kBytes));
  return {memory, cudaFree};
}

}  // namespace

int main() try {
  const tilesmith::Handle handle;
  const tilesmith::Plan add = handle.plan({"add", {kRows, kCols}}, 3);
  std::cout << "add: " << add.info().match << " match, " << add.info().config << '\n';

  const auto a = device_matrix(), b = device_matrix(), sum = device_matrix();
  const auto turned = device_matrix();
  std::vector<float> values(kRows * kCols, 0.5F);
  check(cudaMemcpy(b.get(), values.data(), kBytes, cudaMemcpyHostToDevice));
  std::iota(values.begin(), values.end(), 0.0F);
  check(cudaMemcpy(a.get(), values.data(), kBytes, cudaMemcpyHostToDevice));

  add.run({a.get(), b.get(), sum.get()});
  handle.run({"transpose", {kRows, kCols}}, {sum.get(), turned.get()});  // Without a plan.

  check(cudaMemcpy(values.data(), turned.get(), kBytes, cudaMemcpyDeviceToHost));
  for (std::int64_t row = 0; row < kRows; ++row) {
    for (std::int64_t col = 0; col < kCols; ++col) {
      if (values[col * kRows + row] != static_cast<float>(row * kCols + col) + 0.5F) {
        throw std::runtime_error("the result is wrong");
      }
    }
  }
  std::cout << kRows * kCols << " elements are right\n";
  return 0;
} catch (const tilesmith::Error& error) {
  std::cerr << "operations: " << error.what() << '\n';
  return error.status() == TILESMITH_CUDA_ERROR ? 1 : error.status();
} catch (const std::exception& error) {
  std::cerr << "operations: " << error.what() << '\n';
  return 1;
}
