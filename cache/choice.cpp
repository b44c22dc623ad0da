#include "cache/choice.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>
#include <variant>

#include "cache/generic.hpp"
#include "jit/compiler.hpp"
#include "jit/error.hpp"
#include "jit/space.hpp"

namespace tilesmith::cache {
namespace {

using jit::Operand;
using Accept = std::function<bool(const Choice&)>;

using jit::kOperands;
constexpr double kOtherTraitsDistance = 2;

double doublings(std::int64_t from, std::int64_t to) {
  const auto log_of = [](std::int64_t size) {
    return std::log2(std::max(static_cast<double>(size), 0.5));
  };
  return std::abs(log_of(from) - log_of(to));
}

/// Stricter than the key, which leaves out leading dimensions and the scalars' values.
bool is_very_problem(const jit::Problem& tuned, const jit::Problem& asked) {
  const auto same_placement = [&](Operand operand) {
    if (operand == Operand::c && !asked.reads_c()) return true;
    return tuned.placement(operand).ld == asked.placement(operand).ld &&
           (asked.batch == 1 || tuned.placement(operand).stride == asked.placement(operand).stride);
  };
  const bool same_scalars = asked.device_scalars || ((tuned.alpha == 1) == (asked.alpha == 1) &&
                                                     (tuned.beta == 1) == (asked.beta == 1));
  return distance(tuned, asked) == 0 && same_scalars &&
         std::ranges::all_of(kOperands, same_placement);
}

template <typename Winner>
Match match_of(const Winner& winner, const jit::Problem& problem, const jit::Device& device) {
  return entry_key(winner.problem, winner.device) == entry_key(problem, device) ? Match::exact
                                                                                : Match::nearest;
}

using AnyWinner = std::variant<const Entry*, const ShippedWinner*>;

/// The winners that may be offered this problem, closest first; of two as close, the one that was
/// tuned here. An exact one has distance 0.
std::vector<std::pair<double, AnyWinner>> closest_first(const Sources& sources,
                                                        const jit::Problem& problem,
                                                        const jit::Device& device) {
  std::vector<std::pair<double, AnyWinner>> ranked;
  const auto add = [&](const auto& winner) {
    if (winner.device.arch != device.arch || winner.problem.dtype != problem.dtype) return;
    if (!winner.general && !is_very_problem(winner.problem, problem)) return;
    const double traits = same_traits(winner.device, device) ? 0 : kOtherTraitsDistance;
    ranked.emplace_back(distance(winner.problem, problem) + traits, &winner);
  };
  std::ranges::for_each(sources.entries, add);
  std::ranges::for_each(sources.shipped, add);
  std::ranges::sort(ranked);
  return ranked;
}

/// A kernel without its image, if the configuration can be launched on this problem.
std::optional<jit::Kernel> unbuilt_kernel(const jit::StrategyPtr& strategy,
                                          const jit::Configuration& config,
                                          const jit::Problem& problem, const jit::Device& device) {
  if (!jit::point_of(*strategy, config)) return std::nullopt;
  try {
    if (!jit::is_valid(*strategy, config, problem, device)) return std::nullopt;
    jit::Kernel kernel{strategy, config, jit::specialization(*strategy, config, problem, device),
                       nullptr};
    if (jit::can_serve(kernel, problem, device)) return kernel;
  } catch (const jit::InputError&) {
    // An expression that fails on this problem, by overflow say, rules the configuration out.
  }
  return std::nullopt;
}

std::optional<Choice> offer(const Entry& entry, const Sources& /*sources*/,
                            const jit::Problem& problem, const jit::Device& device) {
  if (!jit::can_serve(entry.kernel, problem, device)) return std::nullopt;
  return Choice{match_of(entry, problem, device),
                false,
                entry.kernel,
                entry.problem,
                entry.time_us,
                entry.vendor_us};
}

std::optional<Choice> offer(const ShippedWinner& winner, const Sources& sources,
                            const jit::Problem& problem, const jit::Device& device) {
  for (const jit::StrategyPtr& strategy : sources.strategies()) {
    if (strategy->name != winner.strategy) continue;
    if (const auto kernel = unbuilt_kernel(strategy, winner.config, problem, device)) {
      return Choice{match_of(winner, problem, device),
                    true,
                    *kernel,
                    winner.problem,
                    winner.time_us,
                    winner.vendor_us};
    }
  }
  return std::nullopt;
}

std::optional<Choice> choose_winner(const Sources& sources, const jit::Problem& problem,
                                    const jit::Device& device, const Accept& accept) {
  for (const auto& [ignored, any] : closest_first(sources, problem, device)) {
    auto choice = std::visit(
        [&](const auto* winner) { return offer(*winner, sources, problem, device); }, any);
    if (choice && accept(*choice)) return choice;
  }
  return std::nullopt;
}

std::optional<jit::Kernel> default_kernel(const jit::StrategyPtr& strategy,
                                          const jit::Problem& problem, const jit::Device& device) {
  try {
    if (jit::why_not_applicable(*strategy, problem, device)) return std::nullopt;
    const auto config = jit::default_config(strategy, problem, device);
    return config ? unbuilt_kernel(strategy, *config, problem, device) : std::nullopt;
  } catch (const jit::InputError&) {
    return std::nullopt;
  }
}

/// Lower is better: code for this very architecture (sm_90a) first, then the lower estimate.
using Rank = std::pair<bool, std::int64_t>;

Rank rank_of(const jit::Kernel& kernel, const jit::Problem& problem, const jit::Device& device) {
  const bool portable =
      kernel.specialization.find(jit::arch_name(device.arch) + "a") == std::string::npos;
  constexpr std::int64_t kNoEstimate = std::numeric_limits<std::int64_t>::max();
  try {
    const jit::Space point = jit::enumerate_space(kernel.strategy, problem, device,
                                                  {.focused = false, .pinned = kernel.config});
    return {portable, point.estimate_ns.empty() ? kNoEstimate : point.estimate_ns.front()};
  } catch (const jit::InputError&) {
    return {portable, kNoEstimate};
  }
}

std::optional<Choice> choose_default(const Sources& sources, const jit::Problem& problem,
                                     const jit::Device& device, const Accept& accept) {
  std::multimap<Rank, jit::Kernel> ranked;
  for (const jit::StrategyPtr& strategy : sources.strategies()) {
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

}  // namespace

std::string_view name_of(Match match) {
  if (match == Match::exact) return "exact";
  return match == Match::nearest ? "nearest" : "default";
}

double distance(const jit::Problem& from, const jit::Problem& to) {
  double sum = doublings(from.m, to.m) + doublings(from.n, to.n) + doublings(from.k, to.k) +
               doublings(from.batch, to.batch);
  if (from.dtype != to.dtype)
    sum += jit::size_bytes(from.dtype) == jit::size_bytes(to.dtype) ? 1 : 8;
  if (from.out_dtype != to.out_dtype) sum += 1;
  if (from.layout != to.layout) sum += 2;
  for (const Operand operand : kOperands) {
    sum += doublings(jit::alignment(from, operand), jit::alignment(to, operand)) / 2;
  }
  for (const bool differs :
       {from.reads_c() != to.reads_c(), from.bias != to.bias,
        from.device_scalars != to.device_scalars, from.activation != to.activation,
        from.scale_a != to.scale_a, from.scale_b != to.scale_b, from.function != to.function}) {
    if (differs) sum += 0.25;
  }
  return sum;
}

bool same_traits(const jit::Device& first, const jit::Device& second) {
  const auto traits = [](const jit::Device& device) {
    return std::tie(device.arch, device.sm_count, device.l2_bytes, device.memory_bandwidth_gbs);
  };
  return traits(first) == traits(second);
}

bool may_serve(const Entry& entry, const jit::Problem& problem, const jit::Device& device) {
  return (entry.general || is_very_problem(entry.problem, problem)) &&
         jit::can_serve(entry.kernel, problem, device);
}

Choice choose(const Sources& sources, const jit::Problem& problem, const jit::Device& device,
              const Accept& accept) {
  const Accept any = [](const Choice&) { return true; };
  for (const auto step : {choose_winner, choose_default}) {
    if (auto choice = step(sources, problem, device, accept ? accept : any)) return *choice;
  }
  return {Match::untuned, false, generic_kernel(), std::nullopt, 0};
}

Choice choose(const std::vector<Entry>& entries, const jit::Problem& problem,
              const jit::Device& device) {
  return choose(Sources{entries, shipped_winners(device.arch)}, problem, device);
}

}  // namespace tilesmith::cache
