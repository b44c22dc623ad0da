#include "tuner/run/job.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "tuner/run/finals.hpp"
#include "tuner/run/unlock.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/trials/searched.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kOrderedLookahead = 256;
constexpr int kFinalsAttempts = 3;
/// Many trials of a few binaries are not depth: that is all that a machine with few cores makes.
constexpr std::size_t kDeepTrials = 200;
constexpr std::size_t kDeepBinaries = 24;

}  // namespace

Job::Job(Assignment assignment, Prepared prepared, const TuneOptions& options, const Rig& rig,
         std::mutex& held)
    : assignment_(std::move(assignment)),
      options_(options),
      rig_(rig),
      held_(held),
      search_(std::move(prepared.landscapes), options.search.kind, options.search.seed),
      defaults_(std::move(prepared.defaults)),
      two_streams_(options.search.kind == SearchKind::local && !options.search.evaluations) {
  for (std::uint32_t strategy = 0; strategy < defaults_.size(); ++strategy) {
    for (const std::string& key : search_.landscapes()[strategy].binary_keys()) {
      if (rig_.pool.state(key) != BinaryState::missing) note_binary(key);
    }
    resume(strategy);
    search_.search().hint({strategy, defaults_[strategy]}, Need::any);
  }
}

void Job::resume(std::uint32_t strategy) {
  const Landscape& landscape = search_.landscapes()[strategy];
  for (const TrialRecord& trial :
       rig_.store.trials(assignment_.problem, options_.device, landscape.strategy())) {
    const auto index = landscape.find(trial.config);
    if (!index) continue;
    const Candidate candidate{strategy, *index};
    // A success counts only with its binary, which another version of NVRTC does not share.
    if (trial.outcome == Outcome::ok ? rig_.pool.state(bind(candidate).key) == BinaryState::ready
                                     : !options_.retry_failed) {
      search_.resume(candidate, trial);
      tried_.push_back(candidate);
      options_.on_trial(assignment_.problem, trial);
    }
  }
}

std::optional<Timed> Job::best() const {
  if (search_.standings().empty()) return std::nullopt;
  return search_.describe(search_.standings()[0]);
}

Candidate Job::most_promising_default() const {
  const auto rank = [&](std::uint32_t strategy) {
    const std::int64_t estimate_ns =
        search_.landscapes()[strategy].estimate_ns(defaults_[strategy]);
    return std::pair(estimate_ns <= 0, estimate_ns);
  };
  std::uint32_t best = 0;
  for (std::uint32_t strategy = 1; strategy < defaults_.size(); ++strategy) {
    if (rank(strategy) < rank(best)) best = strategy;
  }
  return {best, defaults_[best]};
}

std::optional<Candidate> Job::candidate_for(const Seed& seed) const {
  for (std::uint32_t strategy = 0; strategy < defaults_.size(); ++strategy) {
    const Landscape& landscape = search_.landscapes()[strategy];
    if (landscape.strategy()->name == seed.strategy) {
      return Candidate{strategy, landscape.nearest(seed.config, defaults_[strategy])};
    }
  }
  return std::nullopt;
}

std::vector<std::string> Job::queue_favourites(const std::vector<Seed>& seeds) {
  const auto limit = options_.search.evaluations;
  const std::size_t room = limit ? *limit - tally().evaluations : SIZE_MAX;
  const auto favour = [&](Candidate candidate) {
    if (favourites_.size() < room && !is_favourite(candidate) &&
        std::ranges::count(tried_, candidate) == 0) {
      favourites_.push_back(candidate);
    }
  };
  favour(most_promising_default());
  for (const Seed& seed : seeds) {
    if (const auto candidate = candidate_for(seed)) {
      favour(*candidate);
      break;
    }
  }

  std::vector<std::string> keys;
  std::deque<Bound> others = std::exchange(waiting_, {});
  for (const Candidate candidate : favourites_) {
    if (const auto key = enqueue(candidate)) keys.push_back(*key);
  }
  for (Bound& other : others) {
    if (waiting_.size() < room && !is_favourite(other.candidate))
      waiting_.push_back(std::move(other));
  }
  return keys;
}

bool Job::is_favourite(Candidate candidate) const {
  return std::ranges::count(favourites_, candidate) > 0;
}

bool Job::awaits_favourite() const {
  return !waiting_.empty() && is_favourite(waiting_.front().candidate);
}

std::optional<Candidate> Job::ask(Need need) {
  auto candidate = search_.search().ask(need);
  while (candidate && is_favourite(*candidate)) candidate = search_.search().ask(need);
  return candidate;
}

void Job::hint(const Seed& seed) {
  if (const auto candidate = candidate_for(seed)) {
    search_.search().hint(*candidate, seed.need);
    gpu_dry_ = false;
  }
}

void Job::note_binary(const std::string& key) {
  search_.search().note_binary(key, rig_.pool.state(key));
  gpu_dry_ = false;
}

Job::Bound Job::bind(Candidate candidate) const {
  const Landscape& landscape = search_.landscapes()[candidate.strategy];
  jit::Kernel kernel{landscape.strategy(), landscape.config(candidate.index), "", nullptr};
  kernel.specialization =
      jit::specialization(*kernel.strategy, kernel.config, assignment_.problem, options_.device);
  std::string key = jit::binary_key(*kernel.strategy, kernel.specialization);
  return {candidate, std::move(kernel), std::move(key)};
}

jit::CompileJob Job::compile_job(const Bound& bound) const {
  return jit::make_compile_job(*bound.kernel.strategy, bound.kernel.config, assignment_.problem,
                               options_.device);
}

std::optional<jit::Kernel> Job::kernel_of(const Bound& bound) const {
  if (rig_.pool.state(bound.key) != BinaryState::ready) return std::nullopt;
  jit::Kernel kernel = bound.kernel;
  try {
    kernel.image = rig_.pool.image(bound.key);
  } catch (const LostBinary&) {
    options_.on_warning("a stored binary of " + kernel.strategy->name +
                        " was damaged or removed, and is compiled again");
    kernel.image =
        rig_.pool.rebuild(bound.key, compile_job(bound), binary_source(*kernel.strategy));
  }
  return kernel;
}

std::optional<std::string> Job::enqueue(Candidate candidate) {
  const Bound& bound = waiting_.emplace_back(bind(candidate));
  if (rig_.pool.state(bound.key) != BinaryState::missing) return std::nullopt;
  rig_.pool.request(bound.key, compile_job(bound), binary_source(*bound.kernel.strategy));
  return bound.key;
}

bool Job::wants_compiler() const {
  const bool learns = options_.search.kind == SearchKind::local;
  std::size_t most = learns ? 2 * rig_.pool.workers() + 1 : kOrderedLookahead;
  if (const auto limit = options_.search.evaluations) {
    most = std::min<std::size_t>(most, std::max(0, *limit - tally().evaluations));
    if (learns) most = std::min<std::size_t>(most, 1 + *limit / 8);
  }
  return !compiler_dry_ && waiting_.size() < most;
}

std::optional<std::string> Job::propose_for_compiler() {
  const auto candidate = ask(two_streams_ ? Need::compiler : Need::any);
  compiler_dry_ = !candidate;
  return candidate ? enqueue(*candidate) : std::nullopt;
}

bool Job::run_trial(bool favourites_only) {
  const auto is_compiled = [&](const Bound& bound) {
    return rig_.pool.state(bound.key) != BinaryState::compiling;
  };
  auto next = std::ranges::find_if(waiting_, is_compiled);
  if (favourites_only && (next == waiting_.end() || !is_favourite(next->candidate))) return false;
  if (next == waiting_.end() && two_streams_ && !gpu_dry_ && waiting_.size() < kOrderedLookahead) {
    const auto candidate = ask(Need::gpu);
    gpu_dry_ = !candidate;
    if (candidate) enqueue(*candidate);
    next = std::ranges::find_if(waiting_, is_compiled);
  }
  if (next == waiting_.end()) return false;
  const Bound bound = std::move(*next);
  waiting_.erase(next);
  tried_.push_back(bound.candidate);

  Trial trial;
  if (const auto kernel = kernel_of(bound)) {
    const std::optional<Scored>& pacer = search_.pacer();
    if (pacer && (!pacer_ || pacer_->candidate != pacer->candidate))
      pacer_ = bind(pacer->candidate);
    const auto rival = pacer_ ? kernel_of(*pacer_) : std::nullopt;
    const auto began = std::chrono::steady_clock::now();
    trial =
        unlocked(held_, [&] { return rig_.measurer.measure(assignment_.problem, *kernel, rival); });
    measuring_ += std::chrono::steady_clock::now() - began;
  } else {
    trial.outcome = Outcome::compile;
    trial.cause = rig_.pool.log(bound.key);
  }
  keep(search_.record(bound.candidate, trial));
  gpu_dry_ = compiler_dry_ = false;
  return true;
}

void Job::enter_vendor() {
  if (!options_.vendor || !has_vendor(assignment_.problem)) return;
  if (std::exchange(vendor_entered_, true)) return;
  const auto enter = [&] { return rig_.measurer.enter_vendor(assignment_.problem); };
  vendor_note_ = unlocked(held_, enter).value_or("");
}

void Job::keep(TrialRecord trial) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  trial.measured_at_s = std::chrono::duration<double>(now).count();
  trial.conditions = rig_.measurer.conditions();
  conditions_ |= trial.conditions;
  rig_.store.add_trial(assignment_.problem, options_.device, trial);
  options_.on_trial(assignment_.problem, trial);
}

bool Job::exhausted() const {
  if (options_.search.evaluations && tally().evaluations >= *options_.search.evaluations)
    return true;
  if (!waiting_.empty() || !compiler_dry_) return false;
  if (!two_streams_) return true;
  // What another problem is having compiled may give this one more to try.
  return gpu_dry_ && std::ranges::none_of(rig_.pool.compiling(), [&](const std::string& key) {
           return std::ranges::any_of(search_.landscapes(), [&](const Landscape& landscape) {
             return landscape.binary_named(key).has_value();
           });
         });
}

double Job::fraction_done() const {
  double left = -tally().resumed;
  for (const Landscape& landscape : search_.landscapes()) left += landscape.size();
  if (options_.search.evaluations) left = std::min<double>(left, *options_.search.evaluations);
  return tally().evaluations / std::max(1.0, left);
}

bool Job::is_deep() const {
  std::size_t binaries = 0;
  for (const Landscape& landscape : search_.landscapes())
    binaries += landscape.binary_keys().size();
  std::set<std::pair<std::uint32_t, std::uint32_t>> tried_binaries;
  for (const auto [strategy, index] : tried_) {
    tried_binaries.emplace(strategy, search_.landscapes()[strategy].binary_of(index));
  }
  return tried_.size() >= kDeepTrials && tried_binaries.size() >= std::min(kDeepBinaries, binaries);
}

std::optional<cache::Entry> Job::finish(std::size_t finalists, End end, TuneResult& result) {
  const bool interrupted = end == End::interrupted;
  const bool cut_short = interrupted || (end == End::out_of_time && !is_deep());
  const bool complete = !cut_short && options_.pins.empty();
  if (!interrupted && best()) enter_vendor();
  Finals finals;
  for (int attempt = 0; attempt < kFinalsAttempts && !finals.entry && best(); ++attempt) {
    const std::vector<Scored> chosen = search_.finalists(finalists);
    std::vector<jit::Kernel> kernels;
    kernels.reserve(chosen.size());
    for (const Scored& scored : chosen)
      kernels.push_back(kernel_of(bind(scored.candidate)).value());
    std::vector<Timed> best_of_each_strategy;
    std::vector<bool> seen(defaults_.size());
    for (const Scored& scored : search_.standings()) {
      if (!seen[scored.candidate.strategy] &&
          std::ranges::find(chosen, scored.candidate, &Scored::candidate) == chosen.end()) {
        best_of_each_strategy.push_back(search_.describe(scored));
        seen[scored.candidate.strategy] = true;
      }
    }

    finals = unlocked(held_, [&] {
      return run_finals(assignment_, std::move(kernels), best_of_each_strategy, complete,
                        conditions_, options_, rig_.measurer);
    });
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (finals.trials[i].outcome != Outcome::ok) {
        keep(search_.disqualify(chosen[i].candidate, finals.trials[i]));
      }
    }
  }

  using Status = TuneResult::Status;
  result.status = interrupted ? Status::interrupted : finals.entry ? Status::tuned : Status::failed;
  if (finals.entry) {
    result.best = std::move(finals.best);
    result.kept = std::move(finals.kept);
    result.runners_up = std::move(finals.runners_up);
    result.general = finals.entry->general;
    result.partial = cut_short && !was_searched(*finals.entry, assignment_.strategies);
    result.vendor_us = finals.entry->vendor_us;
    result.vendor_note = vendor_note_;
    conditions_ |= parse_conditions(finals.entry->disturbance);
  } else if (!interrupted) {
    result.notes.emplace_back(tally().resumed > 0
                                  ? "no candidate passed; --retry-failed repeats earlier failures"
                                  : "no candidate passed");
  }
  if (finals.edge_failure) {
    result.notes.push_back("the winner serves this problem alone: " + *finals.edge_failure);
  }
  result.conditions = conditions_;
  if (std::string warning = disturbance_warning(conditions_); !warning.empty()) {
    result.notes.push_back(std::move(warning));
  }
  return std::move(finals.entry);
}

}  // namespace tilesmith::tuner
