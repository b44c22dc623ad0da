// Holds the kernels of invariant problems to the bits of their order's canonical kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tuner/gpu/verify/verifier.hpp"

namespace tilesmith::tuner {

/// The problem with m rows, its operands in the same alignment classes, and no matrices that
/// overlap. With other than its own m, a batch shrinks to two.
jit::Problem with_rows(jit::Problem problem, std::int64_t m);

/// What the canonical kernel gives on one problem.
struct CanonicalBits {
  /// Where a probe's result was first seen, and its hash.
  struct Sighting {
    std::int64_t m = 0;
    std::int64_t row = 0;
    Counter hash = 0;
  };

  std::string strategy;
  Counter output_sum = 0;                                   ///< As in `Verdict`.
  std::map<std::pair<std::int64_t, int>, Sighting> probes;  ///< By expert and probe.

  /// Makes a verdict of the same `Verifier` wrong, unless it has these bits.
  void hold_to(Verdict& verdict) const;
};

class Invariance {
 public:
  using Plan = std::function<Launcher(const jit::Kernel&, const jit::Problem&, int suspect)>;

  /// `device` is the GPU's own, or one that it poses as.
  Invariance(Gpu& gpu, jit::Device device, std::uint64_t seed, Plan plan)
      : gpu_(gpu), device_(std::move(device)), seed_(seed), plan_(std::move(plan)) {}

  /// The GPU's memory that the checks take; 0 for a problem that is not invariant.
  static std::int64_t bytes_for(const jit::Problem& problem);

  /// Compiles a canonical kernel for an invariant problem, unless an earlier one can serve it.
  void prepare(const jit::Problem& problem);

  /// Nothing unless a prepared kernel can serve the problem. Throws jit::Error if that is wrong.
  std::optional<CanonicalBits> canonical_bits(const jit::Problem& problem, Verifier& verifier);

  /// Runs the kernel with several values of m, each with the same few rows in other places and
  /// among other rows. Says where one of them first got other bits than the canonical ones.
  std::optional<std::string> check_rows(const jit::Kernel& kernel, const jit::Problem& problem,
                                        CanonicalBits canonical, int suspect) {
    return follow_probes(kernel, problem, canonical, suspect);
  }

 private:
  [[nodiscard]] const jit::Kernel* prepared_for(const jit::Problem& problem) const;
  std::optional<std::string> follow_probes(const jit::Kernel& kernel, const jit::Problem& problem,
                                           CanonicalBits& seen, int suspect);
  Matrices filled_operands(const jit::Problem& problem);

  Gpu& gpu_;
  jit::Device device_;
  std::uint64_t seed_;
  Plan plan_;
  std::vector<jit::Kernel> prepared_;
  DeviceBuffer memory_, hashes_;
};

}  // namespace tilesmith::tuner
