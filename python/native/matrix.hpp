// Reads a strided array as a batch of matrices. What cannot be read in place is a ValueError.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tilesmith::python {

/// Not `is_valid()` if the argument was None.
using Array = nanobind::ndarray<nanobind::ro>;
using Shape = std::vector<std::int64_t>;

std::span<const std::int64_t> shape_of(const Array& array);
/// As Python prints a tuple.
std::string to_text(std::span<const std::int64_t> sizes);

/// The dimensions before the last two, broadcast as in NumPy.
Shape batch_shape(const Array& a, const Array& b);

/// Strides are in elements.
struct Matrix {
  const char* name = "";
  std::int64_t rows = 1, cols = 1;
  std::int64_t row_stride = 0, col_stride = 0, batch_stride = 0;
};

/// The array's last dimensions are the rows and the columns, of which a vector lacks one.
Matrix matrix_of(const char* name, const Array& array, const Shape& batch, bool has_rows,
                 bool has_cols);

Matrix transpose(const Matrix& matrix);

/// Whether the batch's rows are evenly spaced, so that they make one tall matrix.
bool stacks(const Matrix& matrix);
Matrix stacked(Matrix matrix, std::int64_t batch);

/// In tilesmith.h's terms, with 0 and TILESMITH_PACKED wherever they apply.
struct Storage {
  bool transposed = false;
  std::int64_t ld = 0;
  std::int64_t stride = 0;
};
Storage storage_of(const Matrix& matrix, std::int64_t batch, bool may_transpose);

bool is_on_gpu(const Array& array);
bool on_one_device(const Array& x, const Array& y);
bool is_contiguous(const Array& array);
/// True only where that is certain: views with gaps may interleave.
bool overlap(const Array& x, const Array& y);

}  // namespace tilesmith::python
