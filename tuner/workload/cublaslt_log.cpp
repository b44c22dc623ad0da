#include "tuner/workload/cublaslt_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>
#include <utility>

#include "cache/runtime/arguments.hpp"
#include "jit/base/error.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using jit::InputError;
constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kMark = "[cublasLt][";

[[noreturn]] void fail_damaged() { throw InputError("the line is cut short or damaged"); }

[[noreturn]] void fail_unsupported(std::string_view key, std::string_view value) {
  throw InputError(fmt::format("{}={} is not supported", key, value));
}

/// Text of the form `key=value key=[key=value ...]`. cuBLASLt leaves out what has its default.
class Attributes {
 public:
  explicit Attributes(std::string_view text) {
    for (auto equals = text.find('='); equals != kNowhere; equals = text.find('=')) {
      const std::string_view key = text.substr(0, equals);
      text.remove_prefix(equals + 1);
      const bool is_group = text.starts_with('[');
      const auto end = is_group ? text.find(']') : std::min(text.find(' '), text.size());
      if (end == kNowhere || count_ == pairs_.size()) fail_damaged();
      pairs_[count_++] = {key.substr(key.rfind(' ') + 1),
                          is_group ? text.substr(1, end - 1) : text.substr(0, end)};
      text.remove_prefix(end);
    }
  }

  /// Empty if it is absent.
  std::string_view operator[](std::string_view key) const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (pairs_[i].first == key) return pairs_[i].second;
    }
    return {};
  }

  [[nodiscard]] std::string_view required(std::string_view key) const {
    const std::string_view value = (*this)[key];
    if (value.empty()) fail_damaged();
    return value;
  }

  [[nodiscard]] std::int64_t number(std::string_view key, std::int64_t absent) const {
    const std::string_view value = (*this)[key];
    return value.empty() ? absent : parse_whole_number(key, value);
  }

 private:
  std::array<std::pair<std::string_view, std::string_view>, 40> pairs_;
  std::size_t count_ = 0;
};

struct Matrix {
  std::string_view type, order, batch_mode;
  std::int64_t rows = 0, cols = 0, ld = 0, batch = 1, stride = 0;
  std::int32_t pointer_align = 16;

  [[nodiscard]] bool row_major() const { return order == "ORDER_ROW"; }
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> extent(bool transposed) const {
    return transposed ? std::pair(cols, rows) : std::pair(rows, cols);
  }
};

Matrix matrix_of(const Attributes& call, std::string_view pointer, std::string_view description) {
  const Attributes given(call.required(description));
  const auto whole = [&](const char* key) { return parse_whole_number(key, given.required(key)); };
  const std::string_view address = call.required(pointer);
  unsigned low_bits = 0;
  std::from_chars(&address.back(), &address.back() + 1, low_bits, 16);
  return {given.required("type"),
          given["order"],
          given["batchMode"],
          whole("rows"),
          whole("cols"),
          whole("ld"),
          given.number("batchCount", 1),
          given.number("stridedBatchOffset", 0),
          cache::pointer_alignment(low_bits)};
}

tilesmith_dtype dtype_of(std::string_view type) {
  if (const auto dtype = cache::dtype_with(&jit::TypeInfo::cublas_name, type)) return dtype;
  fail_unsupported("type", type);
}

bool is_transposed(std::string_view operation) {
  return operation == "OP_T" || operation == "OP_C";
}

void read_epilogue(std::string_view epilogue, tilesmith_problem& problem) {
  std::string_view rest = epilogue;
  problem.bias = rest.ends_with("_BIAS") ? 1 : 0;
  if (problem.bias != 0) rest.remove_suffix(std::string_view("_BIAS").size());
  if (rest == "EPILOGUE_RELU") {
    problem.activation = TILESMITH_RELU;
  } else if (rest == "EPILOGUE_GELU") {
    problem.activation = TILESMITH_GELU_TANH;  // cuBLASLt's GELU is the approximation.
  } else if (!rest.empty() && rest != "EPILOGUE" && rest != "EPILOGUE_DEFAULT") {
    fail_unsupported("epilogue", epilogue);
  }
}

void read_scalars(const Attributes& call, const Attributes& compute, tilesmith_problem& problem) {
  const std::string_view mode = compute["pointerMode"];
  if (mode.ends_with("DEVICE")) {
    problem.device_scalars = 1;
  } else if (mode.empty() || mode.ends_with("MODE_HOST")) {
    // Some versions write a question mark for every beta that is not 0.
    const std::string beta(call.required("beta"));
    problem.beta = beta == "?" ? 1 : parse_scalar("beta", beta);
  } else {
    fail_unsupported("pointerMode", mode);
  }
}

tilesmith_scale scale_of(const Attributes& compute, const char* pointer_key, const char* mode_key) {
  const std::string_view mode = compute[mode_key];
  if (mode == "OUTER_VEC_32F") return TILESMITH_SCALE_ROW;
  if (mode == "VEC128_32F") return TILESMITH_SCALE_GROUP128;
  if (mode == "BLK128x128_32F") return TILESMITH_SCALE_BLOCK128;
  if (!mode.empty() && mode != "SCALAR_32F") fail_unsupported(mode_key, mode);
  return compute[pointer_key].empty() ? TILESMITH_SCALE_NONE : TILESMITH_SCALE_TENSOR;
}

/// One scale for all of C or D is let through: a caller can fold it into alpha and beta.
void refuse_extras(const Attributes& compute) {
  for (const char* key :
       {"cScaleMode", "dScaleMode", "dOutScaleMode", "fillMode", "transc", "biasBatchStride"}) {
    if (!compute[key].empty()) fail_unsupported(key, compute[key]);
  }
  if (!compute["amaxDPointer"].empty()) throw InputError("amaxDPointer is not supported");
}

tilesmith_problem problem_of(const Attributes& call, const Attributes& compute,
                             const std::array<Matrix, 4>& matrices, bool transa, std::int64_t k) {
  const auto& [a, b, c, d] = matrices;
  for (const Matrix& matrix : matrices) {
    if (!matrix.order.empty() && matrix.order != "ORDER_COL" && !matrix.row_major()) {
      fail_unsupported("order", matrix.order);
    }
    if (!matrix.batch_mode.empty()) fail_unsupported("batchMode", matrix.batch_mode);
  }
  refuse_extras(compute);

  tilesmith_problem problem = tilesmith_problem_init(d.rows, d.cols, k, dtype_of(a.type));
  problem.out_dtype = dtype_of(d.type);
  if (problem.dtype == TILESMITH_F32 && compute["computeType"].starts_with("COMPUTE_32F_FAST")) {
    problem.dtype = TILESMITH_TF32;
  }
  if (problem.dtype == TILESMITH_F32 &&
      compute["computeType"].starts_with("COMPUTE_32F_EMULATED")) {
    problem.dtype = TILESMITH_F32_EMULATED;
  }
  read_epilogue(compute["epilogue"], problem);
  read_scalars(call, compute, problem);
  problem.scale_a = scale_of(compute, "aScalePointer", "aScaleMode");
  problem.scale_b = scale_of(compute, "bScalePointer", "bScaleMode");

  if (b.type != a.type) throw InputError(fmt::format("A is {} and B is {}", a.type, b.type));
  if ((problem.device_scalars != 0 || problem.beta != 0) &&
      (c.type != d.type || c.row_major() != d.row_major())) {
    throw InputError("C and D differ in type or order");
  }
  if (const auto type = compute["biasDataType"]; problem.bias != 0 && !type.empty()) {
    if (type != d.type) throw InputError(fmt::format("the bias is {} and D is {}", type, d.type));
  }

  // An operand in the other order than D is its own transpose in D's order.
  const bool transb = is_transposed(compute["transb"]);
  problem.order = d.row_major() ? TILESMITH_ROW_MAJOR : TILESMITH_COLUMN_MAJOR;
  problem.layout = cache::layout_of(transa != (a.row_major() != d.row_major()),
                                    transb != (b.row_major() != d.row_major()));
  problem.batch = d.batch;
  const auto place = [](const Matrix& x) { return std::tie(x.ld, x.stride, x.pointer_align); };
  std::tie(problem.lda, problem.stride_a, problem.align_a) = place(a);
  std::tie(problem.ldb, problem.stride_b, problem.align_b) = place(b);
  std::tie(problem.ldc, problem.stride_c, problem.align_c) = place(c);
  std::tie(problem.ldd, problem.stride_d, problem.align_d) = place(d);
  return problem;
}

}  // namespace

bool is_cublaslt_line(std::string_view line) { return line.find(kMark) != kNowhere; }

std::size_t second_cublaslt_entry(std::string_view line) {
  const auto first = line.find(kMark);
  return first == kNowhere ? kNowhere : line.find(kMark, first + kMark.size());
}

std::optional<jit::Problem> problem_of_cublaslt(std::string_view line) {
  // The heading is [cublasLt][process][level][function].
  line.remove_prefix(line.find(kMark));
  std::size_t heading_size = 0;
  for (int part = 0; part < 4; ++part) {
    const auto end = line.find(']', heading_size);
    if (end == kNowhere || line[heading_size] != '[') fail_damaged();
    heading_size = end + 1;
  }
  // cuBLAS's own calls come through typed functions, such as cublasLtHSHMatmul.
  const std::string_view heading = line.substr(0, heading_size);
  if (heading.find("[Trace]") == kNowhere || !heading.ends_with("Matmul]")) return std::nullopt;

  const Attributes call(line.substr(heading_size));
  const Attributes compute(call.required("computeDesc"));
  const std::array matrices{matrix_of(call, "A", "Adesc"), matrix_of(call, "B", "Bdesc"),
                            matrix_of(call, "C", "Cdesc"), matrix_of(call, "D", "Ddesc")};
  const bool transa = is_transposed(compute["transa"]);
  const auto [m, k] = matrices[0].extent(transa);
  const std::int64_t n = matrices[3].cols;
  // Processes that share a log write over parts of each other's lines.
  if (m != matrices[3].rows ||
      matrices[1].extent(is_transposed(compute["transb"])) != std::pair(k, n)) {
    fail_damaged();
  }
  try {
    return cache::row_major_problem(problem_of(call, compute, matrices, transa, k));
  } catch (const InputError& error) {
    throw InputError(fmt::format("m={} n={} k={}: {}", m, n, k, error.what()));
  }
}

}  // namespace tilesmith::tuner
