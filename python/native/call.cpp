#include "python/native/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

#include "python/native/block_scales.hpp"
#include "python/native/experts.hpp"
#include "python/native/names.hpp"
#include "python/native/status.hpp"
#include "python/native/types.hpp"

namespace tilesmith::python {
namespace {

/// The problem's B becomes the packed weight.
void take_weight(Call& call, const Arguments& given, const tilesmith_weight& weight) {
  const tilesmith_weight_arrays arrays{const_cast<void*>(given.b.data()),
                                       const_cast<void*>(given.scale_b.data()),
                                       const_cast<void*>(given.zero_b.data()), nullptr};
  check(tilesmith_weight_fill(&weight, &arrays, &call.problem, &call.operands));
  tilesmith_weight_bytes bytes{};
  check(tilesmith_weight_sizes(&weight, nullptr, &bytes));
  if (given.b.ndim() != 1) throw std::invalid_argument("the weight's codes must be a flat array");
  check_bytes("codes", given.b, bytes.codes);
  check_bytes("scales", given.scale_b, bytes.scales);
  check_bytes("zero points", given.zero_b, bytes.zeros);
}

bool b_has_columns(const Arguments& given) { return given.weight || given.b.ndim() > 1; }

void take_types(tilesmith_problem& problem, const Arguments& given) {
  const std::int32_t dtype = dtype_of("a", given.a);
  if (given.weight) {
    require_dtype("a", given.a, problem.dtype, "the weight was packed for");
  } else {
    require_dtype("b", given.b, dtype, "a is");
    require_dtype("scale_b", given.scale_b, TILESMITH_F32, "scales are");
  }
  problem.dtype = given.tf32 && dtype == TILESMITH_F32 ? TILESMITH_TF32 : dtype;

  problem.out_dtype =
      TILESMITH_F16 + static_cast<int>(jit::kTypes.at(dtype - TILESMITH_F16).result);
  if (given.out.is_valid()) problem.out_dtype = dtype_of("out", given.out);
  if (!given.out_dtype.empty()) {
    problem.out_dtype = constant_named<jit::DType>(given.out_dtype, "out_dtype");
  }
  require_dtype("out", given.out, problem.out_dtype, "out_dtype is");
  require_dtype("c", given.c, problem.out_dtype, "the result is");
  require_dtype("bias", given.bias, problem.out_dtype, "the result is");
  require_dtype("scale_a", given.scale_a, TILESMITH_F32, "scales are");
  require_dtype("scale_d", given.scale_d, TILESMITH_F32, "scales are");
}

void check_places(const Arguments& given) {
  for (const auto& [name, array] : {std::pair{"a", &given.a},
                                    {"b", &given.b},
                                    {"out", &given.out},
                                    {"c", &given.c},
                                    {"bias", &given.bias},
                                    {"scale_a", &given.scale_a},
                                    {"scale_b", &given.scale_b},
                                    {"zero_b", &given.zero_b},
                                    {"offs", &given.offsets},
                                    {"a_indices", &given.a_indices},
                                    {"scale_d", &given.scale_d}}) {
    if (!array->is_valid()) continue;
    if (!on_one_device(*array, given.a)) {
      throw std::invalid_argument(fmt::format("{} is not on the same device as a", name));
    }
    // Whether C is D itself is judged once their strides are known.
    const bool may_be_out = array == &given.out || array == &given.c;
    if (given.out.is_valid() && !may_be_out && overlap(*array, given.out)) {
      throw std::invalid_argument(fmt::format("out overlaps {}; only c may be out", name));
    }
  }
}

/// C may leave out leading dimensions of the batch.
std::optional<Matrix> result_matrix(const char* name, const Array& array, const Arguments& given,
                                    const Shape& batch, std::span<const std::int64_t> shape) {
  if (!array.is_valid()) return std::nullopt;
  const std::size_t least_dims = shape.size() - (&array == &given.c ? batch.size() : 0);
  if (array.ndim() < least_dims || array.ndim() > shape.size() ||
      !std::ranges::equal(shape_of(array), shape.last(array.ndim()))) {
    throw std::invalid_argument(fmt::format("{} has shape {}, but the result has {}", name,
                                            to_text(shape_of(array)), to_text(shape)));
  }
  return matrix_of(name, array, batch, given.a.ndim() > 1, b_has_columns(given));
}

/// The bias and the scales: `count` values, for the result's rows or for its columns.
void check_vector(const char* name, const Array& array, std::int64_t count, bool of_rows) {
  // A column given for the columns, or a row for the rows, would broadcast the other way.
  const bool crosswise = array.ndim() > 1 && shape_of(array).back() != (of_rows ? 1 : count);
  if (std::cmp_not_equal(array.size(), count) || crosswise || !is_contiguous(array)) {
    throw std::invalid_argument(
        fmt::format("{} has shape {}; it must be contiguous, with one value for each of {} {}",
                    name, to_text(shape_of(array)), count, of_rows ? "rows" : "columns"));
  }
}

/// One value for each matrix of a batch can be as many as one for each row.
void check_row_scales(const Array& scales, const Shape& batch, std::int64_t rows) {
  if (!scales.is_valid()) return;
  std::span<const std::int64_t> shape = shape_of(scales);
  while (!shape.empty() && shape.front() == 1) shape = shape.subspan(1);
  Shape all_rows = batch;
  all_rows.insert(all_rows.end(), {rows, 1});
  if (shape.size() <= 2 || std::ranges::equal(shape, std::span(all_rows).last(std::min(
                                                         shape.size(), all_rows.size())))) {
    return;
  }
  throw std::invalid_argument(
      fmt::format("scale_a has shape {}; one value for each row is {} or {}",
                  to_text(shape_of(scales)), to_text(Shape{rows, 1}), to_text(all_rows)));
}

std::int32_t scale_of(const char* name, const Array& array, std::int64_t count, bool of_rows) {
  if (!array.is_valid()) return TILESMITH_SCALE_NONE;
  if (array.size() == 1) return TILESMITH_SCALE_TENSOR;
  check_vector(name, array, count, of_rows);
  return TILESMITH_SCALE_ROW;
}

/// Here and below, `scale_b` is that of one matrix of B.
bool is_block_scaled(const tilesmith_problem& p, const Arguments& given, const Array& scale_b,
                     const Matrix& b) {
  return p.dtype == TILESMITH_E4M3 &&
         (given.weight || are_block_scales(given.scale_a, scale_b, b.cols, b.rows));
}

void take_scales(tilesmith_problem& p, const Arguments& given, const Array& scale_b,
                 bool block_scaled) {
  const std::int64_t rows = p.a_rows > 0 ? p.a_rows : p.m;
  p.scale_a = block_scaled ? block_scale_of_a(given.scale_a, rows, p.k)
                           : scale_of("scale_a", given.scale_a, rows, true);
  if (given.weight) return;
  p.scale_b =
      block_scaled ? block_scale_of_b(scale_b, p.n, p.k) : scale_of("scale_b", scale_b, p.n, false);
}

/// B, whose rows must be A's columns.
Matrix matrix_of_b(const tilesmith_problem& p, const Arguments& given, const Shape& batch,
                   const Matrix& a) {
  const Matrix b = given.weight ? Matrix{"b", p.k, p.n, 1, p.k, p.experts > 0 ? p.n * p.k : 0}
                                : matrix_of("b", given.b, batch, true, b_has_columns(given));
  if (a.cols == b.rows) return b;
  const std::string other =
      given.weight ? fmt::format("the weight has {} inputs", b.rows)
                   : fmt::format("b {} has {} rows", to_text(shape_of(given.b)), b.rows);
  throw std::invalid_argument(
      fmt::format("a {} has {} columns, but {}", to_text(shape_of(given.a)), a.cols, other));
}

std::int64_t columns_of_d(const tilesmith_problem& p, const Matrix& b) {
  if (p.gate == TILESMITH_GATE_NONE) return b.cols;
  if (b.cols % 2 == 0) return b.cols / 2;
  throw std::invalid_argument(fmt::format("b has {} columns; a gate needs an even number", b.cols));
}

/// Returns whether the matrices are stored transposed.
bool place(const Matrix& matrix, std::int64_t count, bool may_transpose, std::int64_t& ld,
           std::int64_t& stride) {
  const Storage storage = storage_of(matrix, count, may_transpose);
  ld = storage.ld;
  stride = storage.stride;
  return storage.transposed;
}

/// With their scales.
void take_matrices(Call& call, const Arguments& given) {
  tilesmith_problem& p = call.problem;
  if (given.a.ndim() == 0 || given.b.ndim() == 0) {
    throw std::invalid_argument("a and b need at least one dimension each");
  }
  const Shape batch = batch_shape(given.a, given.b);
  Matrix a = matrix_of("a", given.a, batch, given.a.ndim() > 1, true);
  const Matrix b = matrix_of_b(p, given, batch, a);
  const std::int64_t columns = columns_of_d(p, b);
  const bool block_scaled = is_block_scaled(p, given, given.scale_b, b);
  if (!block_scaled) check_row_scales(given.scale_a, batch, a.rows);
  call.shape = batch;
  if (given.a.ndim() > 1) call.shape.push_back(a.rows);
  if (b_has_columns(given)) call.shape.push_back(columns);
  std::optional<Matrix> c = result_matrix("c", given.c, given, batch, call.shape);
  std::optional<Matrix> d = result_matrix("out", given.out, given, batch, call.shape);

  // A batch that shares B is one tall product: the problem that a linear layer is tuned as.
  p.batch = std::accumulate(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies{});
  const bool shares_row_scales = !block_scaled && given.scale_a.is_valid() && a.rows > 1 &&
                                 std::cmp_equal(given.scale_a.size(), a.rows);
  if (p.batch > 1 && b.batch_stride == 0 && !shares_row_scales && stacks(a) && (!c || stacks(*c)) &&
      (!d || stacks(*d))) {
    a = stacked(a, p.batch);
    if (c) c = stacked(*c, p.batch);
    if (d) d = stacked(*d, p.batch);
    p.batch = 1;
  }
  p.m = a.rows;
  p.n = b.cols;
  p.k = a.cols;

  p.layout = (place(a, p.batch, true, p.lda, p.stride_a) ? TILESMITH_TN : 0) |
             (place(b, p.batch, true, p.ldb, p.stride_b) ? TILESMITH_NT : 0);
  if (c) place(*c, p.batch, false, p.ldc, p.stride_c);
  if (d) place(*d, p.batch, false, p.ldd, p.stride_d);
  if (c && d && overlap(given.c, given.out) &&
      (given.c.data() != given.out.data() || p.ldc != p.ldd || p.stride_c != p.stride_d)) {
    throw std::invalid_argument("out overlaps c; they must be the same view, or apart");
  }
  take_scales(p, given, given.scale_b, block_scaled);
  if (given.bias.is_valid()) check_vector("bias", given.bias, p.n, false);
}

/// The offsets divide A's columns and B's rows.
void take_experts_along_k(Call& call, const Arguments& given) {
  tilesmith_problem& p = call.problem;
  if (given.bias.is_valid() || given.scale_a.is_valid() || given.scale_b.is_valid() ||
      given.a_indices.is_valid() || given.scale_d.is_valid() || p.gate != TILESMITH_GATE_NONE) {
    throw std::invalid_argument(
        "b is a matrix, so offs divides k; that takes no bias, scales, a_indices or gate");
  }
  const Matrix a = matrix_of("a", given.a, {}, true, true), b = matrix_of_b(p, given, {}, a);
  p.grouped_k = 1;
  p.m = a.rows;
  p.n = b.cols;
  p.k = a.cols;
  p.layout = TILESMITH_TN;
  Matrix stored_a = transpose(a);
  stored_a.name = "the transpose of a";
  place(stored_a, 1, false, p.lda, p.stride_a);
  place(b, 1, false, p.ldb, p.stride_b);
  call.shape = {p.experts, p.m, p.n};
  if (const auto d = result_matrix("out", given.out, given, {p.experts}, call.shape)) {
    check_own_matrices(*d, p.experts);
    place(*d, p.experts, false, p.ldd, p.stride_d);
  }
}

/// The offsets divide D's rows. With the scales and the bias.
void take_experts_along_m(Call& call, const Arguments& given) {
  tilesmith_problem& p = call.problem;
  if (given.weight) {
    divide_weight(p, p.experts);
  } else if (given.b.ndim() != 3 || shape_of(given.b)[0] != p.experts) {
    throw std::invalid_argument(fmt::format("b has shape {}; with {} offsets it must be ({}, k, n)",
                                            to_text(shape_of(given.b)), p.experts, p.experts));
  }
  const Matrix a = matrix_of("a", given.a, {}, true, true);
  const Matrix b = matrix_of_b(p, given, {p.experts}, a);
  check_own_matrices(b, p.experts);
  const bool gathers = given.a_indices.is_valid();
  p.m = gathers ? index_count("a_indices", given.a_indices) : a.rows;
  p.n = b.cols;
  p.k = a.cols;
  p.a_rows = gathers ? a.rows : 0;
  if (a.rows == 0 && p.m > 0) throw std::invalid_argument("a has no rows for a_indices to pick");
  if (p.a_rows > 0)
    call.operands.a_indices = static_cast<const std::int32_t*>(given.a_indices.data());
  p.layout = (place(a, 1, !gathers, p.lda, p.stride_a) ? TILESMITH_TN : 0) |
             (place(b, p.experts, true, p.ldb, p.stride_b) ? TILESMITH_NT : 0);
  call.shape = {p.m, columns_of_d(p, b)};
  if (const auto d = result_matrix("out", given.out, given, {}, call.shape))
    place(*d, 1, false, p.ldd, p.stride_d);

  const Array scale_b = given.weight ? Array() : first_experts("scale_b", given.scale_b, p.experts);
  take_scales(p, given, scale_b, is_block_scaled(p, given, scale_b, b));
  if (given.bias.is_valid())
    check_vector("an expert's bias", first_experts("bias", given.bias, p.experts), p.n, false);
  if (given.scale_d.is_valid()) check_vector("scale_d", given.scale_d, p.m, true);
  p.scale_d = given.scale_d.is_valid() ? 1 : 0;
  call.operands.scale_d = static_cast<const float*>(given.scale_d.data());
}

void take_experts(Call& call, const Arguments& given) {
  const std::int64_t experts = index_count("offs", given.offsets);
  if (experts == 0 || !std::in_range<std::int32_t>(experts))
    throw std::invalid_argument(
        fmt::format("offs has {} offsets; it needs one for each expert", experts));
  if (given.a.ndim() != 2) {
    throw std::invalid_argument(
        fmt::format("a has shape {}; with offs it must be a matrix", to_text(shape_of(given.a))));
  }
  call.problem.experts = static_cast<std::int32_t>(experts);
  call.operands.offsets = static_cast<const std::int32_t*>(given.offsets.data());
  (given.b.ndim() == 2 ? take_experts_along_k : take_experts_along_m)(call, given);
}

}  // namespace

Call call_of(const Arguments& given) {
  static_assert(TILESMITH_TT == (TILESMITH_TN | TILESMITH_NT));
  Call call;
  tilesmith_problem& problem = call.problem = tilesmith_problem_init(0, 0, 0, TILESMITH_F32);
  // An absent array's pointer is null.
  tilesmith_operands& operands = call.operands =
      tilesmith_operands_init(given.a.data(), given.b.data(), const_cast<void*>(given.out.data()));
  operands.c = given.c.data();
  operands.bias = given.bias.data();
  operands.scale_a = static_cast<const float*>(given.scale_a.data());
  operands.scale_b = static_cast<const float*>(given.scale_b.data());

  if (given.weight) take_weight(call, given, weight_of(*given.weight));
  take_types(problem, given);
  check_places(given);
  problem.gate = constant_named<jit::Gate>(given.gate, "gate");
  problem.interleaved = given.interleaved ? 1 : 0;
  (given.offsets.is_valid() ? take_experts : take_matrices)(call, given);
  call.on_gpu = is_on_gpu(given.a);

  problem.alpha = given.alpha;
  problem.beta = given.c.is_valid() ? given.beta : 0;
  problem.bias = given.bias.is_valid() ? 1 : 0;
  problem.activation = constant_named<jit::Activation>(given.activation, "activation");
  call.function = given.function;
  cache::take_alignments(problem, operands);
  return call;
}

}  // namespace tilesmith::python
