#include "tuner/bench/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tilesmith::tuner {
namespace {

constexpr double kEachTail = 0.025;

/// The largest r for which the median is below the r-th smallest sample at most 2.5% of the time.
std::size_t rank_of_bound(std::size_t samples) {
  const auto n = static_cast<double>(samples);
  double log_chance = -n * std::log(2.0);  // That exactly `rank` samples are below the median.
  double tail = 0;
  for (std::size_t rank = 0;; ++rank) {
    tail += std::exp(log_chance);
    if (tail > kEachTail) return rank;
    log_chance += std::log((n - static_cast<double>(rank)) / static_cast<double>(rank + 1));
  }
}

}  // namespace

Estimate estimate_median(std::vector<double> samples) {
  std::ranges::sort(samples);
  const double median = samples.at((samples.size() - 1) / 2);
  const std::size_t rank = rank_of_bound(samples.size());
  if (rank == 0) return {median, 0, std::numeric_limits<double>::infinity()};
  return {median, samples[rank - 1], samples[samples.size() - rank]};
}

Estimate paired_speed(const std::vector<double>& own_us, const std::vector<double>& rival_us) {
  std::vector<double> ratios(own_us.size());
  for (std::size_t round = 0; round < ratios.size(); ++round) {
    // An empty problem launches nothing, and may take no time at all.
    ratios[round] = own_us[round] == rival_us.at(round) ? 1 : rival_us[round] / own_us[round];
  }
  return estimate_median(std::move(ratios));
}

Difference difference_of(const Estimate& speed) {
  if (speed.low > 1) return Difference::faster;
  return speed.high < 1 ? Difference::slower : Difference::noise;
}

std::string_view name_of(Difference difference) {
  constexpr std::array kNames{"noise", "faster", "slower"};
  return kNames.at(static_cast<std::size_t>(difference));
}

}  // namespace tilesmith::tuner
