#include "tuner/bench/comparison.hpp"

#include <algorithm>

#include "jit/error.hpp"
#include "tuner/gpu/gpu_worker.hpp"

namespace tilesmith::tuner {
namespace {

using Status = BenchResult::Status;

void fail(BenchResult& result, const std::string& why) {
  result.status = Status::failed;
  result.note = why;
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

}  // namespace

std::vector<BenchResult> Comparison::run(const BenchCase& row) {
  std::vector<BenchResult> results(subjects_.count());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].group = row.group;
    results[i].problem = row.problem;
    results[i].match = "none";
    results[i].strategy = subjects_.strategy_name(i);
  }
  try {
    if (gpu_.is_lost())
      throw jit::Error("an earlier row's kernel crashed; run this row without it");
    measure(row.problem, results);
  } catch (const jit::Error& error) {
    for (BenchResult& result : results) {
      if (result.status == Status::ok) fail(result, error.what());
    }
  }
  return results;
}

std::list<Contender> Comparison::vendor_contenders(const jit::Problem& problem, Verifier& verifier,
                                                   Timer& timer) {
  std::list<Contender> candidates;
  std::string refusal;
  for (const Launcher& launcher : vendor_.candidates(problem)) {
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
  for (const Contender& contender : candidates) {
    const Verdict verdict = verifier.spot_check(contender.launcher);
    if (verdict.wrong)
      throw jit::Error("cuBLASLt's result is not this problem's: " + *verdict.wrong);
  }
  return candidates;
}

void Comparison::measure(const jit::Problem& problem, std::vector<BenchResult>& results) {
  std::vector<std::pair<BenchResult*, Launcher>> served;
  for (std::size_t i = 0; i < results.size(); ++i) {
    BenchResult& result = results[i];
    try {
      const Subject subject = subjects_.make(i, problem, gpu_.device());
      result.status = subject.launcher ? Status::ok : Status::not_served;
      result.match = subject.match;
      result.strategy = subject.strategy;
      result.config = subject.config;
      result.note = subject.note;
      if (subject.launcher) served.emplace_back(&result, *subject.launcher);
    } catch (const jit::Error& error) {
      fail(result, error.what());
    }
  }
  if (served.empty()) return;

  if (const std::int64_t bytes = tuning_bytes(problem, gpu_.device()); bytes > gpu_.free_bytes()) {
    check_memory_ = {};
    timing_memory_ = {};
    gpu_.require_bytes(problem, bytes);
  }
  Verifier verifier(gpu_, problem, check_memory_, seed_, Surroundings::as_timed);
  std::list<std::pair<BenchResult*, Contender>> ours;
  for (const auto& [result, launcher] : served) {
    const Verdict verdict = verifier.verify(launcher);
    if (verdict.wrong) {
      fail(*result, "wrong result: " + *verdict.wrong);
    } else {
      ours.emplace_back(result, Contender(launcher, verdict.launch_us));
    }
  }
  if (ours.empty()) return;

  Timer timer(gpu_, problem, timing_memory_, seed_);
  std::list<Contender> vendors;
  try {
    vendors = vendor_contenders(problem, verifier, timer);
  } catch (const jit::Error& error) {
    for (auto& [result, contender] : ours)
      result->note += (result->note.empty() ? "" : "; ") + std::string(error.what());
  }

  std::vector<Contender*> field;
  for (auto& [result, contender] : ours) field.push_back(&contender);
  for (Contender& contender : vendors) field.push_back(&contender);
  timer.race(field, kBenchMethod);

  double flops = 2;
  for (const std::int64_t size : {problem.m, problem.n, problem.k, problem.batch})
    flops *= static_cast<double>(size);
  for (auto& [result, contender] : ours) {
    result->time_us = contender.launch_us;
    result->tflops = flops == 0 ? 0 : flops / contender.launch_us / 1e6;
    if (vendors.empty()) continue;
    const double vendor_us = std::min(vendors.front().launch_us, vendors.back().launch_us);
    result->vendor_first_us = vendors.front().launch_us;
    result->vendor_us = vendor_us;
    result->speed = vendor_us / contender.launch_us;
  }
}

}  // namespace tilesmith::tuner
