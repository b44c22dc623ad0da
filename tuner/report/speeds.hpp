// How fast the winners are: against cuBLASLt, and against the roofs.
#pragma once

#include <optional>
#include <vector>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

/// The winner of the finals, else the fastest trial. Nothing if none passed.
std::optional<Winner> best_of(const ProblemStudy& problem);

/// cuBLASLt's time over the winner's; 0 if unknown.
double speed_of(const ProblemStudy& problem);

struct Totals {
  std::size_t trials = 0;
  std::size_t failed = 0;
  std::size_t compared = 0;  ///< The problems that have a speed.
  double speed = 0;          ///< Their geometric mean, which a few large gains can carry.
  double median_speed = 0;   ///< Of an even count, the lower of the middle two.
  double slowest = 0;
  double fastest = 0;
};
Totals totals_of(const GpuStudy& gpu);

/// Operations per byte if every matrix crosses the memory bus once; 0 for an empty problem.
double arithmetic_intensity(const jit::Problem& problem);

struct Roof {
  jit::DType dtype;
  double tflops = 0;
};
/// The highest rate that a winner or cuBLASLt reached with each input type, highest first. The
/// driver does not tell a card's peak, so this is what is known to be possible.
std::vector<Roof> measured_roofs(const GpuStudy& gpu);

}  // namespace tilesmith::report
