// How much to measure: the sizes of rotations and graphs, and when to stop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tilesmith::tuner {

/// The lower one of an even number: disturbances only ever add time.
double median(std::vector<double> samples);

/// Scales each round, a column of `samples`, so that all rounds take as long as the median one.
/// Under load the clock swings by a tenth, and two plain medians can land on either side of that.
void steady(std::vector<std::vector<double>>& samples);

/// Enough copies of one operand that eight times the L2 of them passes between two uses of one.
/// Twice would do for ordinary loads, but some lines that are marked evict-first survive that, and
/// so would all the copies of a small operand if they rotated with a large one's.
/// `stored_bytes` is `element_bytes` with the padding. A launch reads the fraction `reached` of
/// them.
int operand_copies(std::int64_t element_bytes, std::int64_t stored_bytes, std::int64_t l2_bytes,
                   double reached = 1);

struct Method {
  double turn_us = 0;    ///< How long one replay of a contender's graph should take.
  int max_launches = 0;  ///< In one graph. Each costs microseconds to capture.
  int rounds = 0;
  double warm_up_us = 0;
  bool steadied = false;  ///< Take the drift of the clock out of the rounds before the medians.
  int heat_rounds = 0;    ///< If not 0, the rounds after which those that are behind drop out.
};
inline constexpr Method kSearchMethod{300, 64, 9, 0};
inline constexpr Method kBenchMethod{3000, 8192, 63, 400e3};
/// For the finalists. Small problems do not reach the power limit, and warm up for less.
Method race_method(double launch_us);

/// Who goes on after a heat: the fastest few kernels that are close to the leader, and the fastest
/// `yardstick`, however slow. Gives each its own index, or else that of the leader of its kind.
std::vector<std::size_t> pacemakers(const std::vector<double>& heat_us,
                                    const std::vector<bool>& yardstick);

/// Launches in one graph.
int launches_per_turn(double launch_us, const Method& method);

/// Rounds to add to those that a candidate of the search has had; 0 when it is judged. `rival` is
/// empty if there is none.
int further_rounds(const std::vector<double>& candidate_us, const std::vector<double>& rival_us);

}  // namespace tilesmith::tuner
