#include "tuner/search/seeds.hpp"

#include <algorithm>
#include <utility>

#include "cache/choice/choice.hpp"
#include "jit/base/rounding.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kSeeds = 24;
constexpr std::size_t kSeedsCompiled = 6;

// In the units of cache::distance: doublings of one size.
constexpr double kPerPlace = 0.6;
constexpr double kOtherGpu = 1;
constexpr double kStandIn = 0.5;
constexpr double kOneExpert = 3;
constexpr double kFarthestCompiled = 7;

}  // namespace

double remoteness(const jit::Problem& tuned, const jit::Problem& wanted) {
  jit::Problem plain = wanted;
  plain.batch = 1;
  plain.beta = 0;
  plain.bias = plain.device_scalars = false;
  plain.activation = jit::Activation::none;
  plain.scale_a = plain.scale_b = jit::Scale::none;
  plain.function = nullptr;
  plain.a_rows = 0;
  plain.scale_d = plain.interleaved = false;
  plain.gate = jit::Gate::none;
  // A batch fills the GPU as its matrices would if they were stacked.
  jit::Problem stacked = plain;
  if (__builtin_mul_overflow(wanted.m, wanted.batch, &stacked.m)) stacked = plain;
  // One expert's share suggests tiles, though not how they fill the GPU.
  jit::Problem share = plain;
  std::int64_t& divided = wanted.grouped_k ? share.k : share.m;
  divided = jit::ceil_div(divided, std::max<std::int64_t>(std::exchange(share.experts, 0), 1));
  share.grouped_k = false;
  return std::min({cache::distance(tuned, wanted), cache::distance(tuned, plain) + kStandIn,
                   cache::distance(tuned, stacked) + kStandIn,
                   cache::distance(tuned, share) + kOneExpert});
}

void add_precedents(std::vector<Precedent>& precedents, const cache::Entry& entry,
                    const jit::Device& device) {
  double handicap = cache::same_traits(entry.device, device) ? 0 : kOtherGpu;
  precedents.push_back({entry.problem, entry.kernel.strategy->name, entry.kernel.config, handicap});
  for (const cache::RunnerUp& runner_up : entry.runners_up) {
    handicap += kPerPlace;
    precedents.push_back({entry.problem, runner_up.strategy, runner_up.config, handicap});
  }
}

void add_shipped_precedents(std::vector<Precedent>& precedents, const jit::Device& device) {
  for (const cache::ShippedWinner& winner : cache::shipped_winners(device.arch)) {
    precedents.push_back({winner.problem, winner.strategy, winner.config,
                          cache::same_traits(winner.device, device) ? 0 : kOtherGpu});
  }
}

std::vector<Seed> choose_seeds(const std::vector<Precedent>& precedents,
                               const jit::Problem& problem,
                               const std::vector<jit::StrategyPtr>& strategies) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t i = 0; i < precedents.size(); ++i) {
    const Precedent& precedent = precedents[i];
    if (std::ranges::any_of(strategies, [&](const jit::StrategyPtr& strategy) {
          return strategy->name == precedent.strategy;
        })) {
      ranked.emplace_back(remoteness(precedent.problem, problem) + precedent.handicap, i);
    }
  }
  std::ranges::sort(ranked);

  std::vector<Seed> seeds;
  for (const auto& [apart, i] : ranked) {
    const Precedent& precedent = precedents[i];
    if (std::ranges::any_of(seeds, [&](const Seed& seed) {
          return seed.strategy == precedent.strategy && seed.config == precedent.config;
        })) {
      continue;
    }
    const bool compile = seeds.size() < kSeedsCompiled && apart <= kFarthestCompiled;
    seeds.push_back({precedent.strategy, precedent.config, compile ? Need::any : Need::gpu});
    if (seeds.size() == kSeeds) break;
  }
  return seeds;
}

}  // namespace tilesmith::tuner
