#include "tuner/bench/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "tuner/bench/paired_race.hpp"
#include "tuner/gpu/timing/device_copy.hpp"
#include "tuner/gpu/worker/gpu_worker.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::tuner {
namespace {

using Status = BenchResult::Status;

void fail(BenchResult& result, const std::string& why) {
  result.status = Status::failed;
  result.note = why;
}

void add_note(BenchResult& result, const std::string& note) {
  if (!note.empty()) result.note += (result.note.empty() ? "" : "; ") + note;
}

/// A short race of all, then a longer one under load of those that came close.
const Contender* fastest_of(std::list<Contender>& candidates, Timer& timer) {
  std::vector<Contender*> field;
  for (Contender& candidate : candidates) field.push_back(&candidate);
  for (const Method& method : {Method{300, 64, 3, 0}, Method{1000, 256, 15, 100e3, true}}) {
    if (field.size() == 1) break;
    timer.race(field, method);
    std::ranges::sort(field, {}, &Contender::launch_us);
    const double cut_us = 1.15 * field.front()->launch_us;
    std::erase_if(field, [&](const Contender* contender) { return contender->launch_us > cut_us; });
  }
  return field.front();
}

/// `vendors` is empty, or begins with the vendor's first choice.
void add_figures(BenchResult& result, double time_us, const std::list<Contender>& vendors) {
  const Rate rate = rate_of(result.problem, time_us);
  result.time_us = time_us;
  result.tflops = rate.tflops;
  result.gbs = rate.gbs;
  if (vendors.empty()) return;
  const double vendor_us = std::min(vendors.front().launch_us, vendors.back().launch_us);
  result.vendor_first_us = vendors.front().launch_us;
  result.vendor_us = vendor_us;
  result.speed = vendor_us / time_us;
}

/// The first `ours` of the field are subjects, and the rest the vendor's.
void race_for_intervals(Timer& timer, const std::vector<Contender*>& field, std::size_t ours,
                        std::vector<BenchResult>& results) {
  const auto rounds_us = paired_race(timer, field);
  for (std::size_t i = 0; i < ours; ++i) {
    BenchResult& result = results[field[i]->suspect];
    result.interval_us = estimate_median(rounds_us[i]);
    for (std::size_t other = 0; other < ours; ++other) {
      if (other == i) continue;
      result.versus.push_back(
          {results[field[other]->suspect].contender, paired_speed(rounds_us[i], rounds_us[other])});
    }
    if (field.size() == ours) continue;
    const std::size_t best =
        field[ours]->launch_us <= field.back()->launch_us ? ours : field.size() - 1;
    result.versus.push_back(
        {yardstick_name(result.problem), paired_speed(rounds_us[i], rounds_us[best])});
  }
}

/// Each runs alone, forwards and then backwards through the field, which cancels the card's
/// warming.
void add_sustained(Timer& timer, std::list<Contender>& ours, std::list<Contender>& vendors,
                   std::vector<BenchResult>& results) {
  constexpr double kLeastLaunchUs = 100;
  constexpr double kTurnUs = 1.5e6;
  std::vector<Contender*> field;
  for (Contender& contender : ours) field.push_back(&contender);
  if (!vendors.empty())
    field.push_back(&*std::ranges::min_element(vendors, {}, &Contender::launch_us));
  if (std::ranges::max(field, {}, &Contender::launch_us)->launch_us <= kLeastLaunchUs) return;

  std::vector<double> means_us(field.size());
  for (std::size_t turn = 0; turn < 2 * field.size(); ++turn) {
    const std::size_t i = std::min(turn, 2 * field.size() - 1 - turn);
    means_us[i] += timer.sustain(*field[i], kTurnUs) / 2;
  }
  const auto vendor_us = vendors.empty() ? std::nullopt : std::optional(means_us.back());
  for (std::size_t i = 0; i < ours.size(); ++i) {
    results[field[i]->suspect].sustained = Sustained{means_us[i], vendor_us};
  }
}

}  // namespace

Comparison::Comparison(const BenchOptions& options, Subjects& subjects)
    : options_(options),
      subjects_(subjects),
      watchdog_(options.on_hang),
      gpu_(options.ordinal,
           [this](int suspect, double expected_us) { watch(suspect, expected_us); }) {}

void Comparison::watch(int suspect, double expected_us) {
  if (suspect == kNoSuspect) return watchdog_.rest();
  watchdog_.watch(suspects_.at(suspect),
                  options_.timeout + 2 * std::chrono::duration<double, std::micro>(expected_us));
}

std::vector<BenchResult> Comparison::run(const BenchCase& row) {
  std::vector<BenchResult> results(subjects_.names().size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].group = row.group;
    results[i].problem = row.problem;
    results[i].contender = subjects_.names()[i];
    results[i].match = "none";
    results[i].timing = options_.timing;
    if (i < options_.strategies.size()) results[i].strategy = options_.strategies[i]->name;
  }
  try {
    if (gpu_.is_lost())
      throw jit::Error("an earlier row's kernel crashed; run this row without it");
    measure(results);
  } catch (const jit::Error& error) {
    const std::string who = gpu_.suspect() == kNoSuspect ? "" : suspects_.at(gpu_.suspect()) + ": ";
    for (BenchResult& result : results) {
      if (result.status == Status::ok) fail(result, who + error.what());
    }
  }
  gpu_.blame(kNoSuspect, 0);
  return results;
}

std::list<Contender> Comparison::vendor_contenders(const jit::Problem& problem, Verifier& verifier,
                                                   Timer& timer) {
  std::list<Contender> candidates;
  std::string refusal;
  for (const Launcher& launcher :
       has_vendor(problem) ? vendor_.candidates(problem) : device_copies(problem, gpu_.device())) {
    try {
      candidates.emplace_back(launcher, timer.time_once(launcher));
    } catch (const jit::Error& error) {
      refusal = error.what();  // The heuristic may offer one that then declines to run.
    }
  }
  if (candidates.empty()) throw jit::Error(refusal);

  const Contender* first = &candidates.front();
  const Contender* fastest = fastest_of(candidates, timer);
  candidates.remove_if([&](const Contender& each) { return &each != first && &each != fastest; });
  if (!has_vendor(problem)) return candidates;
  DeviceBuffer memory;
  std::optional<Verifier> of_stand_in;
  if (first->launcher.stands_in)
    of_stand_in.emplace(gpu_, yardstick_problem(problem), memory, options_.seed,
                        Surroundings::as_timed, Scope::first_check);
  for (const Contender& contender : candidates) {
    const Verdict verdict = (of_stand_in ? *of_stand_in : verifier).spot_check(contender.launcher);
    if (verdict.wrong)
      throw jit::Error("cuBLASLt's result is not this problem's: " + *verdict.wrong);
  }
  return candidates;
}

std::list<Contender> Comparison::load(std::vector<BenchResult>& results) {
  std::list<Contender> ours;
  suspects_.assign(results.size() + 1, yardstick_name(results.front().problem));
  for (std::size_t i = 0; i < results.size(); ++i) {
    BenchResult& result = results[i];
    try {
      const Subject subject = subjects_.make(i, result.problem, gpu_.device());
      result.status = subject.launcher ? Status::ok : Status::not_served;
      result.match = subject.match;
      result.strategy = subject.strategy;
      result.config = subject.config;
      result.note = subject.note;
      suspects_[i] = fmt::format("{} ({}) on {}", subject.strategy, jit::to_text(subject.config),
                                 jit::describe(result.problem));
      if (subject.launcher) ours.emplace_back(*subject.launcher, 0, static_cast<int>(i));
    } catch (const jit::Error& error) {
      fail(result, error.what());
    }
  }
  return ours;
}

void Comparison::drop_wrong(std::list<Contender>& ours, Verifier& verifier,
                            std::vector<BenchResult>& results) {
  for (Contender& contender : ours) {
    gpu_.blame(contender.suspect, 0);
    const Verdict verdict = options_.once ? verifier.spot_check(contender.launcher)
                                          : verifier.verify(contender.launcher);
    contender.launch_us = verdict.launch_us;
    BenchResult& result = results[contender.suspect];
    if (verdict.wrong) {
      fail(result, "wrong result: " + *verdict.wrong);
    } else if (options_.once) {
      add_note(result, "launched once, and right on that data");
    }
  }
  gpu_.blame(kNoSuspect, 0);
  ours.remove_if([&](const Contender& each) { return results[each.suspect].status != Status::ok; });
}

void Comparison::measure(std::vector<BenchResult>& results) {
  const jit::Problem& problem = results.front().problem;
  std::list<Contender> ours = load(results);
  if (ours.empty()) return;

  if (const std::int64_t bytes = tuning_bytes(problem, gpu_.device()); bytes > gpu_.free_bytes()) {
    check_memory_ = {};
    timing_memory_ = {};
    gpu_.require_bytes(problem, bytes);
  }
  Verifier verifier(gpu_, problem, check_memory_, options_.seed, Surroundings::as_timed);
  drop_wrong(ours, verifier, results);
  if (ours.empty() || options_.once) return;

  Timer timer(gpu_, problem, timing_memory_, options_.seed, options_.timing);
  std::list<Contender> vendors;
  std::string vendor_note;
  try {
    if (options_.vendor) vendors = vendor_contenders(problem, verifier, timer);
    if (!vendors.empty() && vendor_.adds_kernel(problem))
      vendor_note = "cuBLASLt's time includes a separate kernel for the epilogue";
  } catch (const jit::Error& error) {
    vendor_note = error.what();
  }

  std::vector<Contender*> field;
  for (Contender& contender : ours) field.push_back(&contender);
  for (Contender& contender : vendors) {
    // Watched too: the wait for its turn can be a wait for a hanging kernel behind it.
    contender.suspect = static_cast<int>(results.size());
    field.push_back(&contender);
  }
  if (results.front().contender.empty()) {
    timer.race(field, kBenchMethod);
  } else {
    race_for_intervals(timer, field, ours.size(), results);
  }
  for (const Contender& contender : ours) {
    add_figures(results[contender.suspect], contender.launch_us, vendors);
    if (problem.experts > 0) results[contender.suspect].floor_us = floor_us(problem, gpu_.device());
    if (const std::string remark = yardstick_remark(problem); !vendors.empty() && !remark.empty())
      add_note(results[contender.suspect], "beside cuBLASLt" + remark);
    add_note(results[contender.suspect], vendor_note);
  }
  if (options_.sustained) add_sustained(timer, ours, vendors, results);
}

}  // namespace tilesmith::tuner
