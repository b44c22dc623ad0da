// Instantiates a __global__ template with types that are named only at the call. An ordinary C++
// file: no nvcc, and no list of instantiations. The CUDA runtime is here only for the memory.
#include <cuda_runtime_api.h>

#include <iostream>
#include <memory>
#include <tilesmith/instantiate.hpp>
#include <vector>

namespace {

// Written once, for the host and the device.
TILESMITH_SHARE(
    kTypes,

    template <typename T> struct Inner {
      T value;
      static Inner from(int number) { return {static_cast<T>(number)}; }
      Inner operator+(Inner other) const { return {value + other.value}; }
      bool operator==(Inner other) const { return value == other.value; }
    };

    template <typename T> struct Outer {
      T first, second;
      static Outer from(int number) { return {T::from(number), T::from(-number)}; }
      Outer operator+(Outer other) const { return {first + other.first, second + other.second}; }
      bool operator==(Outer other) const { return first == other.first && second == other.second; }
    };);

constexpr const char* kSource = R"(
#include "types.h"

template <typename T, int kPerThread>
__global__ void shift(T* values, T offset, int count) {
  for (int i = 0; i < kPerThread; ++i) {
    const int at = (blockIdx.x * kPerThread + i) * blockDim.x + threadIdx.x;
    if (at < count) values[at] = values[at] + offset;
  }
})";

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <typename T, int kPerThread>
void shift_and_check(const tilesmith::Program& program) {
  using PerThread = tilesmith::Value<kPerThread>;
  const tilesmith::Instance shift = program.instantiate<T, PerThread>("shift");

  constexpr int kCount = 100'000, kThreads = 256, kOffset = 7;
  std::vector<T> values(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = T::from(i);
  void* memory = nullptr;
  check(cudaMalloc(&memory, kCount * sizeof(T)));
  const std::unique_ptr<void, decltype(&cudaFree)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), kCount * sizeof(T), cudaMemcpyHostToDevice));

  constexpr unsigned kBlocks = (kCount - 1) / (kThreads * kPerThread) + 1;
  shift.launch({kBlocks, kThreads}, static_cast<T*>(memory), T::from(kOffset), kCount);

  check(cudaMemcpy(values.data(), memory, kCount * sizeof(T), cudaMemcpyDeviceToHost));
  const std::string name = tilesmith::name_expression<T, PerThread>("shift");
  for (int i = 0; i < kCount; ++i) {
    if (!(values[i] == T::from(i + kOffset))) throw std::runtime_error(name + " is wrong");
  }
  std::cout << name << ": " << kCount << " elements are right\n";
}

}  // namespace

int main() try {
  const tilesmith::Program program(kSource, {{"types.h", kTypes}});
  shift_and_check<Inner<int>, 1>(program);
  shift_and_check<Outer<Inner<float>>, 4>(program);
  shift_and_check<Outer<Outer<Inner<double>>>, 2>(program);
  return 0;
} catch (const tilesmith::Error& error) {
  std::cerr << "instantiate: " << error.what() << '\n';
  return error.status() == TILESMITH_CUDA_ERROR ? 1 : error.status();
} catch (const std::exception& error) {
  std::cerr << "instantiate: " << error.what() << '\n';
  return 1;
}
