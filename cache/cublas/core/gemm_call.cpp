#include "cache/cublas/core/gemm_call.hpp"

#include <cublas_v2.h>

#include <array>
#include <mutex>

#include "cache/runtime/gemm_ex.hpp"

namespace tilesmith::cublas {
namespace {

/// Handles that share a slot displace each other, and that only costs them the loan.
struct Loan {
  std::mutex mutex;
  void* handle = nullptr;
  void* workspace = nullptr;
  std::size_t bytes = 0;
};

Loan& loan_slot(void* handle) {
  constexpr int kSlotBits = 10;
  static std::array<Loan, 1 << kSlotBits> slots;
  return slots[reinterpret_cast<std::uintptr_t>(handle) * 0x9E3779B97F4A7C15 >> (64 - kSlotBits)];
}

/// cuBLAS refuses many other calls in i8, and which ones differs between its versions.
bool is_plain_i8(const tilesmith_problem& p) {
  return p.layout == TILESMITH_TN && (p.align_a & p.align_b & p.align_d) == 16 &&
         (p.lda | p.ldb | p.stride_a | p.stride_b) % 16 == 0 &&
         (p.m | p.k | p.ldd | p.stride_d) % 4 == 0;
}

}  // namespace

void note_workspace(void* handle, void* workspace, std::size_t bytes) {
  Loan& loan = loan_slot(handle);
  const std::lock_guard lock(loan.mutex);
  if (workspace == nullptr && loan.handle != handle) return;
  loan.handle = handle;
  loan.workspace = workspace;
  loan.bytes = bytes;
}

Outcome GemmCall::identify() {
  using enum Outcome;
  int pointer_mode = 0;
  int math_mode = 0;
  if (given_.queries->get_pointer_mode(given_.handle, &pointer_mode) != CUBLAS_STATUS_SUCCESS ||
      given_.queries->get_math_mode(given_.handle, &math_mode) != CUBLAS_STATUS_SUCCESS) {
    return invalid;
  }
  // Our partial sums are never of a reduced precision.
  math_mode &= ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  int compute_type = given_.compute_type;
  const bool in_f32 = given_.a_type == CUDA_R_32F && compute_type == CUBLAS_COMPUTE_32F;
  if (in_f32 && math_mode == CUBLAS_TF32_TENSOR_OP_MATH) {
    compute_type = CUBLAS_COMPUTE_32F_FAST_TF32;
  }
  if (math_mode == cache::kEmulatedMath) {
    if (in_f32) compute_type = cache::kEmulatedCompute;
    math_mode = CUBLAS_DEFAULT_MATH;
  }
  // The deprecated TENSOR_OP_MATH lets cuBLAS take f32 through 16 bits, and changes nothing else.
  const bool usual_math = math_mode == CUBLAS_DEFAULT_MATH ||
                          math_mode == CUBLAS_TF32_TENSOR_OP_MATH ||
                          (math_mode == CUBLAS_TENSOR_OP_MATH && !in_f32);
  const bool any_algo =
      given_.algo == CUBLAS_GEMM_DEFAULT || given_.algo == CUBLAS_GEMM_DEFAULT_TENSOR_OP;
  if (!usual_math || !any_algo) return options;

  problem.order = TILESMITH_COLUMN_MAJOR;
  problem.m = given_.m;
  problem.n = given_.n;
  problem.k = given_.k;
  problem.batch = given_.batch;
  problem.lda = given_.lda;
  problem.ldb = given_.ldb;
  problem.ldc = problem.ldd = given_.ldc;
  problem.stride_a = given_.stride_a;
  problem.stride_b = given_.stride_b;
  problem.stride_c = problem.stride_d = given_.stride_c;
  operands.a = given_.a;
  operands.b = given_.b;
  operands.c = operands.d = given_.c;

  Outcome outcome = set_types(given_.a_type, given_.b_type, given_.c_type, compute_type);
  if (outcome == served) outcome = set_layout(given_.transa, given_.transb);
  if (outcome == served)
    outcome = set_scalars(given_.alpha, given_.beta, compute_type, pointer_mode);
  if (outcome == served) outcome = finish_problem();
  if (outcome != served) return outcome;
  if (problem.dtype == TILESMITH_E4M3) return types;  // Only cuBLASLt has fp8.
  return problem.dtype == TILESMITH_I8 && !is_plain_i8(problem) ? invalid : served;
}

Outcome GemmCall::complete() {
  void* its_stream = nullptr;
  if (given_.queries->get_stream(given_.handle, &its_stream) != CUBLAS_STATUS_SUCCESS ||
      given_.queries->get_sm_count_target(given_.handle, &sm_target) != CUBLAS_STATUS_SUCCESS) {
    return Outcome::invalid;
  }
  stream = static_cast<CUstream>(its_stream);
  Loan& loan = loan_slot(given_.handle);
  const std::lock_guard lock(loan.mutex);
  if (loan.handle == given_.handle) {
    operands.workspace = loan.workspace;
    operands.workspace_bytes = loan.bytes;
  }
  return Outcome::served;
}

bool GemmCall::pass_on_into(void* d) {
  GemmArguments changed = given_;
  changed.c = d;
  return changed.pass_on(&changed) == CUBLAS_STATUS_SUCCESS;
}

}  // namespace tilesmith::cublas
