// Trials as JSON lines that describe themselves, to be searched again without a GPU.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "jit/space.hpp"
#include "tuner/trial_store.hpp"

namespace tilesmith::tuner {

class Recorder {
 public:
  /// Replaces the file. Throws InputError if it cannot be written.
  Recorder(const std::filesystem::path& file, const jit::Device& device);

  void add(const jit::Problem& problem, const TrialRecord& trial);

 private:
  void write(const std::string& line);

  std::filesystem::path file_;
  std::ofstream stream_;
  std::vector<jit::Problem> problems_;
  std::vector<std::string> strategies_;
};

/// Its strategies have names and parameters, and nothing else.
struct Recording {
  using Trials = std::map<jit::Point, TrialRecord>;
  struct Problem {
    jit::Problem problem;
    std::map<std::string, Trials> by_strategy;
  };

  jit::Device device;
  /// Only from another tuner's file, which does not say what was computed: its one problem is
  /// blank.
  std::string kernel;
  std::vector<Problem> problems;  ///< Each has a trial.
};

/// For readers of recordings. These throw InputError.
jit::StrategyPtr recorded_strategy(const std::string& name, std::vector<jit::Parameter> parameters);
/// Of two trials of one configuration, the later counts.
void add_trial(Recording::Problem& problem, TrialRecord trial);
bool is_plausible(double time_us);

/// Also takes Kernel Tuner's cache files and T4 results, and any of the three gzipped. Throws
/// InputError with the file and the place.
Recording read_recording(const std::filesystem::path& file);

}  // namespace tilesmith::tuner
