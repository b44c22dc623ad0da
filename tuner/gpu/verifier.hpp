// Decides whether something computes a problem rightly. docs/verification.md has the checks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tuner/gpu/check_data.hpp"

namespace tilesmith::tuner {

struct Verdict {
  std::optional<std::string> wrong;  ///< Which check, where, expected, got.
  double launch_us = 0;  ///< The quickest single launch: rough, and only for sizing graphs.
};

class Verifier {
 public:
  /// Makes the data and the reference, once for any number of kernels.
  Verifier(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
           Surroundings surroundings = Surroundings::strict);

  /// Lets through what the launcher throws, and throws jit::CudaError for a fault.
  Verdict verify(const Launcher& launcher);

  /// The first check alone: enough to show that a trusted library was asked for the right thing.
  /// Its sums are exact in D's type, so an epilogue in a kernel of its own passes too.
  Verdict spot_check(const Launcher& launcher);

 private:
  struct Run {
    Verdict verdict;
    Counter output_sum = 0;
  };

  Verdict run_all(const Launcher& launcher);
  Region poisoned_workspace(std::int64_t bytes);
  Run run(const CheckData::Case& data, const Launcher& launcher, const Region& workspace);
  std::optional<std::string> explain(const CheckData::Case& data, const Findings& findings) const;
  std::string explain_output(const CheckData::Case& data, const Mismatches& found) const;

  Gpu& gpu_;
  CheckData data_;
  bool bare_;
  DeviceBuffer bare_workspace_;
  Stopwatch stopwatch_;
};

}  // namespace tilesmith::tuner
