// Which kernel serves a problem. Choosing compiles nothing and needs no GPU.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "cache/choice/distance.hpp"
#include "cache/store/shipped.hpp"
#include "cache/store/store.hpp"

namespace tilesmith::cache {

enum class Match { exact, nearest, untuned };

/// "exact", "nearest" or "default".
std::string_view name_of(Match match);

struct Choice {
  Match match = Match::untuned;
  bool shipped = false;
  /// Its `image` is null for a shipped winner or a strategy's default: those are yet to be built.
  jit::Kernel kernel;
  std::optional<jit::Problem> tuned_for;  ///< Nothing for a default.
  double time_us = 0;                     ///< Measured on `tuned_for`.
  double vendor_us = 0;                   ///< Beside `time_us`; 0 if unknown.
};

/// How many of the closest winners have their times predicted and compared; twice as many once the
/// shipped ones take part, which need not be read from a file.
inline constexpr std::size_t kMostRivals = 32;

/// Whether this entry may be used for the problem: its binary can compute it, and it is either
/// `general` or was tuned on this very problem.
bool may_serve(const Entry& entry, const jit::Problem& problem, const jit::Device& device);

/// Nothing unless it `may_serve`.
std::optional<Choice> choice_of(const Entry& entry, const jit::Problem& problem,
                                const jit::Device& device);

/// The built-in strategies of the problem's kind, so that the others are not parsed.
const std::vector<jit::StrategyPtr>& builtins_for(const jit::Problem& problem);

/// Where kernels come from, in order of preference. The generic kernel stands behind them all.
struct Sources {
  const std::vector<Entry>& entries;
  /// These are called only when no entry is near, so that a tuned application parses no built-in
  /// file.
  std::function<const std::vector<ShippedWinner>&(int arch)> shipped = shipped_winners;
  std::function<const std::vector<jit::StrategyPtr>&(const jit::Problem&)> strategies =
      builtins_for;
  /// If set, it gives a shipped winner its strategy, or null, so that the others are not parsed.
  std::function<jit::StrategyPtr(const std::string&)> strategy_named = nullptr;
  /// If set, loading a binary would hold up the program, so one that is loaded may be a bit slower.
  std::function<bool(const jit::Kernel&)> is_loaded = nullptr;
};

using Accept = std::function<bool(const Choice&)>;

/// The best choice that `accept` takes, or the generic kernel, which it is not asked about. A
/// caller that cannot build or load a kernel refuses it and is offered the next.
Choice choose(const Sources& sources, const jit::Problem& problem, const jit::Device& device,
              const Accept& accept = {});

/// Among these entries, the shipped winners and the built-in strategies.
Choice choose(const std::vector<Entry>& entries, const jit::Problem& problem,
              const jit::Device& device);

}  // namespace tilesmith::cache
