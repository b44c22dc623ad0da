// Decides whether something computes a problem rightly. docs/verification.md has the checks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tuner/gpu/verify/check_data.hpp"

namespace tilesmith::tuner {

struct Verdict {
  std::optional<std::string> wrong;  ///< Which check, where, expected, got.
  double launch_us = 0;    ///< The quickest single launch: rough, and only for sizing graphs.
  Counter output_sum = 0;  ///< Of the last check's results: equal bits give equal sums.
};

class Verifier {
 public:
  /// Makes the data and the reference, once for any number of kernels. They live in `memory`, which
  /// must outlast this, and take `CheckData::bytes_for`.
  Verifier(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
           Surroundings surroundings = Surroundings::strict, Scope scope = Scope::all_checks);

  /// Lets through what the launcher throws, and throws jit::CudaError for a fault. For an operation
  /// other than GEMM the launcher brings the reference, which holds until one brings another.
  Verdict verify(const Launcher& launcher) { return judge(launcher, true); }

  /// The first check alone: enough to show that a trusted library was asked for the right thing.
  /// GEMM's sums in it are exact in D's type, so an epilogue in a kernel of its own passes too.
  Verdict spot_check(const Launcher& launcher) { return judge(launcher, false); }

 private:
  using Case = CheckData::Case;
  using Complaint = std::optional<std::string>;

  Verdict judge(const Launcher& launcher, bool whole);
  /// Makes all the data anew, with bounds around that kernel's results, unless they cannot be
  /// right.
  Complaint follow(const Reference& reference);
  Verdict run_checks(const Launcher& launcher, bool whole);
  Region poisoned_workspace(std::int64_t bytes);
  Verdict run(const Case& data, const Launcher& launcher, const Region& workspace);
  const Findings& inspect(const Case& data, const Region& workspace);

  Gpu& gpu_;
  CheckData data_;
  bool bare_;
  DeviceBuffer bare_workspace_;
  Stopwatch stopwatch_;
  std::optional<std::string> followed_;  ///< The `source_hash` of the strategy's own reference.
};

}  // namespace tilesmith::tuner
