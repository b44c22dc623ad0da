#include "cache/choice/choice.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <type_traits>
#include <utility>
#include <variant>

#include "cache/choice/defaults.hpp"
#include "cache/choice/generic.hpp"

namespace tilesmith::cache {
namespace {

/// With an entry closer than this, the user has tuned this neighbourhood: nothing is compiled.
constexpr double kNearbyDistance = 2;
/// Predictions are trusted less from afar: each unit of distance adds this share to the time.
constexpr double kDoubtPerDistance = 0.02;
/// A shipped winner costs a compile, so it must promise this much more than an entry.
constexpr double kShippedHandicap = 1.1;
/// Likewise for a binary that is not loaded, where that counts. More would spare more loads, but
/// the problem keeps the slower kernel for good.
constexpr double kLoadHandicap = 1.1;
constexpr double kUnknown = std::numeric_limits<double>::infinity();

template <typename Winner>
Match match_of(const Winner& winner, const jit::Problem& problem, const jit::Device& device) {
  return entry_key(winner.problem, winner.device) == entry_key(problem, device) ? Match::exact
                                                                                : Match::nearest;
}

/// Whether two products have the same B, as a layer has at two batch sizes.
bool share_weight(const jit::Problem& first, const jit::Problem& second) {
  return first.n > 0 && first.n == second.n && first.k == second.k && first.batch == second.batch &&
         first.layout == second.layout && first.experts == second.experts &&
         first.grouped_k == second.grouped_k && first.gated() == second.gated();
}

struct Candidate {
  double distance = 0;  ///< 0 for an exact match.
  std::variant<const Entry*, const ShippedWinner*> winner;
  std::int64_t m = 0;
  bool same_weight = false;
  bool considered = false;
  mutable std::optional<std::optional<Choice>> offered{};  ///< Once it has been examined.
};

bool is_weights_own(const Candidate& candidate, std::int64_t least_m, std::int64_t most_m) {
  return !candidate.considered && candidate.same_weight && candidate.m >= least_m &&
         candidate.m <= most_m;
}

std::optional<Choice> offer(const Entry& entry, const Sources& /*sources*/,
                            const jit::Problem& problem, const jit::Device& device) {
  return choice_of(entry, problem, device);
}

jit::StrategyPtr strategy_named(const std::string& name, const Sources& sources,
                                const jit::Problem& problem) {
  if (sources.strategy_named) return sources.strategy_named(name);
  for (const jit::StrategyPtr& strategy : sources.strategies(problem)) {
    if (strategy->name == name) return strategy;
  }
  return nullptr;
}

std::optional<Choice> offer(const ShippedWinner& winner, const Sources& sources,
                            const jit::Problem& problem, const jit::Device& device) {
  const jit::StrategyPtr strategy = strategy_named(winner.strategy, sources, problem);
  if (!strategy) return std::nullopt;
  const auto kernel = unbuilt_kernel(strategy, winner.config, problem, device);
  if (!kernel) return std::nullopt;
  return Choice{match_of(winner, problem, device),
                true,
                *kernel,
                winner.problem,
                winner.time_us,
                winner.vendor_us};
}

struct Rival {
  Choice choice;
  double distance = 0;
  double estimate_ns = 0;  ///< On this problem; 0 if there is none.
  double log_scale = 0;    ///< Of its measured microseconds over its own problem's estimate.
  double cost = kUnknown;
};

/// The estimate, scaled to measured times. Unlike the distance, it sees half-empty tiles and waves.
/// How far it was off on a winner's own problem says less the further away that is, and the lowest
/// of many predictions would be the luckiest. So from afar, the strategy's usual scale counts more.
void predict(std::vector<Rival>& rivals, double floor_us) {
  std::map<std::string_view, std::pair<double, int>> log_scales;  // Each strategy's sum and count.
  for (const Rival& rival : rivals) {
    if (rival.estimate_ns == 0) continue;
    auto& [sum, count] = log_scales[rival.choice.kernel.strategy->source_hash];
    sum += rival.log_scale;
    ++count;
  }
  for (Rival& rival : rivals) {
    if (rival.estimate_ns == 0) continue;
    const auto [sum, count] = log_scales.at(rival.choice.kernel.strategy->source_hash);
    const double scale =
        std::exp(std::lerp(sum / count, rival.log_scale, 1 / (1 + rival.distance)));
    rival.cost = std::max(floor_us, rival.estimate_ns * scale) *
                 (1 + kDoubtPerDistance * rival.distance) *
                 (rival.choice.shipped ? kShippedHandicap : 1);
  }
}

/// Offers winners to the caller, each at most once.
class Contest {
 public:
  Contest(const Sources& sources, const jit::Problem& problem, const jit::Device& device,
          const Accept& accept)
      : sources_(sources), problem_(problem), device_(device), accept_(accept) {}

  /// Adds those that may be offered this problem. Of two as close, the earlier one comes first.
  template <typename Winner>
  void enter(const std::vector<Winner>& winners) {
    for (const Winner& winner : winners) {
      if (winner.device.arch != device_.arch || winner.problem.operation != problem_.operation ||
          info_of(winner.problem.dtype).family != info_of(problem_.dtype).family ||
          (!winner.general && !is_very_problem(winner.problem, problem_))) {
        continue;
      }
      candidates_.push_back({distance(winner.problem, problem_) + distance(winner.device, device_),
                             &winner, winner.problem.m, share_weight(winner.problem, problem_)});
    }
    std::ranges::stable_sort(candidates_, {}, &Candidate::distance);
    if (!winners.empty() && std::is_same_v<Winner, ShippedWinner>) most_rivals_ *= 2;
  }

  [[nodiscard]] bool has_nearby() const {
    return std::ranges::any_of(candidates_, [&](const Candidate& candidate) {
      return !candidate.considered && candidate.distance < kNearbyDistance && choice_for(candidate);
    });
  }

  /// The estimate scales well with m but poorly with n and k, and the lowest of many predictions is
  /// often the most mistaken. So between two winners of one weight, that weight's come first.
  std::optional<Choice> best() {
    const std::int64_t m = problem_.m;
    const auto below_us = same_weight_us(m - m / 2, m);
    const bool is_between = below_us && std::ranges::any_of(candidates_, [&](const Candidate& one) {
                              return is_weights_own(one, m, 2 * m) && choice_for(one);
                            });
    // No prediction beats what fewer rows of the same weight took.
    const double floor_us = is_between ? *below_us : 0;
    if (is_between) {
      if (auto choice = among([](const Candidate& one) { return one.same_weight; }, floor_us))
        return choice;
    }
    return among([](const Candidate&) { return true; }, floor_us);
  }

  /// Ranks the closest of those that `takes_part`; if all are refused, the next closest.
  std::optional<Choice> among(bool (*takes_part)(const Candidate&), double floor_us = 0) {
    std::vector<Rival> rivals;
    for (Candidate& candidate : candidates_) {
      if (candidate.considered || !takes_part(candidate)) continue;
      candidate.considered = true;
      if (const auto& choice = choice_for(candidate))
        rivals.push_back(rival_of(*choice, candidate));
      if (rivals.size() < most_rivals_) continue;
      if (auto best = best_accepted(std::exchange(rivals, {}), floor_us)) return best;
    }
    return best_accepted(std::move(rivals), floor_us);
  }

 private:
  /// The shortest time of this weight's winners in a range of m, if any of them can serve.
  [[nodiscard]] std::optional<double> same_weight_us(std::int64_t least_m,
                                                     std::int64_t most_m) const {
    std::optional<double> shortest;
    for (const Candidate& candidate : candidates_) {
      if (!is_weights_own(candidate, least_m, most_m)) continue;
      if (const auto& choice = choice_for(candidate))
        shortest = std::min(shortest.value_or(kUnknown), choice->time_us);
    }
    return shortest;
  }

  [[nodiscard]] const std::optional<Choice>& choice_for(const Candidate& candidate) const {
    const auto examine = [&](const auto* winner) {
      return offer(*winner, sources_, problem_, device_);
    };
    if (!candidate.offered) candidate.offered.emplace(std::visit(examine, candidate.winner));
    return *candidate.offered;
  }

  [[nodiscard]] Rival rival_of(const Choice& choice, const Candidate& candidate) const {
    const auto here_ns = estimate_ns(choice.kernel, problem_, device_);
    const auto there_ns = std::visit(
        [&](const auto* winner) {
          return estimate_ns(choice.kernel, winner->problem, winner->device);
        },
        candidate.winner);
    if (!here_ns || !there_ns || choice.time_us <= 0) return {choice, candidate.distance};
    return {choice, candidate.distance, *here_ns, std::log(choice.time_us / *there_ns)};
  }

  /// They come closest first. One without a prediction stays ahead only if it is closer than all
  /// that have one.
  [[nodiscard]] std::optional<Choice> best_accepted(std::vector<Rival> rivals,
                                                    double floor_us) const {
    predict(rivals, floor_us);
    for (Rival& rival : rivals) {
      if (sources_.is_loaded && !sources_.is_loaded(rival.choice.kernel))
        rival.cost *= kLoadHandicap;
    }
    const auto predicted =
        std::ranges::find_if(rivals, [](const Rival& rival) { return rival.cost != kUnknown; });
    std::ranges::stable_sort(predicted, rivals.end(), {}, &Rival::cost);
    for (const Rival& rival : rivals) {
      if (accept_(rival.choice)) return rival.choice;
    }
    return std::nullopt;
  }

  const Sources& sources_;
  const jit::Problem& problem_;
  const jit::Device& device_;
  const Accept& accept_;
  std::vector<Candidate> candidates_;
  std::size_t most_rivals_ = kMostRivals;
};

std::optional<Choice> choose_winner(const Sources& sources, const jit::Problem& problem,
                                    const jit::Device& device, const Accept& accept) {
  Contest contest(sources, problem, device, accept);
  const auto exact = [](const Candidate& one) { return one.distance == 0; };
  contest.enter(sources.entries);
  auto choice = contest.among(exact);
  if (!choice && contest.has_nearby()) choice = contest.best();
  if (choice) return choice;

  contest.enter(sources.shipped(device.arch));
  choice = contest.among(exact);
  return choice ? choice : contest.best();
}

}  // namespace

std::string_view name_of(Match match) {
  if (match == Match::exact) return "exact";
  return match == Match::nearest ? "nearest" : "default";
}

const std::vector<jit::StrategyPtr>& builtins_for(const jit::Problem& problem) {
  return problem.is_gemm() ? jit::builtin_strategies() : jit::builtin_operation_strategies();
}

bool may_serve(const Entry& entry, const jit::Problem& problem, const jit::Device& device) {
  return (entry.general || is_very_problem(entry.problem, problem)) &&
         jit::can_serve(entry.kernel, problem, device);
}

std::optional<Choice> choice_of(const Entry& entry, const jit::Problem& problem,
                                const jit::Device& device) {
  if (!may_serve(entry, problem, device)) return std::nullopt;
  return Choice{match_of(entry, problem, device),
                false,
                entry.kernel,
                entry.problem,
                entry.time_us,
                entry.vendor_us};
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
  return choose(Sources{entries}, problem, device);
}

}  // namespace tilesmith::cache
