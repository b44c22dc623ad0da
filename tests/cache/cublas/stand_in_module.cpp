// A library that uses one version of cuBLAS, as a Python module would.
#include <cublas_v2.h>

#include <cstdint>

#include "tests/cache/cublas/stand_in_cublas.hpp"

/// Returns how many products reached cuBLAS.
extern "C" [[gnu::visibility("default")]] int multiply_in(cudaDataType type, int m, int n, int k) {
  static auto* const handle = [] {
    cublasHandle_t made = nullptr;
    cublasCreate(&made);
    return made;
  }();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto address = [](std::uintptr_t index) { return reinterpret_cast<void*>(index << 40); };
  const float one = 1;
  const float zero = 0;
  const int before = stand_in_cublas()->products;
  cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, address(1), type, k, address(2),
               type, k, &zero, address(3), type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  return stand_in_cublas()->products - before;
}

extern "C" [[gnu::visibility("default")]] int multiply(int m, int n, int k) {
  return multiply_in(CUDA_R_16F, m, n, k);
}
