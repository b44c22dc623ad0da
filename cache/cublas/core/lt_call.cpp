#include "cache/cublas/core/lt_call.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <initializer_list>
#include <new>

namespace tilesmith::cublas {
namespace {

// By number, because the headers of some versions lack them.
constexpr int kScaleModeOfA = 31;
constexpr int kScaleModeOfB = 32;
constexpr int kBatchMode = 8;
constexpr int kOneScale = 0;
constexpr int kOuterVectorScale = 3;
constexpr int kVector128Scale = 4;
constexpr int kBlock128Scale = 5;

constexpr std::uint64_t bits_of(std::initializer_list<int> attributes) {
  std::uint64_t bits = 0;
  for (const int attribute : attributes) bits |= std::uint64_t{1} << attribute;
  return bits;
}

/// The attributes of a matmul that are read here, or serve only epilogues and pointer modes that
/// are passed on. Every other one must have its default, since new versions add some that change
/// the result: a stride for alpha, say.
constexpr std::uint64_t kUnderstood = bits_of(
    {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLASLT_MATMUL_DESC_SCALE_TYPE,
     CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB,
     CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
     CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
     CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, CUBLASLT_MATMUL_DESC_FAST_ACCUM,
     CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
     CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE,
     CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE});
constexpr std::uint64_t kUnderstoodInFp8 =
    kUnderstood | bits_of({CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                           CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, kScaleModeOfA, kScaleModeOfB});

/// The attributes of a new matmul descriptor in one copy of cuBLASLt.
struct Defaults {
  struct Attribute {
    std::size_t bytes = 0;
    std::uint64_t value = 0;
  };

  LtAttributeQuery query = nullptr;
  const Defaults* next = nullptr;
  std::uint64_t present = 0;  ///< A bit for each. cuBLASLt logs an error if another is read.
  std::array<Attribute, 64> attributes{};
};

const Defaults& defaults_of(const LtQueries& lt) {
  static std::atomic<const Defaults*> known = nullptr;
  for (const Defaults* one = known; one != nullptr; one = one->next) {
    if (one->query == lt.get_matmul_attribute) return *one;
  }
  void* matmul = nullptr;
  if (lt.create_matmul(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F) != CUBLAS_STATUS_SUCCESS) {
    throw std::bad_alloc();
  }
  auto* found = new Defaults{.query = lt.get_matmul_attribute};
  for (int i = 0; i < std::ssize(found->attributes); ++i) {
    auto& [bytes, value] = found->attributes[i];
    if (found->query(matmul, i, nullptr, 0, &bytes) != CUBLAS_STATUS_SUCCESS) continue;
    found->present |= bits_of({i});
    bytes = std::min(bytes, sizeof value);  // A wider one cannot be read, so it never matches.
    std::size_t written = 0;
    found->query(matmul, i, &value, bytes, &written);
  }
  lt.destroy_matmul(matmul);
  while (!known.compare_exchange_weak(found->next, found)) {
  }
  return *found;
}

template <typename T>
inline T read(LtAttributeQuery query, const void* descriptor, int attribute) {
  T value{};
  std::size_t written = 0;
  query(descriptor, attribute, static_cast<void*>(&value), sizeof value, &written);
  return value;
}

/// TILESMITH_SCALE_NONE for a mode that tilesmith lacks.
tilesmith_scale scale_of(int mode) {
  switch (mode) {
    case kOneScale:
      return TILESMITH_SCALE_TENSOR;
    case kOuterVectorScale:
      return TILESMITH_SCALE_ROW;
    case kVector128Scale:
      return TILESMITH_SCALE_GROUP128;
    case kBlock128Scale:
      return TILESMITH_SCALE_BLOCK128;
    default:
      return TILESMITH_SCALE_NONE;
  }
}

/// Whether cuBLASLt reads a call's block scales as tilesmith does. Its blocks run along k only in
/// the column-major TN form, and it pads each line of scales to a multiple of 4.
bool has_our_block_scales(const tilesmith_problem& p) {
  const auto is_unpadded = [&](std::int32_t scale, std::int64_t lines) {
    return scale == TILESMITH_SCALE_GROUP128 ? lines % 4 == 0 && p.k % 128 == 0
                                             : scale == TILESMITH_SCALE_BLOCK128 && p.k % 512 == 0;
  };
  return p.order == TILESMITH_COLUMN_MAJOR && p.layout == TILESMITH_TN &&
         is_unpadded(p.scale_a, p.m) && is_unpadded(p.scale_b, p.n);
}

}  // namespace

template <typename T>
inline T LtCall::setting(int attribute) const {
  return read<T>(given_.queries->get_matmul_attribute, given_.matmul, attribute);
}

template <typename T>
inline T LtCall::of(const void* layout, int attribute) const {
  return read<T>(given_.queries->get_layout_attribute, layout, attribute);
}

// Reading an attribute takes over 10 ns, and there are some fifty.
Outcome LtCall::identify() {
  using enum Outcome;
  if (given_.handle == nullptr || given_.matmul == nullptr || given_.a_layout == nullptr ||
      given_.b_layout == nullptr || given_.c_layout == nullptr || given_.d_layout == nullptr) {
    return invalid;
  }
  operands.a = given_.a;
  operands.b = given_.b;
  operands.c = given_.c;
  operands.d = given_.d;
  compute_type_ = setting<int>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  a_type_ = of<int>(given_.a_layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
  d_type_ = of<int>(given_.d_layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
  Outcome outcome = set_types(a_type_, a_type_, d_type_, compute_type_);
  if (outcome != served) return outcome;
  // Before alpha is read, since this is its size.
  if (setting<int>(CUBLASLT_MATMUL_DESC_SCALE_TYPE) != scalar_type_of(compute_type_)) return types;
  outcome = set_scalars(given_.alpha, given_.beta, compute_type_,
                        setting<int>(CUBLASLT_MATMUL_DESC_POINTER_MODE));
  if (outcome == served) outcome = set_shape();
  if (outcome == served) outcome = set_epilogue();
  if (outcome == served && problem.dtype == TILESMITH_E4M3) outcome = set_scales();
  return outcome == served ? finish_problem() : outcome;
}

Outcome LtCall::set_shape() {
  const int transa = setting<int>(CUBLASLT_MATMUL_DESC_TRANSA);
  const int transb = setting<int>(CUBLASLT_MATMUL_DESC_TRANSB);
  if (set_layout(transa, transb) != Outcome::served) return Outcome::invalid;
  transposed_a_ = transa != CUBLAS_OP_N;
  transposed_b_ = transb != CUBLAS_OP_N;

  const int order = of<int>(given_.d_layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
  const int a_order = of<int>(given_.a_layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
  const int b_order = of<int>(given_.b_layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
  static_assert(CUBLASLT_ORDER_COL == 0 && CUBLASLT_ORDER_ROW == 1);
  if (((order | a_order | b_order) & ~1) != 0) return Outcome::types;
  problem.order = order == CUBLASLT_ORDER_ROW ? TILESMITH_ROW_MAJOR : TILESMITH_COLUMN_MAJOR;
  // An operand in the other order than D is its own transpose in D's.
  if (a_order != order) problem.layout ^= TILESMITH_TN;
  if (b_order != order) problem.layout ^= TILESMITH_NT;

  problem.m = of<std::int64_t>(given_.d_layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
  problem.n = of<std::int64_t>(given_.d_layout, CUBLASLT_MATRIX_LAYOUT_COLS);
  problem.k =
      of<std::int64_t>(given_.a_layout, transa == CUBLAS_OP_N ? CUBLASLT_MATRIX_LAYOUT_COLS
                                                              : CUBLASLT_MATRIX_LAYOUT_ROWS);
  problem.batch = of<int>(given_.d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  const auto place = [&](const void* layout, std::int64_t& ld, std::int64_t& stride) {
    ld = of<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD);
    if (problem.batch > 1) {
      stride = of<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    }
  };
  place(given_.a_layout, problem.lda, problem.stride_a);
  place(given_.b_layout, problem.ldb, problem.stride_b);
  place(given_.d_layout, problem.ldd, problem.stride_d);
  problem.ldc = problem.ldd;
  problem.stride_c = problem.stride_d;
  if (given_.c_layout != given_.d_layout) place(given_.c_layout, problem.ldc, problem.stride_c);
  return Outcome::served;
}

Outcome LtCall::set_epilogue() {
  const int epilogue = setting<int>(CUBLASLT_MATMUL_DESC_EPILOGUE);
  if (epilogue == CUBLASLT_EPILOGUE_DEFAULT) return Outcome::served;
  problem.bias = (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0 ? 1 : 0;
  const int activation = epilogue & ~CUBLASLT_EPILOGUE_BIAS;
  if (activation == CUBLASLT_EPILOGUE_RELU) {
    problem.activation = TILESMITH_RELU;
  } else if (activation == CUBLASLT_EPILOGUE_GELU) {
    problem.activation = TILESMITH_GELU_TANH;
  } else if (epilogue != CUBLASLT_EPILOGUE_BIAS) {
    return Outcome::types;
  }
  // cuBLASLt's bias has a value for each row of D in either order. Its type is D's, except with
  // integers and from fp8 to f32.
  const bool other_bias = problem.order == TILESMITH_ROW_MAJOR ||
                          (problem.dtype == TILESMITH_E4M3 && problem.out_dtype == TILESMITH_F32);
  return problem.dtype == TILESMITH_I8 || (problem.bias != 0 && other_bias) ? Outcome::types
                                                                            : Outcome::served;
}

Outcome LtCall::set_scales() {
  const bool has_modes = (defaults_of(*given_.queries).present & bits_of({kScaleModeOfA})) != 0;
  const auto set = [&](int pointer, int mode, auto& values, std::int32_t& scale) {
    const int kind = has_modes ? setting<int>(mode) : kOneScale;
    values = setting<const float*>(pointer);
    if (values == nullptr) return kind == kOneScale;
    scale = scale_of(kind);
    return problem.batch == 1 && scale != TILESMITH_SCALE_NONE;
  };
  const bool known =
      set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, kScaleModeOfA, operands.scale_a, problem.scale_a) &&
      set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, kScaleModeOfB, operands.scale_b, problem.scale_b);
  const bool by_blocks = std::max(problem.scale_a, problem.scale_b) > TILESMITH_SCALE_ROW;
  if (!known || (by_blocks && !has_our_block_scales(problem))) return Outcome::types;
  // Tuning raced the accurate sums, so it says nothing about these.
  const bool fast = setting<std::int8_t>(CUBLASLT_MATMUL_DESC_FAST_ACCUM) != 0;
  return fast && problem.invariant == 0 ? Outcome::options : Outcome::served;
}

bool LtCall::is_like(const void* layout, int type, std::int64_t rows, std::int64_t cols) const {
  return of<int>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE) == type &&
         of<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS) == rows &&
         of<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS) == cols &&
         of<int>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) == problem.batch &&
         of<int>(layout, kBatchMode) == 0;
}

bool LtCall::has_consistent_layouts() const {
  const auto& p = problem;
  const int order = p.order == TILESMITH_ROW_MAJOR ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL;
  return is_like(given_.a_layout, a_type_, transposed_a_ ? p.k : p.m, transposed_a_ ? p.m : p.k) &&
         is_like(given_.b_layout, a_type_, transposed_b_ ? p.n : p.k, transposed_b_ ? p.k : p.n) &&
         of<int>(given_.d_layout, kBatchMode) == 0 &&
         (given_.c_layout == given_.d_layout ||
          (is_like(given_.c_layout, d_type_, p.m, p.n) &&
           of<int>(given_.c_layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == order));
}

bool LtCall::has_unknown_feature() const {
  const Defaults& defaults = defaults_of(*given_.queries);
  const std::uint64_t understood = problem.dtype == TILESMITH_E4M3 ? kUnderstoodInFp8 : kUnderstood;
  for (std::uint64_t rest = defaults.present & ~understood; rest != 0; rest &= rest - 1) {
    const int attribute = std::countr_zero(rest);
    const auto& [bytes, usual] = defaults.attributes[attribute];
    std::uint64_t value = 0;
    std::size_t written = 0;
    if (defaults.query(given_.matmul, attribute, &value, bytes, &written) !=
            CUBLAS_STATUS_SUCCESS ||
        value != usual) {
      return true;
    }
  }
  return false;
}

Outcome LtCall::complete() {
  if (!has_consistent_layouts() || has_unknown_feature()) return Outcome::types;
  if (problem.bias != 0) {
    constexpr int kSameAsD = -1;
    const int type = setting<int>(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
    if ((type != kSameAsD && type != d_type_) ||
        setting<std::int64_t>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE) != 0) {
      return Outcome::types;
    }
  }
  operands.bias = setting<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  if ((operands.bias != nullptr) != (problem.bias != 0)) return Outcome::invalid;
  sm_target = setting<int>(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET);
  stream = static_cast<CUstream>(given_.stream);
  operands.workspace = given_.workspace;
  operands.workspace_bytes = given_.workspace_bytes;
  return Outcome::served;
}

bool LtCall::vendor_has_a_kernel() const {
  const LtQueries& lt = *given_.queries;
  cublasLtMatmulHeuristicResult_t result{};
  if (given_.algo != nullptr) {
    return lt.check_algo(given_.handle, given_.matmul, given_.a_layout, given_.b_layout,
                         given_.c_layout, given_.d_layout, given_.algo,
                         &result) == CUBLAS_STATUS_SUCCESS &&
           result.workspaceSize <= given_.workspace_bytes;
  }
  void* preference = nullptr;
  if (lt.create_preference(&preference) != CUBLAS_STATUS_SUCCESS) return false;
  lt.set_preference(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &given_.workspace_bytes,
                    sizeof given_.workspace_bytes);
  int attribute = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  for (const int bytes : {problem.align_a, problem.align_b, problem.align_c, problem.align_d}) {
    lt.set_preference(preference, attribute++, &bytes, sizeof bytes);
  }
  int found = 0;
  const int status =
      lt.get_heuristic(given_.handle, given_.matmul, given_.a_layout, given_.b_layout,
                       given_.c_layout, given_.d_layout, preference, 1, &result, &found);
  lt.destroy_preference(preference);
  return status == CUBLAS_STATUS_SUCCESS && found > 0;
}

// A program that tries algorithms to see which of them work must get cuBLASLt's own answers.
bool LtCall::is_acceptable(std::atomic<std::uint64_t>& approval) {
  cublasLtMatmulAlgo_t algo{};
  if (given_.algo != nullptr) std::memcpy(&algo, given_.algo, sizeof algo);
  std::uint64_t hash = given_.workspace_bytes + 1;
  for (const std::uint64_t word : algo.data)
    hash = (std::rotl(hash, 29) ^ word) * 0x9E3779B97F4A7C15;
  if (approval.load(std::memory_order_relaxed) == hash) return true;
  if (!vendor_has_a_kernel()) return false;
  approval = hash;
  return true;
}

bool LtCall::pass_on_into(void* d) {
  LtArguments changed = given_;
  if (changed.c == changed.d) changed.c = d;
  changed.d = d;
  return changed.pass_on(&changed) == CUBLAS_STATUS_SUCCESS;
}

}  // namespace tilesmith::cublas
