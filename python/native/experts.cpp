#include "python/native/experts.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "jit/problem/packing.hpp"

namespace tilesmith::python {

std::int64_t index_count(const char* name, const Array& array) {
  if (array.dtype() != nanobind::dtype<std::int32_t>())
    throw nanobind::type_error(fmt::format("{} must be int32", name).c_str());
  if (array.ndim() != 1 || !is_contiguous(array)) {
    throw std::invalid_argument(fmt::format("{} has shape {}; it must be a contiguous vector", name,
                                            to_text(shape_of(array))));
  }
  return shape_of(array)[0];
}

Array first_experts(const char* name, const Array& array, std::int64_t experts) {
  if (!array.is_valid()) return {};
  if (array.ndim() == 0 || shape_of(array)[0] != experts) {
    throw std::invalid_argument(
        fmt::format("{} has shape {}; its first dimension must be the {} experts", name,
                    to_text(shape_of(array)), experts));
  }
  const auto each = static_cast<std::int64_t>(array.size()) / experts;
  if (experts > 1 && each > 0 && array.stride(0) != each) {
    throw std::invalid_argument(
        fmt::format("{} has shape {} and strides {}; each expert's must follow the one before",
                    name, to_text(shape_of(array)), to_text({array.stride_ptr(), array.ndim()})));
  }
  const std::vector<std::size_t> shape(array.shape_ptr() + 1, array.shape_ptr() + array.ndim());
  return {array.data(),           shape.size(),  shape.data(),        nanobind::handle(),
          array.stride_ptr() + 1, array.dtype(), array.device_type(), array.device_id()};
}

void divide_weight(tilesmith_problem& p, std::int64_t experts) {
  if (experts == 1) return;
  const bool is_fp8 = p.dtype == TILESMITH_E4M3;
  const int step = is_fp8 ? jit::kBlockLines : jit::kStripColumns;
  if (p.n % (experts * step) != 0) {
    throw std::invalid_argument(
        fmt::format("the weight has {} outputs; each of the {} experts must get a multiple of {}",
                    p.n, experts, step));
  }
  if (p.scale_b == TILESMITH_SCALE_TENSOR)
    throw std::invalid_argument("packed experts cannot share one scale; give each output its own");
  if (is_fp8 && p.scale_b != TILESMITH_SCALE_BLOCK128) {
    throw std::invalid_argument(
        "packed fp8 experts need scales of 128 x 128 blocks; pass others as scale_b, unpacked");
  }
  p.n /= experts;
}

void check_own_matrices(const Matrix& matrix, std::int64_t experts) {
  if (experts <= 1 || matrix.batch_stride != 0 || matrix.rows == 0 || matrix.cols == 0) return;
  throw std::invalid_argument(fmt::format(
      "the experts share one matrix of {}, but each needs its own. tilesmith never copies; make it "
      "contiguous",
      matrix.name));
}

}  // namespace tilesmith::python
