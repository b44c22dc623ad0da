#include "tuner/gpu/timing/timer.hpp"

#include <algorithm>
#include <cmath>

#include "jit/base/error.hpp"
#include "tuner/gpu/routing_data.hpp"
#include "tuner/gpu/verify/checks.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::tuner {
namespace {

constexpr double kCaptureUs = 1e6;
/// About 100 us: longer than the host takes to enqueue a turn.
constexpr std::int64_t kHeadStartCycles = 180000;
/// Below this, fetching a kernel's code into the caches is a visible part of a short turn.
constexpr double kLeadInBelowUs = 100;
/// Noise must not make a time negative once the neighbour's is taken off.
constexpr double kShortestUs = 0.01;

/// From one copy of a matrix to the next.
std::int64_t pitch_bytes(const Matrix& matrix) {
  return matrix.count == 0 ? 0 : round_up(matrix.misalignment_bytes() + matrix.span_bytes(), 256);
}

/// Without memory.
Rotation rotation_of(const jit::Problem& problem, const jit::Device& device) {
  Rotation rotation{matrices_of(problem)};
  const double reached = reached_fraction(problem);
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    const Matrix& matrix = rotation.first_copies[i];
    rotation.copies[i] =
        operand_copies(bytes_of(matrix.dtype, matrix.elements()), pitch_bytes(matrix),
                       device.l2_bytes, matrix.count > 1 ? reached : 1);
  }
  return rotation;
}

double graph_us(const Contender& contender) { return contender.launch_us * contender.launches; }

bool within_factor(double a, double b, double factor) { return a <= b * factor && b <= a * factor; }

void take_medians(std::span<Contender* const> contenders, std::vector<std::vector<double>> samples,
                  const Method& method) {
  if (method.steadied) steady(samples);
  for (std::size_t i = 0; i < contenders.size(); ++i) contenders[i]->launch_us = median(samples[i]);
}

std::int64_t bytes_of_copies(const jit::Problem& problem, const jit::Device& device) {
  const auto [matrices, copies] = rotation_of(problem, device);
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < kMaxOperands; ++i) bytes += copies[i] * pitch_bytes(matrices[i]);
  return bytes;
}

/// Fills the memory from `next` on.
Rotation make_copies(const Gpu& gpu, const jit::Problem& problem, std::byte* next,
                     std::uint64_t seed) {
  const Check normal = normal_check(problem);
  Rotation rotation = rotation_of(problem, gpu.device());
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    Matrix& matrix = rotation.first_copies[i];
    const std::int64_t bytes = rotation.copies[i] * pitch_bytes(matrix);
    matrix.data = next + matrix.misalignment_bytes();
    if (matrix.content != jit::Content::numbers) {
      fill_matrix(matrix, {}, scramble(~seed) + i, gpu.stream());
    } else if (matrix.role != jit::Role::out) {
      const Matrix all_copies(
          {.dtype = matrix.dtype, .count = 1, .cols = bytes * 8 / info_of(matrix.dtype).bits},
          next);
      fill_matrix(all_copies, normal.patterns[i], scramble(~seed) + i, gpu.stream());
    }
    next += bytes;
  }

  // Offsets and indices are the same in every copy.
  write_routing(problem, routing_values(problem), rotation.first_copies, gpu.stream());
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    const Matrix& matrix = rotation.first_copies[i];
    if (matrix.content == jit::Content::numbers) continue;
    std::byte* first = matrix.data - matrix.misalignment_bytes();
    const std::int64_t bytes = rotation.copies[i] * pitch_bytes(matrix);
    for (std::int64_t done = pitch_bytes(matrix); done < bytes; done *= 2)
      copy_by_kernel(first, first + done, std::min(done, bytes - done), gpu.stream());
  }
  return rotation;
}

}  // namespace

std::int64_t Timer::bytes_for(const jit::Problem& problem, const jit::Device& device) {
  const jit::Problem stand_in = yardstick_problem(problem);
  return bytes_of_copies(problem, device) +
         (stand_in == problem ? 0 : bytes_of_copies(stand_in, device));
}

Timer::Timer(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
             Timing timing)
    : gpu_(gpu), scalars_(normal_check(problem).arguments) {
  std::byte* start = memory.reserve(bytes_for(problem, gpu.device()));
  own_ = make_copies(gpu, problem, start, seed);
  if (const jit::Problem stand_in = yardstick_problem(problem); stand_in != problem)
    stand_ins_ = make_copies(gpu, stand_in, start + bytes_of_copies(problem, gpu.device()), seed);
  if (timing == Timing::between) time_neighbour();
  gpu.synchronize();
}

// A long graph of neighbours alone, so that the cost of starting it does not show.
void Timer::time_neighbour() {
  Neighbour neighbour(gpu_.device().sm_count, gpu_.stream());
  const auto add_one = [&](const jit::Operands&, cudaStream_t stream) { neighbour.launch(stream); };
  Contender alone({add_one}, 1);
  alone.launches = 512;
  Samples samples(1);
  sample(std::array{&alone}, 3, samples);
  neighbour_us_ = median(samples[0]);
  neighbour_ = std::move(neighbour);
}

void Timer::launch(const Contender& contender, int launch, std::byte* workspace) const {
  contender.launcher.launch(operands(contender.launcher, launch, workspace), gpu_.stream());
  if (neighbour_) neighbour_->launch(gpu_.stream());
}

double Timer::own_us(double elapsed_us, int launches) const {
  return std::max(elapsed_us / launches - neighbour_us_, kShortestUs);
}

jit::Operands Timer::operands(const Launcher& launcher, int launch, std::byte* workspace) const {
  auto [matrices, copies] = launcher.stands_in ? stand_ins_ : own_;
  for (std::size_t i = 0; i < kMaxOperands; ++i)
    matrices[i].data += (launch + copies[i]) % copies[i] * pitch_bytes(matrices[i]);
  return operands_of(matrices, scalars_, workspace);
}

double Timer::time_once(const Launcher& launcher) {
  const jit::Operands first = operands(launcher, 0, gpu_.workspace(launcher.workspace_bytes));
  launcher.launch(first, gpu_.stream());  // Loads its code.
  stopwatches_[0].start(gpu_.stream());
  launcher.launch(first, gpu_.stream());
  stopwatches_[0].stop(gpu_.stream());
  return stopwatches_[0].elapsed_us();
}

void Timer::duel(Contender& candidate, Contender* rival) {
  std::vector<Contender*> contenders = {&candidate};
  candidate.launches = launches_per_turn(candidate.launch_us, kSearchMethod);
  if (rival != nullptr) {
    contenders.push_back(rival);
    const int fitting = launches_per_turn(rival->launch_us, kSearchMethod);
    if (!within_factor(rival->launches, fitting, 1.5)) rival->launches = fitting;
    // Starting a graph takes microseconds, which cancel only between graphs of one length. All that
    // is known of the candidate is a lone launch, and that includes the host's time.
    constexpr double kHostUs = 25;
    if (within_factor(candidate.launch_us, rival->launch_us, 2) ||
        (candidate.launch_us > rival->launch_us &&
         candidate.launch_us < rival->launch_us + kHostUs)) {
      candidate.launches = rival->launches;
    }
  }

  Samples samples(2);
  while (const int rounds = further_rounds(samples[0], samples[1]))
    sample(contenders, rounds, samples);
  for (std::size_t i = 0; i < contenders.size(); ++i) contenders[i]->launch_us = median(samples[i]);
}

void Timer::race(std::span<Contender* const> contenders, const Method& method) {
  if (contenders.empty()) return;
  // A short turn each tells how many launches fill a long one.
  for (Contender* contender : contenders) {
    contender->launches = launches_per_turn(contender->launch_us, kSearchMethod);
  }
  Samples samples(contenders.size());
  sample(contenders, 1, samples);
  double quickest_us = kPreparationUs;
  for (const auto& times : samples) quickest_us = std::min(quickest_us, times[0]);

  // Those of about one speed get graphs of one length.
  double round_us = 0;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    Contender& contender = *contenders[i];
    contender.launch_us = samples[i][0];
    const bool close = within_factor(contender.launch_us, quickest_us, 1.5);
    contender.launches = launches_per_turn(close ? quickest_us : contender.launch_us, method);
    round_us += graph_us(contender);
  }

  // No pause follows the warm-up, or the card would cool and speed up again.
  const int warm_up_rounds =
      static_cast<int>(std::ceil(method.warm_up_us / std::max(round_us, 100.0)));
  const int rounds = method.heat_rounds > 0 ? method.heat_rounds : method.rounds;
  sample(contenders, warm_up_rounds + rounds, samples);
  for (auto& times : samples) times.erase(times.begin(), times.end() - rounds);
  take_medians(contenders, samples, method);
  if (rounds < method.rounds) race_on(contenders, method, samples);
}

void Timer::race_on(std::span<Contender* const> contenders, const Method& method,
                    const Samples& samples) {
  std::vector<double> heat_us;
  std::vector<bool> yardstick;
  for (const Contender* contender : contenders) {
    heat_us.push_back(contender->launch_us);
    yardstick.push_back(contender->suspect == kVendorSuspect);
  }
  const std::vector<std::size_t> paced_by = pacemakers(heat_us, yardstick);
  std::vector<Contender*> field;
  Samples field_samples;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    if (paced_by[i] != i) continue;
    field.push_back(contenders[i]);
    field_samples.push_back(samples[i]);
  }
  sample(field, method.rounds - method.heat_rounds, field_samples);
  take_medians(field, field_samples, method);
  // The clock has drifted since the heat, so those that dropped out keep their ratio, not their
  // time.
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const std::size_t leader = paced_by[i];
    contenders[i]->launch_us = contenders[leader]->launch_us * (heat_us[i] / heat_us[leader]);
  }
}

double Timer::sustain(Contender& contender, double turn_us) {
  contender.launches = launches_per_turn(contender.launch_us, kBenchMethod);
  capture(contender, gpu_.workspace(contender.launcher.workspace_bytes));
  const int replays = static_cast<int>(std::ceil(turn_us / 2 / graph_us(contender)));
  gpu_.blame(contender.suspect, 2 * replays * graph_us(contender));
  for (int i = 0; i < 2 * replays; ++i) {
    if (i == replays) stopwatches_[0].start(gpu_.stream());
    check_cuda(cudaGraphLaunch(contender.graph.get(), gpu_.stream()), "running a kernel");
  }
  stopwatches_[0].stop(gpu_.stream());
  return own_us(stopwatches_[0].elapsed_us(), replays * contender.launches);
}

void Timer::capture(Contender& contender, std::byte* workspace) {
  if (contender.graph_launches == contender.launches && contender.graph_workspace == workspace)
    return;
  gpu_.blame(contender.suspect, kCaptureUs);
  contender.graph = capture_graph(gpu_.stream(), [&] {
    for (int i = 0; i < contender.launches; ++i) launch(contender, i, workspace);
  });
  contender.graph_launches = contender.launches;
  contender.graph_workspace = workspace;
}

void Timer::enqueue_turn(const Contender& contender, std::size_t turn, std::byte* workspace) {
  cudaStream_t stream = gpu_.stream();
  // If the GPU reached the start before the graph was enqueued, the host's time would be counted.
  const bool gpu_is_close = turn == 0 || stopwatches_[(turn - 1) % kTurnsAhead].started();
  announce_turn(&gpu_.mailbox().running, contender.suspect, gpu_is_close ? kHeadStartCycles : 0,
                stream);
  // What an earlier turn left in the L2 would outlive a kernel that marks its loads evict-first.
  gpu_.evict_l2();
  if (contender.launch_us < kLeadInBelowUs) launch(contender, -1, workspace);
  const Stopwatch& stopwatch = stopwatches_[turn % kTurnsAhead];
  stopwatch.start(stream);
  check_cuda(cudaGraphLaunch(contender.graph.get(), stream), "running a kernel");
  stopwatch.stop(stream);
}

void Timer::sample(std::span<Contender* const> contenders, int rounds, Samples& samples) {
  std::int64_t workspace_bytes = 0;
  for (const Contender* contender : contenders) {
    workspace_bytes = std::max(workspace_bytes, contender->launcher.workspace_bytes);
  }
  std::byte* workspace = gpu_.workspace(workspace_bytes);
  for (Contender* contender : contenders) capture(*contender, workspace);

  const std::size_t count = contenders.size();
  const std::size_t turns = rounds * count;
  const auto whose = [&](std::size_t turn) { return (turn + turn / count) % count; };

  volatile int& running = gpu_.mailbox().running;
  running = contenders[0]->suspect;
  try {
    for (std::size_t enqueued = 0, done = 0; done < turns; ++done) {
      // Before enqueuing, which can block behind a kernel that hangs.
      const Contender& contender = *contenders[whose(done)];
      gpu_.blame(contender.suspect, graph_us(contender));
      for (; enqueued < std::min(turns, done + kTurnsAhead); ++enqueued) {
        enqueue_turn(*contenders[whose(enqueued)], enqueued, workspace);
      }
      samples[whose(done)].push_back(
          own_us(stopwatches_[done % kTurnsAhead].elapsed_us(), contender.launches));
    }
  } catch (const jit::CudaError&) {
    // A fault surfaces in whichever call comes next. Only the GPU knows whose turn it was.
    if (gpu_.is_lost()) gpu_.blame(running, 0);
    throw;
  }
}

}  // namespace tilesmith::tuner
