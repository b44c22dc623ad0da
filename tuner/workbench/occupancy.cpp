#include "tuner/workbench/occupancy.hpp"

#include <cuda_occupancy.h>

#include <utility>

namespace tilesmith::tuner {
namespace {

constexpr int kWarpThreads = 32;
constexpr std::size_t kSharedBytesWithoutOptIn = 48 << 10;

cudaOccDeviceProp properties_of(const jit::Device& device) {
  cudaOccDeviceProp properties;
  properties.computeMajor = device.arch / 10;
  properties.computeMinor = device.arch % 10;
  properties.maxThreadsPerBlock = device.max_threads_per_block;
  properties.maxThreadsPerMultiprocessor = device.max_threads_per_sm;
  properties.regsPerBlock = properties.regsPerMultiprocessor = device.registers_per_sm;
  properties.warpSize = kWarpThreads;
  properties.sharedMemPerBlock = kSharedBytesWithoutOptIn;
  properties.sharedMemPerBlockOptin = device.shared_memory_per_block;
  properties.sharedMemPerMultiprocessor = device.shared_memory_per_sm;
  properties.reservedSharedMemPerBlock = device.arch >= 80 ? 1024 : 0;
  properties.numSms = device.sm_count;
  return properties;
}

}  // namespace

Occupancy estimate_occupancy(const Footprint& block, const jit::Device& device) {
  const cudaOccDeviceProp properties = properties_of(device);
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = device.max_threads_per_block;
  kernel.numRegs = static_cast<int>(block.registers);
  kernel.sharedSizeBytes = block.static_shared_bytes;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = block.dynamic_shared_bytes;
  const cudaOccDeviceState state;
  const int threads = static_cast<int>(block.threads);
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state, threads,
                                              block.dynamic_shared_bytes) != CUDA_OCC_SUCCESS) {
    return {};
  }

  const int blocks = result.activeBlocksPerMultiprocessor;
  const int warps = blocks * ((threads + kWarpThreads - 1) / kWarpThreads);
  Occupancy occupancy{blocks, static_cast<double>(warps * kWarpThreads) / device.max_threads_per_sm,
                      ""};
  for (const auto& [factor, name] :
       {std::pair{OCC_LIMIT_REGISTERS, "registers"},
        std::pair{OCC_LIMIT_SHARED_MEMORY, "shared memory"}, std::pair{OCC_LIMIT_WARPS, "threads"},
        std::pair{OCC_LIMIT_BLOCKS, "blocks"}}) {
    if ((result.limitingFactors & factor) != 0)
      occupancy.limit.append(occupancy.limit.empty() ? "" : ", ").append(name);
  }
  return occupancy;
}

}  // namespace tilesmith::tuner
