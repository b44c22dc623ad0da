// An array's type as a constant of tilesmith.h. A wrong one is a TypeError.
#pragma once

#include <cstdint>

#include "python/native/matrix.hpp"

namespace tilesmith::python {

std::int32_t dtype_of(const char* name, const Array& array);

/// An absent array passes. The message ends "but `reason` `dtype`".
void require_dtype(const char* name, const Array& array, std::int32_t dtype, const char* reason);

}  // namespace tilesmith::python
