// A tally, added up over its processes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cache/cublas/tally.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::cublas {

struct Calls {
  std::array<std::uint64_t, kOutcomes.size()> by_outcome{};
  double saved_us = 0;  ///< On the GPU, by the times of tuning.
  std::uint64_t checked = 0;
  /// The largest between a checked result and cuBLAS's, as a share of cuBLAS's largest element.
  double difference = 0;

  [[nodiscard]] std::uint64_t of(Outcome outcome) const {
    return by_outcome[static_cast<std::size_t>(outcome)];
  }
  [[nodiscard]] std::uint64_t total() const;
};

struct ProblemCalls {
  jit::Problem problem;  ///< Row-major.
  Calls calls;
  bool tuned = false;

  /// Whether tuning might get it served, or served by a better kernel.
  [[nodiscard]] bool wants_tuning() const {
    return !tuned && calls.total() > calls.of(Outcome::invalid) + calls.of(Outcome::options) +
                                         calls.of(Outcome::not_invariant);
  }
};

struct Summary {
  Calls calls;  ///< With those that have no problem of ours, such as complex ones.
  std::vector<ProblemCalls> problems;  ///< The most called first.
  std::uint32_t processes = 0;
  double longest_wait_ms = 0;
  bool invariant = false;  ///< It was asked for, so each call that was passed on lacks it.
  std::string warning;
};

Summary summarize(const Tally& tally);

std::string json_text(const Summary& summary);

}  // namespace tilesmith::cublas
