// How a search closed in on its best time.
#pragma once

#include <vector>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

/// Longer than the slowest compile, so a gap like this lies between two runs.
inline constexpr double kPauseS = 150;

/// For ascending times, the seconds since the first, without pauses.
std::vector<double> elapsed_s(const std::vector<double>& times_s);

/// From the first trial to the last, without pauses; 0 unless every trial has its time.
double tuning_time_s(const GpuStudy& gpu);

struct Progress {
  enum class Axis {
    seconds,
    trials,        ///< Their times are unknown.
    random_trials  ///< Even their order is: `best` is the median over all orders.
  };
  struct Step {
    double at = 0;
    double time_us = 0;

    bool operator==(const Step&) const = default;
  };

  Axis axis = Axis::trials;
  std::vector<double> trial_at;  ///< Each trial's place on the axis; none for `random_trials`.
  std::vector<Step> best;        ///< Each improvement.
  double end = 0;
};
Progress progress_of(const ProblemStudy& problem);

}  // namespace tilesmith::report
