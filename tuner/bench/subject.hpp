// tilesmith's side of a benchmark: what the public API gives, or one strategy's kernel.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "tuner/bench/bench.hpp"
#include "tuner/gpu/gpu.hpp"

struct tilesmith_handle;

namespace tilesmith::tuner {

struct Subject {
  std::optional<Launcher> launcher;  ///< Nothing if the problem is not served.
  std::string match = "none";
  std::string strategy;
  std::string config;
  std::string note;
};

class Subjects {
 public:
  /// Throws jit::InputError for a pinned parameter or value that no strategy lists.
  explicit Subjects(const BenchOptions& options);

  /// How many each problem has.
  [[nodiscard]] std::size_t count() const;
  /// Empty for the library's own choice.
  [[nodiscard]] std::string strategy_name(std::size_t index) const;

  /// Loads, and perhaps compiles, in the current context. Throws jit::Error.
  Subject make(std::size_t index, const jit::Problem& problem, const jit::Device& device);

 private:
  Subject from_library(const jit::Problem& problem);
  Subject from_strategy(const jit::StrategyPtr& strategy, const jit::Problem& problem,
                        const jit::Device& device);

  const BenchOptions& options_;
  std::shared_ptr<tilesmith_handle> handle_;
  std::optional<std::vector<cache::Entry>> entries_;
};

}  // namespace tilesmith::tuner
