#include "tuner/bench/paired_race.hpp"

#include <deque>

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kRounds = 31;
/// Of each graph, one turn counts. They are shorter than the benchmark's, being so many.
constexpr Method kOneTurn{kBenchMethod.turn_us, 512, 1, kBenchMethod.warm_up_us};

}  // namespace

// Every turn has a graph of its own. Replays of one graph share whatever luck it had, such as its
// place in memory, and an interval from them would pass that off as a difference between kernels.
std::vector<std::vector<double>> paired_race(Timer& timer, std::span<Contender* const> contenders) {
  const std::size_t count = contenders.size();
  const auto whose = [&](std::size_t turn) { return (turn + turn / count) % count; };
  std::deque<Contender> turns;
  std::vector<Contender*> field;
  for (std::size_t turn = 0; turn < kRounds * count; ++turn) {
    const Contender& contender = *contenders[whose(turn)];
    field.push_back(
        &turns.emplace_back(contender.launcher, contender.launch_us, contender.suspect));
  }
  timer.race(field, kOneTurn);

  std::vector<std::vector<double>> rounds_us(count);
  for (std::size_t turn = 0; turn < turns.size(); ++turn) {
    rounds_us[whose(turn)].push_back(turns[turn].launch_us);
  }
  for (std::size_t i = 0; i < count; ++i) contenders[i]->launch_us = median(rounds_us[i]);
  return rounds_us;
}

}  // namespace tilesmith::tuner
