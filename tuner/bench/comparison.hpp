// One row of a benchmark: tilesmith and cuBLASLt, verified and then timed in one interleaved run.
#pragma once

#include <list>
#include <vector>

#include "tuner/bench/bench.hpp"
#include "tuner/bench/subject.hpp"
#include "tuner/bench/vendor.hpp"
#include "tuner/gpu/timer.hpp"
#include "tuner/gpu/verifier.hpp"

namespace tilesmith::tuner {

class Comparison {
 public:
  /// Throws jit::NoGpuError.
  Comparison(const BenchOptions& options, Subjects& subjects)
      : subjects_(subjects), seed_(options.seed), gpu_(options.ordinal) {}

  /// One result for each subject. A failure is reported in them, not thrown.
  std::vector<BenchResult> run(const BenchCase& row);

 private:
  void measure(const jit::Problem& problem, std::vector<BenchResult>& results);
  /// Its first choice, then its fastest if that is another.
  std::list<Contender> vendor_contenders(const jit::Problem& problem, Verifier& verifier,
                                         Timer& timer);

  Subjects& subjects_;
  std::uint64_t seed_;
  Gpu gpu_;
  Vendor vendor_;
  DeviceBuffer check_memory_, timing_memory_;
};

}  // namespace tilesmith::tuner
