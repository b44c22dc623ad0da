// routing.h's calls on arrays, whose forms and places they check. Host memory is worked on there.
#pragma once

#include <array>
#include <cstdint>

#include "python/native/matrix.hpp"

namespace tilesmith::python {

// The caller has made these results, in the sizes and the order that routing.h gives.
void sort_tokens(const Array& choices, const Array& weights, std::int64_t experts,
                 const std::array<std::uintptr_t, 4>& results, std::uintptr_t stream);
void combine_rows(const Array& rows, const Array& places, std::uintptr_t sums,
                  std::uintptr_t stream);

}  // namespace tilesmith::python
