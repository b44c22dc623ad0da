#include "jit/strategy/sum_order.hpp"

#include <fmt/core.h>

#include "jit/strategy/definition.hpp"

namespace tilesmith::jit {
namespace {

/// Square, aligned and without an epilogue, so that only the types can rule a strategy out.
Problem plainest_with_types_of(const Problem& problem) {
  constexpr std::int64_t kSize = 1024;
  Problem plain;
  plain.m = plain.n = plain.k = kSize;
  plain.a.ld = plain.b.ld = plain.c.ld = plain.d.ld = kSize;
  plain.dtype = problem.dtype;
  plain.b_dtype = problem.b_dtype;
  plain.layout = Layout::nt;
  return plain;
}

}  // namespace

// Code for this very architecture comes first, as it does among defaults.
StrategyPtr canonical_strategy(const Problem& problem, const Device& device) {
  const Problem plain = plainest_with_types_of(problem);
  StrategyPtr portable;
  for (const StrategyPtr& strategy : builtin_strategies()) {
    const StrategyDefinition& definition = *strategy->definition;
    if (definition.sum_order.empty() || why_not_applicable(*strategy, plain, device)) continue;
    if (!definition.target.empty()) return strategy;
    if (!portable) portable = strategy;
  }
  return portable;
}

std::optional<std::string> why_other_order(const Strategy& strategy, const Problem& problem,
                                           const Device& device) {
  const std::string& own = strategy.definition->sum_order;
  const StrategyPtr canonical = canonical_strategy(problem, device);
  if (canonical && canonical->definition->sum_order == own) return std::nullopt;
  return fmt::format("its 'sum_order' is {}, and on {} invariant problems of these types have {}",
                     own, arch_name(device.arch),
                     canonical ? canonical->definition->sum_order : "none");
}

}  // namespace tilesmith::jit
