// Reads the arrays that hold a part for each expert, along their first dimension.
#pragma once

#include <cstdint>

#include "python/native/matrix.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::python {

/// The length of `offs` or `a_indices`, each of which is a contiguous vector of int32.
std::int64_t index_count(const char* name, const Array& array);

/// The first expert's bias or scales, which the others' must follow without gaps.
Array first_experts(const char* name, const Array& array, std::int64_t experts);

/// Makes a problem whose B is one packed weight that of the experts whose outputs it stacks.
void divide_weight(tilesmith_problem& problem, std::int64_t experts);

/// The library would take a stride of 0 between experts for a packed one.
void check_own_matrices(const Matrix& matrix, std::int64_t experts);

}  // namespace tilesmith::python
