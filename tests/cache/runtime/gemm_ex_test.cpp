#include "cache/runtime/gemm_ex.hpp"

#include <cublas_v2.h>
#include <gtest/gtest.h>

#include "cache/runtime/arguments.hpp"
#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

constexpr float kOne = 1, kHalf = 0.5;

GemmExCall call_of(int type, int compute_type, const void* alpha = &kOne,
                   const void* beta = &kHalf) {
  return {CUBLAS_OP_N, CUBLAS_OP_N, 2, 3, 4, alpha, type, 2, type, 4, beta, type, 2, compute_type};
}

/// The row-major problem, or the error.
std::string described(const GemmExCall& call) {
  try {
    return jit::describe(row_major_problem(problem_of(call)));
  } catch (const jit::InputError& error) {
    return error.what();
  }
}

TEST(GemmEx, IsColumnMajorAndInPlace) {
  GemmExCall call = call_of(CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  EXPECT_EQ(described(call), "3x2x4 bf16 nn beta=0.5");
  call.transa = CUBLAS_OP_T;
  call.lda = 8;
  call.c_type = CUDA_R_32F;
  call.ldc = 5;
  EXPECT_EQ(described(call), "3x2x4 bf16->f32 nt beta=0.5 ldb=8 ldc=5 ldd=5");
  call.transb = CUBLAS_OP_C;
  EXPECT_EQ(described(call), "3x2x4 bf16->f32 tt beta=0.5 lda=4 ldb=8 ldc=5 ldd=5");
}

TEST(GemmEx, ScalarsHaveTheComputeType) {
  const __half half = __float2half(-1.5F);
  const double wide = 0.1;
  const int whole = -7;
  EXPECT_EQ(described(call_of(CUDA_R_16F, CUBLAS_COMPUTE_16F, &half, &half)),
            "3x2x4 f16 nn alpha=-1.5 beta=-1.5");
  EXPECT_EQ(described(call_of(CUDA_R_64F, CUDA_R_64F, &wide, &wide)),
            "3x2x4 f64 nn alpha=0.1 beta=0.1");
  GemmExCall bytes = call_of(CUDA_R_8I, CUBLAS_COMPUTE_32I, &whole, &whole);
  bytes.c_type = CUDA_R_32I;
  EXPECT_EQ(described(bytes), "3x2x4 i8 nn alpha=-7 beta=-7");
}

TEST(GemmEx, I8GivesF32WithScalarsInF32) {
  GemmExCall call = call_of(CUDA_R_8I, CUBLAS_COMPUTE_32F);
  call.c_type = CUDA_R_32F;
  EXPECT_EQ(described(call), "3x2x4 i8->f32 nn beta=0.5");
  call.compute_type = CUBLAS_COMPUTE_32I;
  EXPECT_TRUE(described(call).starts_with("compute_type does not suit"));
}

TEST(GemmEx, F32BecomesTf32OnlyOnRequest) {
  EXPECT_EQ(described(call_of(CUDA_R_32F, CUBLAS_COMPUTE_32F)), "3x2x4 f32 nn beta=0.5");
  EXPECT_EQ(described(call_of(CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32)), "3x2x4 tf32 nn beta=0.5");
  EXPECT_EQ(described(call_of(CUDA_R_16F, CUBLAS_COMPUTE_32F_FAST_TF32)), "3x2x4 f16 nn beta=0.5");
}

TEST(GemmEx, F32IsEmulatedOnRequest) {
#if CUBLAS_VERSION >= 120900
  static_assert(kEmulatedCompute == CUBLAS_COMPUTE_32F_EMULATED_16BFX9 &&
                kEmulatedMath == CUBLAS_FP32_EMULATED_BF16X9_MATH);
#endif
  EXPECT_EQ(described(call_of(CUDA_R_32F, kEmulatedCompute)), "3x2x4 f32_emulated nn beta=0.5");
  EXPECT_EQ(described(call_of(CUDA_R_16F, kEmulatedCompute)), "3x2x4 f16 nn beta=0.5");
}

TEST(GemmEx, WrongArgumentsAreNamed) {
  const std::vector<std::tuple<int GemmExCall::*, int, std::string>> mistakes{
      {&GemmExCall::transb, 'N', "transb is 78"},
      {&GemmExCall::a_type, CUDA_C_32F, "a_type is 4"},
      {&GemmExCall::b_type, CUDA_R_16F, "a_type and b_type differ"},
      {&GemmExCall::c_type, CUDA_R_32I, "f32 inputs cannot give i32"},
      {&GemmExCall::k, -1, "k is -1"},
      {&GemmExCall::lda, 0, "lda is 0"},
      {&GemmExCall::ldb, 3, "ldb is 3; it must be at least 4"},
      {&GemmExCall::compute_type, 999, "compute_type is 999"},
      {&GemmExCall::compute_type, CUBLAS_COMPUTE_64F, "compute_type does not suit"},
  };
  for (const auto& [field, value, start] : mistakes) {
    GemmExCall call = call_of(CUDA_R_32F, CUBLAS_COMPUTE_32F);
    call.*field = value;
    EXPECT_EQ(described(call).substr(0, start.size()), start);
  }
  EXPECT_EQ(described(call_of(CUDA_R_32F, CUBLAS_COMPUTE_32F, nullptr)), "alpha is null");
}

TEST(GemmEx, TheTableOfTypesHasCudasOwnConstants) {
  using enum jit::DType;
  for (const auto& [dtype, code] : {std::pair{f16, CUDA_R_16F},
                                    {bf16, CUDA_R_16BF},
                                    {f32, CUDA_R_32F},
                                    {tf32, CUDA_R_32F},
                                    {f64, CUDA_R_64F},
                                    {e4m3, CUDA_R_8F_E4M3},
                                    {e5m2, CUDA_R_8F_E5M2},
                                    {i8, CUDA_R_8I},
                                    {i32, CUDA_R_32I}}) {
    EXPECT_EQ(info_of(dtype).cublas_code, code) << name_of(dtype);
  }
}

}  // namespace
}  // namespace tilesmith::cache
