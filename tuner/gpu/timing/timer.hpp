// Times launches from CUDA graphs, in turn, on operands that are not in the L2.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tuner/gpu/gpu.hpp"
#include "tuner/gpu/timing/neighbour.hpp"
#include "tuner/gpu/timing/sampling.hpp"
#include "tuner/trials/timing.hpp"

namespace tilesmith::tuner {

/// Belongs to one Timer, which keeps its graph here between calls.
struct Contender {
  Contender(Launcher launcher, double launch_us, int suspect = kNoSuspect)
      : launcher(std::move(launcher)), launch_us(launch_us), suspect(suspect) {}

  Launcher launcher;
  double launch_us;  ///< The best estimate so far.
  int suspect;

  int launches = 1;  ///< In a turn.
  Graph graph;
  int graph_launches = 0;
  const void* graph_workspace = nullptr;
};

/// The copies of each operand, which launches use in turn.
struct Rotation {
  Matrices first_copies;
  jit::ByOperand<int> copies{};
};

class Timer {
 public:
  /// Fills `memory`, which must outlast it, with copies of normal random operands and of the
  /// usual routing.
  Timer(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
        Timing timing = Timing::between);

  static std::int64_t bytes_for(const jit::Problem& problem, const jit::Device& device);

  /// One launch outside any graph, for a first estimate.
  double time_once(const Launcher& launcher);

  /// The search's measurement: as few rounds as decide it. Leaves each median in `launch_us`.
  void duel(Contender& candidate, Contender* rival);

  /// A warm-up, then interleaved rounds. Leaves each median in `launch_us`.
  void race(std::span<Contender* const> contenders, const Method& method);

  /// After a race: the time per launch while it runs alone for `turn_us`, over the second half of
  /// that. Short turns share one power budget, so a slow, cool contender lends the others its
  /// clock.
  double sustain(Contender& contender, double turn_us);

 private:
  /// The time per launch of each contender in each round.
  using Samples = std::vector<std::vector<double>>;
  /// Turns on the queue at once, so that the GPU never waits for the host.
  static constexpr std::size_t kTurnsAhead = 4;

  void sample(std::span<Contender* const> contenders, int rounds, Samples& samples);
  /// After a heat, whose rounds are in `samples`.
  void race_on(std::span<Contender* const> contenders, const Method& method,
               const Samples& samples);
  void time_neighbour();
  /// With its neighbour.
  void launch(const Contender& contender, int launch, std::byte* workspace) const;
  [[nodiscard]] double own_us(double elapsed_us, int launches) const;
  void capture(Contender& contender, std::byte* workspace);
  void enqueue_turn(const Contender& contender, std::size_t turn, std::byte* workspace);
  /// Launch -1 has the copies that a graph comes to last, if at all.
  [[nodiscard]] jit::Operands operands(const Launcher& launcher, int launch,
                                       std::byte* workspace) const;

  Gpu& gpu_;
  Scalars scalars_{};
  Rotation own_;
  Rotation stand_ins_;  ///< The same for a launcher that `stands_in`.
  std::array<Stopwatch, kTurnsAhead> stopwatches_;
  std::optional<Neighbour> neighbour_;  ///< Nothing for `Timing::chained`.
  double neighbour_us_ = 0;
};

}  // namespace tilesmith::tuner
