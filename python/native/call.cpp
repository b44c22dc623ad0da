#include "python/native/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

#include "python/native/block_scales.hpp"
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
}

void check_places(const Arguments& given) {
  for (const auto& [name, array] : {std::pair{"a", &given.a},
                                    {"b", &given.b},
                                    {"out", &given.out},
                                    {"c", &given.c},
                                    {"bias", &given.bias},
                                    {"scale_a", &given.scale_a},
                                    {"scale_b", &given.scale_b},
                                    {"zero_b", &given.zero_b}}) {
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

void take_scales(tilesmith_problem& p, const Arguments& given, bool block_scaled) {
  p.scale_a = block_scaled ? block_scale_of_a(given.scale_a, p.m, p.k)
                           : scale_of("scale_a", given.scale_a, p.m, true);
  if (given.weight) return;
  p.scale_b = block_scaled ? block_scale_of_b(given.scale_b, p.n, p.k)
                           : scale_of("scale_b", given.scale_b, p.n, false);
}

/// With their scales.
void take_matrices(Call& call, const Arguments& given) {
  tilesmith_problem& p = call.problem;
  if (given.a.ndim() == 0 || given.b.ndim() == 0) {
    throw std::invalid_argument("a and b need at least one dimension each");
  }
  const Shape batch = batch_shape(given.a, given.b);
  Matrix a = matrix_of("a", given.a, batch, given.a.ndim() > 1, true);
  const Matrix b = given.weight ? Matrix{"b", p.k, p.n, 1, p.k}
                                : matrix_of("b", given.b, batch, true, b_has_columns(given));
  if (a.cols != b.rows) {
    const std::string other =
        given.weight ? fmt::format("the weight has {} inputs", b.rows)
                     : fmt::format("b {} has {} rows", to_text(shape_of(given.b)), b.rows);
    throw std::invalid_argument(
        fmt::format("a {} has {} columns, but {}", to_text(shape_of(given.a)), a.cols, other));
  }
  const bool block_scaled =
      p.dtype == TILESMITH_E4M3 &&
      (given.weight || are_block_scales(given.scale_a, given.scale_b, b.cols, b.rows));
  if (!block_scaled) check_row_scales(given.scale_a, batch, a.rows);
  call.shape = batch;
  if (given.a.ndim() > 1) call.shape.push_back(a.rows);
  if (b_has_columns(given)) call.shape.push_back(b.cols);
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

  const auto place = [&](const Matrix& matrix, bool is_input, std::int64_t& ld,
                         std::int64_t& stride) {
    const Storage storage = storage_of(matrix, p.batch, is_input);
    ld = storage.ld;
    stride = storage.stride;
    return storage.transposed;
  };
  p.layout = (place(a, true, p.lda, p.stride_a) ? TILESMITH_TN : 0) |
             (place(b, true, p.ldb, p.stride_b) ? TILESMITH_NT : 0);
  if (c) place(*c, false, p.ldc, p.stride_c);
  if (d) place(*d, false, p.ldd, p.stride_d);
  if (c && d && overlap(given.c, given.out) &&
      (given.c.data() != given.out.data() || p.ldc != p.ldd || p.stride_c != p.stride_d)) {
    throw std::invalid_argument("out overlaps c; they must be the same view, or apart");
  }
  take_scales(p, given, block_scaled);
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
  take_matrices(call, given);
  call.on_gpu = is_on_gpu(given.a);

  problem.alpha = given.alpha;
  problem.beta = given.c.is_valid() ? given.beta : 0;
  problem.bias = given.bias.is_valid() ? 1 : 0;
  if (given.bias.is_valid()) check_vector("bias", given.bias, problem.n, false);
  problem.activation = constant_named<jit::Activation>(given.activation, "activation");
  call.function = given.function;
  cache::take_alignments(problem, operands);
  return call;
}

}  // namespace tilesmith::python
