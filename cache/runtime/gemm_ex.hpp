// From cublasGemmEx's arguments to the API's structs.
#pragma once

#include "tilesmith/tilesmith.h"

namespace tilesmith::cache {

/// CUBLAS_COMPUTE_32F_EMULATED_16BFX9 and CUBLAS_FP32_EMULATED_BF16X9_MATH, which the headers of
/// CUDA before 12.9 lack.
inline constexpr int kEmulatedCompute = 78, kEmulatedMath = 4;

/// The arguments that describe the problem, with the values of cuBLAS's enumerations.
struct GemmExCall {
  int transa = 0, transb = 0;
  int m = 0, n = 0, k = 0;
  const void* alpha = nullptr;
  int a_type = 0, lda = 0;
  int b_type = 0, ldb = 0;
  const void* beta = nullptr;
  int c_type = 0, ldc = 0;
  int compute_type = 0;
};

/// Column-major, with D laid out as C. Throws InputError.
tilesmith_problem problem_of(const GemmExCall& call);

}  // namespace tilesmith::cache
