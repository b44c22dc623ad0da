// The rules of experts, gathered rows, the factors of D's rows, and gates.
#pragma once

#include <cstdint>

#include "jit/problem/problem.hpp"

namespace tilesmith::jit {

/// Kernels keep a table of the experts in shared memory.
inline constexpr std::int64_t kMostExperts = 1024;

/// Throws InputError, with the rule that the problem breaks. Its placements need not be completed.
void check_routing(const Problem& problem);

/// Throws InputError if the problem uses any of these: a transposed one would mean something else.
void check_no_routing_in_column_major(const Problem& problem);

}  // namespace tilesmith::jit
