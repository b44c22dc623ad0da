// The order in which an invariant problem's sums are made. docs/invariant.md has the promise.
#pragma once

#include <optional>
#include <string>

#include "jit/strategy/strategy.hpp"

namespace tilesmith::jit {

/// All code for an invariant problem is compiled with this. Left to itself, the compiler fuses a
/// product with a sum in one kernel and not in the next, and the two round differently.
inline constexpr const char* kUnfusedOption = "--fmad=false";

/// The built-in strategy whose `sum_order` serves invariant problems of these input types on this
/// device; null if there is none. Nothing else about the problem has a say, and no cache has.
StrategyPtr canonical_strategy(const Problem& problem, const Device& device);

/// Why the strategy's order is not that one; nothing if it is.
std::optional<std::string> why_other_order(const Strategy& strategy, const Problem& problem,
                                           const Device& device);

}  // namespace tilesmith::jit
