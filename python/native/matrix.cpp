#include "python/native/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "tilesmith/tilesmith.h"

namespace tilesmith::python {
namespace {

bool is_row_major(const Matrix& x) {
  return (x.cols == 1 || x.col_stride == 1) && (x.rows == 1 || x.row_stride >= x.cols);
}

/// The one stride that steps through the array's first `dims` dimensions, broadcast to `batch`.
std::int64_t batch_stride_of(const char* name, const Array& array, std::size_t dims,
                             const Shape& batch) {
  std::int64_t stride = 0;
  std::int64_t count = 1;
  for (std::size_t back = 1; back <= batch.size(); ++back) {
    const std::int64_t size = batch[batch.size() - back];
    if (size == 1) continue;
    const bool shared = back > dims || array.shape(dims - back) == 1;
    const std::int64_t step = shared ? 0 : array.stride(dims - back);
    if (count == 1) stride = step;
    if (step < 0 || step != stride * count) {
      throw std::invalid_argument(fmt::format(
          "{} has shape {} and strides {}, so no one stride steps through the batch {}. tilesmith "
          "never copies; expand it to the batch and make it contiguous",
          name, to_text(shape_of(array)), to_text({array.stride_ptr(), array.ndim()}),
          to_text(batch)));
    }
    count *= size;
  }
  return stride;
}

}  // namespace

std::span<const std::int64_t> shape_of(const Array& array) {
  return {array.shape_ptr(), array.ndim()};
}

std::string to_text(std::span<const std::int64_t> sizes) {
  return fmt::format("({}{})", fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
}

Shape batch_shape(const Array& a, const Array& b) {
  Shape batch(std::max({a.ndim(), b.ndim(), std::size_t{2}}) - 2, 1);
  for (const Array* array : {&a, &b}) {
    for (std::size_t back = 1; back + 2 <= array->ndim(); ++back) {
      const std::int64_t size = shape_of(*array)[array->ndim() - 2 - back];
      std::int64_t& common = batch[batch.size() - back];
      if (common == 1) common = size;
      if (size != 1 && size != common) {
        throw std::invalid_argument(fmt::format("the batches of a {} and b {} do not broadcast",
                                                to_text(shape_of(a)), to_text(shape_of(b))));
      }
    }
  }
  return batch;
}

Matrix matrix_of(const char* name, const Array& array, const Shape& batch, bool has_rows,
                 bool has_cols) {
  Matrix matrix{name};
  std::size_t dims = array.ndim();
  if (has_cols) {
    matrix.cols = shape_of(array)[--dims];
    matrix.col_stride = array.stride(dims);
  }
  if (has_rows) {
    matrix.rows = shape_of(array)[--dims];
    matrix.row_stride = array.stride(dims);
  }
  if (array.size() > 0 && std::ranges::find(batch, 0) == batch.end()) {
    matrix.batch_stride = batch_stride_of(name, array, dims, batch);
  }
  return matrix;
}

Matrix transpose(const Matrix& x) {
  return {x.name, x.cols, x.rows, x.col_stride, x.row_stride, x.batch_stride};
}

bool stacks(const Matrix& x) {
  if (x.rows == 1) return is_row_major(x) && x.batch_stride >= x.cols;
  return is_row_major(x) && x.batch_stride == x.rows * x.row_stride;
}

Matrix stacked(Matrix matrix, std::int64_t batch) {
  if (matrix.rows == 1) matrix.row_stride = matrix.batch_stride;
  matrix.rows *= batch;
  return matrix;
}

Storage storage_of(const Matrix& matrix, std::int64_t batch, bool may_transpose) {
  if (matrix.rows == 0 || matrix.cols == 0 || batch == 0) return {false, 0, TILESMITH_PACKED};
  // A single column can be read either way, and long contiguous runs are the fast one.
  const bool transposed = may_transpose && is_row_major(transpose(matrix)) &&
                          (!is_row_major(matrix) || matrix.rows > matrix.cols);
  const Matrix stored = transposed ? transpose(matrix) : matrix;
  if (!is_row_major(stored)) {
    throw std::invalid_argument(fmt::format(
        "{} is {} x {} with strides ({}, {}), but its {} must be contiguous, in order and apart. "
        "tilesmith never copies; make it contiguous",
        matrix.name, matrix.rows, matrix.cols, matrix.row_stride, matrix.col_stride,
        may_transpose ? "rows or its columns" : "rows"));
  }
  const std::int64_t ld = stored.rows == 1 ? stored.cols : stored.row_stride;
  const bool packed_batch = batch == 1 || stored.batch_stride == stored.rows * ld;
  return {transposed, ld == stored.cols ? 0 : ld,
          packed_batch ? TILESMITH_PACKED : stored.batch_stride};
}

bool is_on_gpu(const Array& array) {
  return array.device_type() == nanobind::device::cuda::value ||
         array.device_type() == nanobind::device::cuda_managed::value;
}

bool on_one_device(const Array& x, const Array& y) {
  return x.device_type() == y.device_type() && x.device_id() == y.device_id();
}

bool is_contiguous(const Array& array) {
  std::int64_t count = 1;
  for (std::size_t i = array.ndim(); i-- > 0;) {
    if (array.shape(i) != 1 && array.stride(i) != count) return array.size() == 0;
    count *= shape_of(array)[i];
  }
  return true;
}

bool overlap(const Array& x, const Array& y) {
  if (x.size() == 0 || y.size() == 0) return false;
  const auto start = [](const Array& array) {
    return reinterpret_cast<std::uintptr_t>(array.data());
  };
  const auto has_no_gaps = [](const Array& array) {
    std::int64_t last = 0;
    for (std::size_t i = 0; i < array.ndim(); ++i) {
      last += (shape_of(array)[i] - 1) * array.stride(i);
    }
    return last + 1 == static_cast<std::int64_t>(array.size());
  };
  const auto starts_within = [&](const Array& inner, const Array& outer) {
    return has_no_gaps(outer) && start(inner) - start(outer) < outer.nbytes();
  };
  return start(x) == start(y) || starts_within(x, y) || starts_within(y, x);
}

}  // namespace tilesmith::python
