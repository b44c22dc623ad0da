#include "jit/strategy/space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"
#include "jit/strategy/definition.hpp"

namespace tilesmith::jit {
namespace {

constexpr std::string_view kVisits = "partial combinations to test";
constexpr std::string_view kPoints = "valid configurations";
/// A walk this long has a sample taken, of about half as many steps, to see if it can ever end
/// well.
constexpr std::uint64_t kVisitsBeforeSampling = 2'000'000;

/// Estimates of one count, each right on average but for the odd very large one.
class Estimates {
 public:
  void add(double estimate) {
    ++count_;
    sum_ += estimate;
    squares_ += estimate * estimate;
  }

  /// By five standard errors. What the sample missed can only add to a count.
  [[nodiscard]] bool surely_over(std::uint64_t limit) const {
    const double mean = sum_ / count_;
    const double error = std::sqrt(std::max(0.0, squares_ / count_ - mean * mean) / count_);
    return mean - 5 * error > static_cast<double>(limit) + 1;
  }

 private:
  double count_ = 0, sum_ = 0, squares_ = 0;
};

/// Depth first, testing each condition as soon as its parameters are bound.
class Walk {
 public:
  Walk(const StrategyPtr& strategy, const Problem& problem, const Device& device,
       const Configuration& pinned, const std::vector<Expression>& focus)
      : definition_(*strategy->definition),
        evaluate_(definition_.program, problem, device),
        levels_(strategy->parameters.size() + 1),
        empty_output_(has_empty_output(problem)) {
    space_.strategy = strategy;
    for (std::size_t i = 0; i + 1 < levels_.size(); ++i)
      levels_[i].end = definition_.values[i].size();
    for (const auto& [name, value] : pinned) pin(name, value);
    for (std::size_t i = levels_.size() - 1; i-- > 0;) {
      levels_[i].combinations = levels_[i + 1].combinations * (levels_[i].end - levels_[i].begin);
    }
    space_.combinations = levels_[0].combinations;
    add_conditions(definition_.constraints);
    add_conditions(focus);
  }

  /// Call once. The space may be empty.
  Space run() {
    visit(0, 0);
    for (const Level& level : levels_) {
      for (const Check& check : level.checks) {
        const Origin& origin = definition_.program.origin(check.condition);
        space_.removals.push_back({origin.text, origin.place, check.failures * level.combinations});
      }
    }
    if (definition_.estimate) {
      space_.estimate_ns.reserve(space_.points.size());
      std::vector<std::int64_t> values;
      // The walk left the evaluator in the middle of a branch.
      for (std::size_t i = 0; i + 1 < levels_.size(); ++i) evaluate_.bind(i, 0);
      for (const Point point : space_.points) {
        values_at(definition_, point, values);
        evaluate_.bind_all(values);
        space_.estimate_ns.push_back(empty_output_ ? 0 : evaluate_(*definition_.estimate));
      }
    }
    return std::move(space_);
  }

  [[nodiscard]] bool failed(Expression condition) const {
    return std::ranges::any_of(levels_[condition.level()].checks, [&](const Check& check) {
      return check.condition.node == condition.node && check.failures > 0;
    });
  }

 private:
  struct Check {
    Expression condition;
    std::uint64_t failures = 0;
  };

  /// Where as many parameters are bound as the level's number.
  struct Level {
    std::vector<Check> checks;
    std::size_t begin = 0, end = 0;  ///< The next parameter's value indices.
    std::uint64_t combinations = 1;  ///< Of the unbound parameters.
  };

  void pin(const std::string& name, const Value& value) {
    const std::vector<std::string>& names = definition_.program.parameter_names;
    const std::size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) {
      throw InputError(fmt::format("{}: there is no parameter '{}'; {}", definition_.origin, name,
                                   suggest(name, names)));
    }
    const std::vector<Value>& values = space_.strategy->parameters[index].values;
    Level& level = levels_[index];
    level.begin = std::ranges::find(values, value) - values.begin();
    level.end = level.begin + 1;
    if (level.begin == values.size()) {
      throw InputError(fmt::format("{}: {} has no value {}; choose a listed one, or add it",
                                   definition_.origin, name, to_text(value)));
    }
  }

  void add_conditions(const std::vector<Expression>& conditions) {
    for (const Expression& condition : conditions) {
      levels_[condition.level()].checks.push_back({condition});
      last_checked_ = std::max<std::size_t>(last_checked_, condition.level());
    }
  }

  [[noreturn]] void too_large(std::uint64_t limit, std::string_view what) const {
    throw InputError(fmt::format(
        "{}: the space is too large: over {} {}; list fewer values, add constraints, or put the "
        "most constrained parameters first",
        definition_.origin, limit, what));
  }

  /// Knuth's estimate of a tree's size: a random path down, multiplying the branches that pass.
  void refuse_if_a_sample_is_too_large() const {
    constexpr std::size_t kMostBranches = 256;  // Of a longer list, this many are drawn.
    Evaluator evaluate = evaluate_;
    std::mt19937_64 random(levels_.size());
    Estimates points, visits;
    std::vector<std::int64_t> passed;
    for (std::uint64_t steps = 0; steps < kVisitsBeforeSampling / 2;) {
      double paths = 1;
      double visited = 1;
      for (std::size_t depth = 0; depth + 1 < levels_.size() && paths > 0; ++depth) {
        const std::size_t branches = levels_[depth].end - levels_[depth].begin;
        const std::size_t tried = std::min(branches, kMostBranches);
        passed.clear();
        for (std::size_t i = 0; i < tried; ++i, ++steps) {
          const std::size_t branch = tried < branches ? random() % branches : i;
          const std::int64_t value = definition_.values[depth][levels_[depth].begin + branch];
          evaluate.bind(depth, value);
          if (std::ranges::all_of(levels_[depth + 1].checks, [&](const Check& check) {
                return evaluate(check.condition) != 0;
              })) {
            passed.push_back(value);
          }
        }
        paths *= static_cast<double>(branches);
        visited += paths;
        paths *= static_cast<double>(passed.size()) / static_cast<double>(tried);
        if (!passed.empty()) evaluate.bind(depth, passed[random() % passed.size()]);
      }
      points.add(paths);
      visits.add(visited);
    }
    if (points.surely_over(limits::kSpacePoints)) too_large(limits::kSpacePoints, kPoints);
    if (visits.surely_over(limits::kSpaceVisits)) too_large(limits::kSpaceVisits, kVisits);
  }

  void visit(std::size_t depth, Point point) {
    if (++visits_ > limits::kSpaceVisits) too_large(limits::kSpaceVisits, kVisits);
    if (visits_ == kVisitsBeforeSampling) refuse_if_a_sample_is_too_large();
    Level& level = levels_[depth];
    for (Check& check : level.checks) {
      if (evaluate_(check.condition) == 0) {
        ++check.failures;
        return;
      }
    }
    if (depth == last_checked_ &&
        space_.points.size() + level.combinations > limits::kSpacePoints) {
      too_large(limits::kSpacePoints, kPoints);
    }
    if (depth + 1 == levels_.size()) {
      space_.points.push_back(point);
      return;
    }
    const std::vector<std::int64_t>& values = definition_.values[depth];
    for (std::size_t i = level.begin; i < level.end; ++i) {
      evaluate_.bind(depth, values[i]);
      visit(depth + 1, point * values.size() + i);
    }
  }

  const StrategyDefinition& definition_;
  Evaluator evaluate_;
  std::vector<Level> levels_;
  bool empty_output_;  ///< Nothing is launched, so a model of the time need not cope with it.
  std::size_t last_checked_ = 0;
  std::uint64_t visits_ = 0;
  Space space_;
};

/// While the focus leaves nothing, gives up its last condition that removes anything. Giving up all
/// of it at once could turn an odd problem's space from empty to too large.
Space walk(const StrategyPtr& strategy, const Problem& problem, const Device& device,
           const SpaceOptions& options) {
  std::vector<Expression> focus;
  if (options.focused) focus = strategy->definition->focus;
  for (;;) {
    Walk attempt(strategy, problem, device, options.pinned, focus);
    Space space = attempt.run();
    const auto last = std::find_if(focus.rbegin(), focus.rend(),
                                   [&](Expression condition) { return attempt.failed(condition); });
    if (!space.points.empty() || last == focus.rend()) return space;
    focus.erase(std::next(last).base());
  }
}

Configuration written_default(const Strategy& strategy, const Problem& problem,
                              const Device& device) {
  const StrategyDefinition& definition = *strategy.definition;
  Configuration config = config_at(strategy, 0);
  std::vector<std::int64_t> values;
  values_at(definition, 0, values);
  Evaluator evaluate(definition.program, problem, device);
  for (const auto& [index, expression] : definition.defaults) {
    evaluate.bind_all(values);
    const std::string& name = strategy.parameters[index].name;
    const Type type = definition.program.names.at(name).type;
    values[index] = type == Type::boolean ? evaluate(expression) != 0 : evaluate(expression);
    config[name] = definition.program.decode(values[index], type);
  }
  return config;
}

}  // namespace

Space enumerate_space(const StrategyPtr& strategy, const Problem& problem, const Device& device,
                      const SpaceOptions& options) {
  if (const auto reason = why_not_applicable(*strategy, problem, device)) {
    throw InputError(
        fmt::format("{} does not take {}: {}", strategy->name, describe(problem), *reason));
  }
  Space space = walk(strategy, problem, device, options);
  if (!space.points.empty()) return space;
  const auto last =
      std::find_if(space.removals.rbegin(), space.removals.rend(),
                   [](const Space::Removal& removal) { return removal.combinations > 0; });
  throw InputError(fmt::format(
      "{}: the space is empty for {} on {}: '{}' removes the last {} combinations; loosen it or "
      "list more values",
      last->place, describe(problem), arch_name(device.arch), last->condition, last->combinations));
}

std::optional<Configuration> default_config(const StrategyPtr& strategy, const Problem& problem,
                                            const Device& device) {
  if (why_not_applicable(*strategy, problem, device)) return std::nullopt;
  if (!strategy->definition->defaults.empty()) {
    Configuration config = written_default(*strategy, problem, device);
    if (is_valid(*strategy, config, problem, device)) return config;
  }
  const Space space = walk(strategy, problem, device, {});
  if (space.points.empty()) return std::nullopt;
  const auto best = std::ranges::min_element(space.estimate_ns) - space.estimate_ns.begin();
  return config_at(*strategy, space.points[best]);
}

}  // namespace tilesmith::jit
