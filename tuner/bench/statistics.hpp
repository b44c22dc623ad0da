// Confidence intervals of medians. They assume no distribution: times have long upper tails.
#pragma once

#include <string_view>
#include <vector>

namespace tilesmith::tuner {

/// A median, and an interval that holds the true one at least 95% of the time.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// The interval is that of the sign test. Five samples or fewer bound nothing, so it then reaches
/// from 0 to infinity. The samples are positive, and there is at least one.
Estimate estimate_median(std::vector<double> samples);

/// How many times as fast as its rival one is. The ratio is taken within each round, which cancels
/// the drift of the card's clock.
Estimate paired_speed(const std::vector<double>& own_us, const std::vector<double>& rival_us);

enum class Difference { noise, faster, slower };

/// Noise while the interval holds 1.
Difference difference_of(const Estimate& speed);
std::string_view name_of(Difference difference);

}  // namespace tilesmith::tuner
