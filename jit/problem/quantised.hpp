// The rules of packed weights and of block-scaled fp8.
#pragma once

#include "jit/problem/problem.hpp"

namespace tilesmith::jit {

/// Throws InputError, with the rule that the problem breaks. Its placements need not be completed.
void check_quantisation(const Problem& problem);

}  // namespace tilesmith::jit
