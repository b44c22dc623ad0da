// Reads the scales of block-scaled fp8. Each has the shape of its matrix, with one entry for 128 of
// k, and either one for each row of a (or column of b) or one for 128 of them.
#pragma once

#include <cstdint>

#include "python/native/matrix.hpp"

namespace tilesmith::python {

/// Whether either scale of an e4m3 product can only be meant so.
bool are_block_scales(const Array& scale_a, const Array& scale_b, std::int64_t n, std::int64_t k);

// Each gives TILESMITH_SCALE_GROUP128 or TILESMITH_SCALE_BLOCK128.
std::int32_t block_scale_of_a(const Array& scales, std::int64_t m, std::int64_t k);
std::int32_t block_scale_of_b(const Array& scales, std::int64_t n, std::int64_t k);

}  // namespace tilesmith::python
