#include "python/native/routing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "python/native/quantise.hpp"
#include "python/native/status.hpp"
#include "python/native/types.hpp"
#include "tilesmith/routing.h"

// NOLINTBEGIN(performance-no-int-to-ptr): Python passes addresses as numbers.
namespace tilesmith::python {
namespace {

void check_matrix(const char* name, const Array& array, const Array& neighbour) {
  if (array.ndim() != 2 || !is_contiguous(array)) {
    throw std::invalid_argument(fmt::format("{} has shape {}; it must be a contiguous matrix", name,
                                            to_text(shape_of(array))));
  }
  if (!on_one_device(array, neighbour))
    throw std::invalid_argument(fmt::format("{} is not on the other array's device", name));
}

}  // namespace

void sort_tokens(const Array& choices, const Array& weights, std::int64_t experts,
                 const std::array<std::uintptr_t, 4>& results, std::uintptr_t stream) {
  if (choices.dtype() != nanobind::dtype<std::int64_t>())
    throw nanobind::type_error("choices must be int64");
  check_matrix("choices", choices, weights);
  check_matrix("weights", weights, choices);
  if (!std::ranges::equal(shape_of(weights), shape_of(choices))) {
    throw std::invalid_argument(fmt::format("weights has shape {}, but choices has {}",
                                            to_text(shape_of(weights)),
                                            to_text(shape_of(choices))));
  }
  const auto [offsets, a_indices, scale_d, places] = results;
  check(tilesmith_sort_tokens(
      shape_of(choices)[0], shape_of(choices)[1], experts,
      static_cast<const std::int64_t*>(choices.data()),
      static_cast<tilesmith_dtype>(dtype_of("weights", weights)), weights.data(),
      reinterpret_cast<std::int32_t*>(offsets), reinterpret_cast<std::int32_t*>(a_indices),
      reinterpret_cast<float*>(scale_d), reinterpret_cast<std::int32_t*>(places),
      stream_for(choices, stream)));
}

void combine_rows(const Array& rows, const Array& places, std::uintptr_t sums,
                  std::uintptr_t stream) {
  require_dtype("places", places, TILESMITH_I32, "indices are");
  check_matrix("rows", rows, places);
  check_matrix("places", places, rows);
  if (rows.shape(0) != places.size()) {
    throw std::invalid_argument(fmt::format("there are {} rows, but the tokens made {} choices",
                                            rows.shape(0), places.size()));
  }
  check(tilesmith_combine_rows(shape_of(places)[0], shape_of(places)[1], shape_of(rows)[1],
                               static_cast<tilesmith_dtype>(dtype_of("rows", rows)), rows.data(),
                               static_cast<const std::int32_t*>(places.data()),
                               reinterpret_cast<void*>(sums), stream_for(rows, stream)));
}

}  // namespace tilesmith::python
// NOLINTEND(performance-no-int-to-ptr)
