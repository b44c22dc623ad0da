#include "cache/cublas/core/call.hpp"

#include <cublas_v2.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "cache/cublas/tally.hpp"
#include "cache/runtime/arguments.hpp"
#include "cache/runtime/gemm_ex.hpp"

namespace tilesmith::cublas {
namespace {

/// The variables that change cuBLAS's arithmetic.
struct Overrides {
  bool without_tf32 = false;
  bool other_f32 = false, other_f64 = false;
  bool emulated_f32 = false;
  bool invariant = false;  ///< A row's bits must not depend on how many rows there are.
};

const Overrides& overrides() {
  static const Overrides read = [] {
    const auto is = [](const char* name, bool zero) {
      const char* value = std::getenv(name);
      return value != nullptr && (std::string_view(value) == "0") == zero;
    };
    const char* f32 = std::getenv(kF32Variable);
    return Overrides{.without_tf32 = is("NVIDIA_TF32_OVERRIDE", true),
                     .other_f32 = is("NVIDIA_TF32_OVERRIDE", false),
                     .other_f64 = is("CUBLAS_EMULATE_DOUBLE_PRECISION", false),
                     .emulated_f32 = is("CUBLAS_EMULATE_SINGLE_PRECISION", false) ||
                                     (f32 != nullptr && std::string_view(f32) == "emulated"),
                     .invariant = is("CUBLAS_BATCH_INVARIANCE_FLAGS", false)};
  }();
  return read;
}

tilesmith_dtype dtype_of(int type) { return cache::dtype_with(&jit::TypeInfo::cublas_code, type); }

/// Whether both cuBLAS and tilesmith have these types, for sums in f32.
bool sums_in_f32(tilesmith_dtype in, tilesmith_dtype out) {
  const auto is_16_bit = [](tilesmith_dtype x) {
    return x == TILESMITH_F16 || x == TILESMITH_BF16;
  };
  if (in == TILESMITH_E4M3) return is_16_bit(out) || out == TILESMITH_F32;
  return (is_16_bit(in) || in == TILESMITH_F32) && (out == in || out == TILESMITH_F32);
}

template <typename T>
T value_at(const void* pointer) {
  T value{};
  std::memcpy(&value, pointer, sizeof value);
  return value;
}

double scalar_at(const void* pointer, int type) {
  if (type == CUDA_R_32F) return value_at<float>(pointer);
  if (type == CUDA_R_16F) return __half2float(value_at<__half_raw>(pointer));
  return type == CUDA_R_32I ? value_at<std::int32_t>(pointer) : value_at<double>(pointer);
}

}  // namespace

bool wants_invariance() {
  static const bool wanted = [] {
    const char* value = std::getenv(kInvariantVariable);
    return value != nullptr && *value != '\0' && std::string_view(value) != "0";
  }();
  return wanted;
}

int scalar_type_of(int compute_type) {
  if (compute_type == CUBLAS_COMPUTE_16F) return CUDA_R_16F;
  if (compute_type == CUBLAS_COMPUTE_64F) return CUDA_R_64F;
  return compute_type == CUBLAS_COMPUTE_32I ? CUDA_R_32I : CUDA_R_32F;
}

Outcome Call::set_types(int a_type, int b_type, int d_type, int compute_type) {
  const tilesmith_dtype in = dtype_of(a_type);
  const tilesmith_dtype out = dtype_of(d_type);
  problem.dtype = in;
  problem.out_dtype = out;
  bool known = false;
  switch (compute_type) {
    case CUBLAS_COMPUTE_16F:  // Our sums are in f32, which is only more accurate.
      known = in == TILESMITH_F16 && out == in;
      break;
    case CUBLAS_COMPUTE_32F:
      known = sums_in_f32(in, out);
      break;
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      known = in == TILESMITH_F32 && out == in;
      if (!overrides().without_tf32) problem.dtype = TILESMITH_TF32;
      break;
    case cache::kEmulatedCompute:
      known = in == TILESMITH_F32 && out == in;
      break;
    case CUBLAS_COMPUTE_64F:
      known = in == TILESMITH_F64 && out == in;
      break;
    case CUBLAS_COMPUTE_32I:
      known = in == TILESMITH_I8 && out == TILESMITH_I32;
      break;
    default:  // Pedantic, emulated f64, or through 16 bits.
      return Outcome::options;
  }
  if (!known || a_type != b_type) return Outcome::types;
  if (wants_invariance() && (in == TILESMITH_F16 || in == TILESMITH_BF16 || in == TILESMITH_E4M3)) {
    problem.invariant = 1;
    return Outcome::served;
  }
  const bool overridden = overrides().invariant ||
                          (problem.dtype == TILESMITH_F32 && overrides().other_f32) ||
                          (problem.dtype == TILESMITH_F64 && overrides().other_f64);
  if (problem.dtype == TILESMITH_F32 &&
      (compute_type == cache::kEmulatedCompute || overrides().emulated_f32)) {
    problem.dtype = TILESMITH_F32_EMULATED;
  }
  return overridden ? Outcome::options : Outcome::served;
}

Outcome Call::set_scalars(const void* alpha, const void* beta, int compute_type, int pointer_mode) {
  if (alpha == nullptr || beta == nullptr) return Outcome::invalid;
  const int type = scalar_type_of(compute_type);
  if (pointer_mode != CUBLAS_POINTER_MODE_HOST) {
    if (pointer_mode != CUBLAS_POINTER_MODE_DEVICE || type == CUDA_R_16F) return Outcome::types;
    problem.device_scalars = 1;
    operands.alpha = alpha;
    operands.beta = beta;
    return Outcome::served;
  }
  problem.alpha = scalar_at(alpha, type);
  problem.beta = scalar_at(beta, type);
  if (!std::isfinite(problem.alpha) || !std::isfinite(problem.beta)) return Outcome::invalid;
  return problem.alpha == 0 ? Outcome::trivial : Outcome::served;
}

Outcome Call::set_layout(int transa, int transb) {
  const auto is_known = [](int operation) {
    return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
  };
  problem.layout = cache::layout_of(transa != CUBLAS_OP_N, transb != CUBLAS_OP_N);
  return is_known(transa) && is_known(transb) ? Outcome::served : Outcome::invalid;
}

Outcome Call::finish_problem() {
  tilesmith_problem& p = problem;
  if (p.m == 0 || p.n == 0 || p.k == 0 || p.batch == 0) return Outcome::trivial;
  if (p.batch == 1) p.stride_a = p.stride_b = p.stride_c = p.stride_d = 0;
  // tilesmith_problem would take a leading dimension of 0, or a stride of -1, to mean packed.
  if (p.lda <= 0 || p.ldb <= 0 || p.ldc <= 0 || p.ldd <= 0 ||
      (p.stride_a | p.stride_b | p.stride_c | p.stride_d) < 0) {
    return Outcome::invalid;
  }
  // Past 2^31, cuBLAS's integers saturate and ours wrap round.
  constexpr std::int64_t kLongestSafeSum = (1 << 17) - 1;
  if (p.dtype == TILESMITH_I8 &&
      (p.k > kLongestSafeSum || p.device_scalars != 0 || p.alpha != 1 || p.beta != 0)) {
    return Outcome::types;
  }
  if (p.device_scalars == 0 && p.beta == 0) operands.c = nullptr;
  cache::take_alignments(p, operands);
  return Outcome::served;
}

}  // namespace tilesmith::cublas
