#include "tuner/report/speeds.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/trials/figures.hpp"

namespace tilesmith::report {

std::optional<Winner> best_of(const ProblemStudy& problem) {
  if (problem.winner) return problem.winner;
  const Trial* best = nullptr;
  for (const Trial& trial : problem.trials) {
    if (trial.time_us > 0 && (best == nullptr || trial.time_us < best->time_us)) best = &trial;
  }
  if (best == nullptr) return std::nullopt;
  return Winner{best->strategy, best->config, best->time_us};
}

double speed_of(const ProblemStudy& problem) {
  if (!problem.winner || problem.winner->time_us <= 0) return 0;
  return problem.winner->vendor_us / problem.winner->time_us;
}

Totals totals_of(const GpuStudy& gpu) {
  Totals totals;
  std::vector<double> speeds;
  double log_speeds = 0;
  for (const ProblemStudy& problem : gpu.problems) {
    totals.trials += problem.trials.size();
    for (const Trial& trial : problem.trials) {
      if (trial.outcome != tuner::Outcome::ok) ++totals.failed;
    }
    if (const double speed = speed_of(problem); speed > 0) {
      speeds.push_back(speed);
      log_speeds += std::log(speed);
    }
  }
  if (speeds.empty()) return totals;
  std::ranges::sort(speeds);
  totals.compared = speeds.size();
  totals.speed = std::exp(log_speeds / static_cast<double>(speeds.size()));
  totals.median_speed = speeds[(speeds.size() - 1) / 2];
  totals.slowest = speeds.front();
  totals.fastest = speeds.back();
  return totals;
}

double arithmetic_intensity(const jit::Problem& problem) {
  const double bytes = tuner::reached_bytes(problem);
  return bytes > 0 ? flops(problem) / bytes : 0;
}

std::vector<Roof> measured_roofs(const GpuStudy& gpu) {
  std::vector<Roof> roofs;
  for (const ProblemStudy& study : gpu.problems) {
    const std::optional<Winner> best = best_of(study);
    if (!study.problem || !best) continue;
    const double tflops = std::max(tuner::tflops(*study.problem, best->time_us),
                                   tuner::tflops(*study.problem, best->vendor_us));
    if (tflops <= 0) continue;
    auto roof = std::ranges::find(roofs, study.problem->dtype, &Roof::dtype);
    if (roof == roofs.end()) roof = roofs.insert(roof, {study.problem->dtype});
    roof->tflops = std::max(roof->tflops, tflops);
  }
  std::ranges::sort(roofs, std::greater(), &Roof::tflops);
  return roofs;
}

}  // namespace tilesmith::report
