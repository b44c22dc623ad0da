#include "tuner/gpu/timing/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace tilesmith::tuner {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples.at((samples.size() - 1) / 2);
}

void steady(std::vector<std::vector<double>>& samples) {
  std::vector<double> totals(samples.at(0).size());
  for (const auto& times : samples) {
    std::ranges::transform(times, totals, totals.begin(), std::plus{});
  }
  const double usual = median(totals);
  for (auto& times : samples) {
    for (std::size_t round = 0; round < times.size(); ++round) {
      if (totals[round] > 0) times[round] *= usual / totals[round];
    }
  }
}

int operand_copies(std::int64_t element_bytes, std::int64_t stored_bytes, std::int64_t l2_bytes,
                   double reached) {
  constexpr std::int64_t kMaxCopies = 8192;
  const auto touched_bytes = std::llround(reached * static_cast<double>(element_bytes));
  if (touched_bytes > 8 * l2_bytes) return 1;  // It has pushed itself out long before its end.
  const std::int64_t wanted = 8 * l2_bytes / std::max<std::int64_t>(touched_bytes, 1) + 2;
  // Experts without rows take memory too.
  const std::int64_t most_bytes = (reached < 1 ? 128 : 32) * l2_bytes;
  const std::int64_t affordable = most_bytes / std::max<std::int64_t>(stored_bytes, 1);
  return static_cast<int>(std::clamp<std::int64_t>(std::min(wanted, affordable), 1, kMaxCopies));
}

Method race_method(double launch_us) {
  return {1000, 256, 21, std::clamp(2000 * launch_us, 10e3, 150e3), true, 5};
}

std::vector<std::size_t> pacemakers(const std::vector<double>& heat_us,
                                    const std::vector<bool>& yardstick) {
  constexpr std::size_t kMostToGoOn = 4;
  constexpr double kClose = 1.03;
  std::vector<std::size_t> paced_by(heat_us.size());
  for (const bool kind : {false, true}) {
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < heat_us.size(); ++i) {
      if (yardstick[i] == kind) order.push_back(i);
    }
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return heat_us[i]; });
    for (std::size_t place = 0; place < order.size(); ++place) {
      const std::size_t i = order[place];
      const bool goes_on =
          place < (kind ? 1 : kMostToGoOn) && heat_us[i] <= kClose * heat_us[order[0]];
      paced_by[i] = goes_on ? i : order[0];
    }
  }
  return paced_by;
}

int launches_per_turn(double launch_us, const Method& method) {
  const double wanted = std::round(method.turn_us / std::max(launch_us, 0.1));
  return static_cast<int>(std::clamp<double>(wanted, 1, method.max_launches));
}

int further_rounds(const std::vector<double>& candidate_us, const std::vector<double>& rival_us) {
  // A turn this long is not misjudged through a hiccup of the host.
  constexpr double kSlowLaunchUs = 1000;
  const int done = static_cast<int>(candidate_us.size());
  const auto up_to = [&](int rounds) { return std::max(rounds - done, 0); };
  if (done == 0) return 1;
  const double time_us = median(candidate_us);
  if (rival_us.empty()) return up_to(time_us > 10 * kSlowLaunchUs ? 1 : 5);

  const double ratio = time_us / median(rival_us);
  if (ratio > 1.25) return up_to(time_us > kSlowLaunchUs ? 1 : 2);
  if (done < 4 || std::abs(ratio - 1) > 0.04) return up_to(4);
  return up_to(kSearchMethod.rounds);
}

}  // namespace tilesmith::tuner
