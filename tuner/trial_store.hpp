// The tuner's own file for one architecture: compiled binaries and every trial.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "cache/sqlite.hpp"
#include "jit/strategy.hpp"
#include "tuner/trial.hpp"

namespace tilesmith::tuner {

struct TrialRecord {
  jit::StrategyPtr strategy;
  jit::Configuration config;
  Outcome outcome = Outcome::ok;
  double time_us = 0;      ///< On one scale with the problem's other trials; 0 if it failed.
  double estimate_us = 0;  ///< 0 if the strategy has no estimate.
  std::string cause;
};

std::filesystem::path trial_store_file(const std::filesystem::path& directory, int arch);

/// Counts what the file holds, without writing to it. Throws jit::Error if it is damaged.
std::string verify_trial_store(const std::filesystem::path& directory, int arch);

/// The strategy's name, and a hash of all that its binaries depend on besides their macros.
std::string binary_source(const jit::Strategy& strategy);

class TrialStore {
 public:
  /// Creates the directory and the file. Throws jit::Error for a damaged file or another format.
  TrialStore(const std::filesystem::path& directory, int arch);

  [[nodiscard]] std::unordered_set<std::string> binary_keys() const;
  void add_binary(const std::string& key, const std::string& source, const std::string& image,
                  const std::string& log);
  [[nodiscard]] std::string image(const std::string& key) const;
  [[nodiscard]] std::string log(const std::string& key) const;

  /// Replaces an earlier trial of the configuration. Successes are written a few times a second,
  /// so call `flush` at the end.
  void add_trial(const jit::Problem& problem, const jit::Device& device, const TrialRecord& trial);
  void flush();

  /// What was tried on this problem and this kind of GPU with the strategy's present source and
  /// this NVRTC.
  std::vector<TrialRecord> trials(const jit::Problem& problem, const jit::Device& device,
                                  const jit::StrategyPtr& strategy);

  struct Dropped {
    std::int64_t trials = 0;
    std::int64_t binaries = 0;
  };
  /// Drops what these strategies left with other sources or another NVRTC, and shrinks the file.
  Dropped drop_stale(const std::vector<jit::StrategyPtr>& strategies);

 private:
  struct Unwritten {
    std::string key;
    std::string problem;
    TrialRecord trial;
  };

  [[nodiscard]] std::string binary_column(const std::string& column, const std::string& key) const;

  std::filesystem::path file_;
  cache::Database database_;
  std::vector<Unwritten> unwritten_;
  std::chrono::steady_clock::time_point flushed_at_;
};

}  // namespace tilesmith::tuner
