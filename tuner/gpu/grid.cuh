// What the tuner's kernels share: how they are launched, for elements of any size.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tuner/gpu/matrix.hpp"
#include "tuner/gpu/runtime.hpp"

namespace tilesmith::tuner {

inline constexpr int kBlockThreads = 256;

template <typename... Parameters, typename... Arguments>
void launch_blocks(void (*kernel)(Parameters...), std::int64_t blocks, cudaStream_t stream,
                   Arguments... arguments) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(kBlockThreads);
  config.stream = stream;
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "running a kernel");
}

/// For kernels that loop `for (i = first_item(); i < items; i += item_step())`.
inline std::int64_t blocks_for(std::int64_t items) {
  return std::min<std::int64_t>(ceil_div(items, kBlockThreads), 1024);
}
__device__ inline std::int64_t first_item() {
  return std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}
__device__ inline std::int64_t item_step() { return std::int64_t{gridDim.x} * kBlockThreads; }

/// Calls `body` with a value of the unsigned type of that size.
template <typename Body>
void with_bits_type(int element_bytes, Body body) {
  if (element_bytes == 1) body(std::uint8_t{});
  if (element_bytes == 2) body(std::uint16_t{});
  if (element_bytes == 4) body(std::uint32_t{});
  if (element_bytes == 8) body(std::uint64_t{});
}

}  // namespace tilesmith::tuner
