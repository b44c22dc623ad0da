#include "cache/choice/defaults.hpp"

#include <limits>
#include <map>

#include "jit/base/error.hpp"
#include "jit/strategy/space.hpp"

namespace tilesmith::cache {
namespace {

std::optional<jit::Kernel> default_kernel(const jit::StrategyPtr& strategy,
                                          const jit::Problem& problem, const jit::Device& device) {
  try {
    const auto config = jit::default_config(strategy, problem, device);
    return config ? unbuilt_kernel(strategy, *config, problem, device) : std::nullopt;
  } catch (const jit::InputError&) {
    return std::nullopt;
  }
}

/// Lower is better: code for this very architecture (sm_90a) first, then the lower estimate. True
/// f32 has no such code, and must be able to win an emulated problem.
using Rank = std::pair<bool, double>;

Rank rank_of(const jit::Kernel& kernel, const jit::Problem& problem, const jit::Device& device) {
  const bool portable =
      problem.dtype == jit::DType::f32_emulated ||
      kernel.specialization.find(jit::arch_name(device.arch) + "a") == std::string::npos;
  return {portable,
          estimate_ns(kernel, problem, device).value_or(std::numeric_limits<double>::infinity())};
}

}  // namespace

std::optional<Choice> choose_default(const Sources& sources, const jit::Problem& problem,
                                     const jit::Device& device, const Accept& accept) {
  std::multimap<Rank, jit::Kernel> ranked;
  for (const jit::StrategyPtr& strategy : sources.strategies(problem)) {
    if (const auto kernel = default_kernel(strategy, problem, device)) {
      ranked.emplace(rank_of(*kernel, problem, device), *kernel);
    }
  }
  for (const auto& [rank, kernel] : ranked) {
    Choice choice{Match::untuned, false, kernel, std::nullopt, 0};
    if (accept(choice)) return choice;
  }
  return std::nullopt;
}

}  // namespace tilesmith::cache
