// The CUDA driver, found at run time so that every binary starts on a machine without one.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <string>
#include <string_view>

// Every CUDA 12 driver has these. cuda.h's macros give a name the same version suffix in the
// member, its type and the symbol that is looked up.
#define TILESMITH_DRIVER_FUNCTIONS(X)  \
  X(cuInit)                            \
  X(cuDriverGetVersion)                \
  X(cuGetErrorName)                    \
  X(cuGetErrorString)                  \
  X(cuDeviceGet)                       \
  X(cuDeviceGetCount)                  \
  X(cuDeviceGetName)                   \
  X(cuDeviceGetAttribute)              \
  X(cuDeviceTotalMem)                  \
  X(cuDevicePrimaryCtxRetain)          \
  X(cuDevicePrimaryCtxRelease)         \
  X(cuCtxGetCurrent)                   \
  X(cuCtxSetCurrent)                   \
  X(cuCtxPushCurrent)                  \
  X(cuCtxPopCurrent)                   \
  X(cuCtxGetDevice)                    \
  X(cuCtxGetId)                        \
  X(cuCtxSynchronize)                  \
  X(cuStreamGetCtx)                    \
  X(cuStreamGetId)                     \
  X(cuStreamIsCapturing)               \
  X(cuStreamSynchronize)               \
  X(cuThreadExchangeStreamCaptureMode) \
  X(cuMemGetInfo)                      \
  X(cuMemAlloc)                        \
  X(cuMemFree)                         \
  X(cuMemcpyHtoD)                      \
  X(cuMemcpyDtoH)                      \
  X(cuMemsetD8Async)                   \
  X(cuMemAllocAsync)                   \
  X(cuMemAllocFromPoolAsync)           \
  X(cuMemFreeAsync)                    \
  X(cuMemPoolCreate)                   \
  X(cuMemPoolDestroy)                  \
  X(cuMemPoolSetAttribute)             \
  X(cuModuleLoadDataEx)                \
  X(cuModuleUnload)                    \
  X(cuModuleGetFunction)               \
  X(cuFuncGetAttribute)                \
  X(cuFuncSetAttribute)                \
  X(cuLaunchKernelEx)                  \
  X(cuTensorMapEncodeTiled)

namespace tilesmith::jit {

/// Called by the driver API's own names: `driver().cuCtxGetCurrent(&context)`.
struct Driver {
#define TILESMITH_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  TILESMITH_DRIVER_FUNCTIONS(TILESMITH_DECLARE)
#undef TILESMITH_DECLARE

  /// Null before CUDA 12.4.
  CUresult (*cuFuncGetParamInfo)(CUfunction, std::size_t index, std::size_t* offset,
                                 std::size_t* size) = nullptr;
};

/// Loads and initialises the driver on first use. Throws NoGpuError.
const Driver& driver();

/// Throws CudaError, saying that `what` failed and why, unless the result is success.
void check(CUresult result, std::string_view what);

/// The newest CUDA version that the driver runs: "13.0". Throws NoGpuError.
std::string driver_version();

}  // namespace tilesmith::jit
