#include "cache/runtime/gemm_ex.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <cstring>

#include "cache/runtime/arguments.hpp"
#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

using jit::InputError;

bool is_transposed(int operation, const char* name) {
  if (operation == CUBLAS_OP_N) return false;
  if (operation == CUBLAS_OP_T || operation == CUBLAS_OP_C) return true;
  throw InputError(fmt::format("{} is {}; it must be CUBLAS_OP_N, _T or _C", name, operation));
}

tilesmith_dtype dtype_of(int type, const char* name) {
  if (const tilesmith_dtype dtype = dtype_with(&jit::TypeInfo::cublas_code, type)) return dtype;
  throw InputError(fmt::format(
      "{} is {}; it must be CUDA_R_16F, 16BF, 32F, 64F, 8F_E4M3, 8F_E5M2, 8I or 32I", name, type));
}

struct Arithmetic {
  tilesmith_dtype scalars;
  tilesmith_dtype of_f32 = TILESMITH_F32;  ///< How f32 inputs are multiplied.
};

// cublasGemmEx's C++ overload takes a cudaDataType here. The two enumerations share no value.
Arithmetic arithmetic_of(int compute_type) {
  switch (compute_type) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
    case CUDA_R_16F:
      return {TILESMITH_F16};
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUDA_R_32F:
      return {TILESMITH_F32};
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return {TILESMITH_F32, TILESMITH_TF32};
    case kEmulatedCompute:
      return {TILESMITH_F32, TILESMITH_F32_EMULATED};
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUDA_R_64F:
      return {TILESMITH_F64};
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
    case CUDA_R_32I:
      return {TILESMITH_I32};
    default:
      throw InputError(fmt::format(
          "compute_type is {}; it must be CUBLAS_COMPUTE_16F, 32F, 64F or 32I, or one of their "
          "_PEDANTIC or _FAST forms, or 32F_EMULATED_16BFX9",
          compute_type));
  }
}

bool suits(tilesmith_dtype scalars, tilesmith_dtype input, tilesmith_dtype output) {
  if (input == TILESMITH_I8 && output == TILESMITH_F32) return scalars == TILESMITH_F32;
  if (input == TILESMITH_I8 || input == TILESMITH_I32) return scalars == TILESMITH_I32;
  return scalars == input || (scalars == TILESMITH_F32 && input != TILESMITH_F64);
}

template <typename T>
T value_at(const void* pointer) {
  T value{};
  std::memcpy(&value, pointer, sizeof value);
  return value;
}

double scalar_at(const void* pointer, tilesmith_dtype type, const char* name) {
  if (pointer == nullptr) throw InputError(fmt::format("{} is null", name));
  if (type == TILESMITH_F16) return __half2float(value_at<__half_raw>(pointer));
  if (type == TILESMITH_F32) return value_at<float>(pointer);
  if (type == TILESMITH_I32) return value_at<std::int32_t>(pointer);
  return value_at<double>(pointer);
}

/// In tilesmith_problem 0 means packed; in BLAS it is a mistake.
int leading_dimension(int ld, int rows, const char* name) {
  const int least = rows > 1 ? rows : 1;
  if (ld >= least) return ld;
  throw InputError(fmt::format("{} is {}; it must be at least {}", name, ld, least));
}

}  // namespace

tilesmith_problem problem_of(const GemmExCall& call) {
  const tilesmith_dtype input = dtype_of(call.a_type, "a_type");
  if (call.b_type != call.a_type) throw InputError("a_type and b_type differ; they must be equal");
  const auto [scalars, of_f32] = arithmetic_of(call.compute_type);
  const tilesmith_dtype output = dtype_of(call.c_type, "c_type");
  if (!suits(scalars, input, output)) {
    throw InputError(
        "compute_type does not suit the types; use CUBLAS_COMPUTE_64F for f64, 32I for an integer "
        "C, and "
        "32F for the rest");
  }
  const bool transa = is_transposed(call.transa, "transa");
  const bool transb = is_transposed(call.transb, "transb");

  tilesmith_problem problem =
      tilesmith_problem_init(call.m, call.n, call.k, input == TILESMITH_F32 ? of_f32 : input);
  problem.out_dtype = output;
  problem.order = TILESMITH_COLUMN_MAJOR;
  problem.layout = layout_of(transa, transb);
  problem.lda = leading_dimension(call.lda, transa ? call.k : call.m, "lda");
  problem.ldb = leading_dimension(call.ldb, transb ? call.n : call.k, "ldb");
  problem.ldc = problem.ldd = leading_dimension(call.ldc, call.m, "ldc");
  problem.alpha = scalar_at(call.alpha, scalars, "alpha");
  problem.beta = scalar_at(call.beta, scalars, "beta");
  return problem;
}

}  // namespace tilesmith::cache
