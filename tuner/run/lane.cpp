#include "tuner/run/lane.hpp"

#include <algorithm>
#include <utility>

#include "jit/base/error.hpp"
#include "tuner/gpu/worker/gpu_worker.hpp"
#include "tuner/run/unlock.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kFinalists = 12;
constexpr std::size_t kFewestFinalists = 2;
constexpr double kShortSearchS = 3;
constexpr std::size_t kPreparedAhead = 8;
constexpr int kTrialsPastTheBudget = 16;  // For a problem that has no verified candidate yet.
/// Late enough for cuBLASLt to have loaded in the background, and early enough for whatever it
/// still takes to come out of the search, not on top of the budget.
constexpr int kTrialsBeforeVendor = 48;
constexpr double kCloseProblems = 3;
constexpr double kSharingIntervalS = 1;
constexpr std::chrono::milliseconds kIdleWait(10);
constexpr std::chrono::milliseconds kNoWait(0);

}  // namespace

double Commons::now_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - options.start).count();
}

Lane::Lane(Commons& commons, Measurer& measurer, std::vector<Assignment> assignments,
           std::optional<double> budget_s, bool impatient)
    : commons_(commons),
      options_(commons.options),
      measurer_(measurer),
      assignments_(std::move(assignments)),
      impatient_(impatient) {
  for (const Assignment& assignment : assignments_) unfinished_weight_ += assignment.weight;
  if (budget_s) budget_.emplace(*budget_s);
}

std::size_t Lane::unfinished() const { return assignments_.size() - next_ + open_.size(); }

void Lane::step() {
  const double began_s = commons_.now_s();
  open_jobs();
  for (OpenJob& open : open_) queue_favourites(open);
  feed_compilers(commons_.pool.workers() + 1);
  if (!run_trial()) unlocked(commons_.mutex, [&] { commons_.pool.wait(kIdleWait); });
  for (const std::string& key : commons_.pool.collect(kNoWait)) announce(key);
  share_bests();
  const double took_s = commons_.now_s() - began_s;
  for (OpenJob& open : open_) open.account.share_s += took_s / static_cast<double>(open_.size());

  for (auto open = open_.begin(); open != open_.end(); ++open) {
    if (const auto end = end_of(*open)) {
      close(open, *end);
      return;
    }
  }
}

std::optional<Job::End> Lane::end_of(const OpenJob& open) const {
  if (open.error || open.job.exhausted()) return Job::End::by_itself;
  if (open.seeds || open.job.awaits_favourite()) return std::nullopt;
  if (impatient_ && open.patience.is_spent(open.account, open.job.waiting() > 0)) {
    return Job::End::by_itself;
  }
  return is_overdue(open) ? std::optional(Job::End::out_of_time) : std::nullopt;
}

void Lane::interrupt() {
  while (!open_.empty()) close(open_.begin(), Job::End::interrupted);
}

bool Lane::has_room_for(const jit::Problem& problem) const {
  std::int64_t bytes = tuning_bytes(problem, options_.device);
  for (const OpenJob& open : open_) {
    bytes += tuning_bytes(open.job.assignment().problem, options_.device);
  }
  return open_.empty() || (open_.size() < options_.window && bytes <= options_.memory_bytes);
}

void Lane::open_jobs() {
  while (preparing_.size() < std::min(kPreparedAhead, assignments_.size() - next_)) {
    const Assignment& assignment = assignments_[next_ + preparing_.size()];
    preparing_.push_back(std::async(std::launch::async, prepare, assignment.strategies,
                                    options_.pins, assignment.problem, options_.device));
  }
  while (!preparing_.empty() && has_room_for(assignments_[next_].problem) &&
         preparing_.front().wait_for(kNoWait) == std::future_status::ready) {
    Prepared prepared = preparing_.front().get();
    preparing_.pop_front();
    Assignment assignment = std::move(assignments_[next_++]);
    TuneResult& result = commons_.report.results[assignment.row];
    result.notes = prepared.errors;
    if (prepared.landscapes.empty()) {
      result.status = TuneResult::Status::not_served;
      if (!commons_.input_error) commons_.input_error = result.notes.front();
      unfinished_weight_ -= assignment.weight;
      continue;
    }
    const auto seeds = choose_seeds(commons_.precedents, assignment.problem, assignment.strategies);
    const double turn_s = open_.empty() ? 0 : open_.front().turn_s;
    const Rig rig{measurer_, commons_.pool, commons_.store};
    OpenJob& open = open_.emplace_back(OpenJob{
        .job = Job(std::move(assignment), std::move(prepared), options_, rig, commons_.mutex),
        .turn_s = turn_s});
    for (const Seed& seed : seeds) open.job.hint(seed);
    open.seeds = seeds;
    for (OpenJob& other : open_) other.shared_us = 0;
  }
}

double Lane::allowance_s(const Budget& budget, const OpenJob& open) const {
  double shares_s = 0;
  for (const OpenJob& each : open_) shares_s += each.account.share_s;
  return budget.allowance_s(commons_.now_s(), shares_s,
                            open.job.assignment().weight / unfinished_weight_);
}

bool Lane::is_out_of_time(const OpenJob& open) const {
  return budget_ &&
         open.account.share_s + budget_->finals_s(open.account) >= allowance_s(*budget_, open);
}

bool Lane::is_overdue(const OpenJob& open) const {
  const Tally& tally = open.job.tally();
  // A search that goes on always gets further, or repeated short runs would never finish it.
  return is_out_of_time(open) && tally.evaluations > 0 &&
         (open.job.best() || tally.evaluations >= kTrialsPastTheBudget);
}

bool Lane::is_held_open(const OpenJob& open) const {
  return open.job.awaits_favourite() && is_out_of_time(open);
}

void Lane::note_order(OpenJob& open, const std::string& key) {
  ++open.account.compiles;
  ordered_.insert(key);
  announce(key);
}

/// The other searches keep to their order for as long as there is time.
void Lane::queue_favourites(OpenJob& open) {
  if (!open.seeds || (options_.search.kind != SearchKind::local && !is_out_of_time(open))) return;
  for (const std::string& key : open.job.queue_favourites(*open.seeds)) note_order(open, key);
  open.seeds.reset();
}

void Lane::announce(const std::string& key) {
  for (Lane& lane : commons_.lanes) {
    if (commons_.pool.state(key) != BinaryState::compiling) lane.ordered_.erase(key);
    for (OpenJob& open : lane.open_) open.job.note_binary(key);
  }
}

/// A short queue keeps what is compiled in step with what has been learnt. Each lane has its own
/// part of it, or one with quick trials would take every place that falls free.
void Lane::feed_compilers(std::size_t queue_length) {
  const auto busy_lanes = static_cast<std::size_t>(std::ranges::count_if(
      commons_.lanes, [&](const Lane& lane) { return &lane == this || lane.unfinished() > 0; }));
  while (ordered_.size() * busy_lanes < queue_length) {
    OpenJob* next = nullptr;
    for (OpenJob& open : open_) {
      if (open.job.wants_compiler() && !is_overdue(open) && !is_held_open(open) &&
          (next == nullptr || std::pair(open.job.waiting(), open.account.compiles) <
                                  std::pair(next->job.waiting(), next->account.compiles))) {
        next = &open;
      }
    }
    if (next == nullptr) return;
    if (const auto key = next->job.propose_for_compiler()) note_order(*next, *key);
  }
}

/// On the problem that has had the least GPU time, of those with a candidate ready.
bool Lane::run_trial() {
  std::vector<OpenJob*> queue;
  for (OpenJob& open : open_) queue.push_back(&open);
  std::ranges::stable_sort(queue, {}, &OpenJob::turn_s);
  for (OpenJob* open : queue) {
    const double began_s = commons_.now_s();
    double took_s = 0;
    try {
      if (!open->job.run_trial(is_held_open(*open))) continue;
      took_s = commons_.now_s() - began_s;
      if (open->account.trials == kTrialsBeforeVendor) open->job.enter_vendor();
    } catch (const jit::NoGpuError&) {
      throw;
    } catch (const jit::Error& error) {
      open->error = error.what();
    }
    if (commons_.report.trials++ == 0) commons_.report.first_trial_s = commons_.now_s();
    for (OpenJob& other : open_) other.turn_s = std::max(other.turn_s, open->turn_s - 1);
    open->turn_s += took_s;
    // The first trial also waits for the worker to start, which says nothing about the finals.
    if (std::exchange(has_measured_, true)) open->account.gpu_s += took_s;
    ++open->account.trials;
    if (impatient_) {
      if (const auto best = open->job.best()) open->patience.observe(best->time_us, open->account);
    }
    warn_of(open->job.conditions());
    return true;
  }
  return false;
}

void Lane::warn_of(Conditions conditions) {
  const std::string warning = disturbance_warning(conditions & ~commons_.warned_of);
  commons_.warned_of |= conditions;
  if (!warning.empty()) options_.on_warning(warning);
}

void Lane::share(const jit::Problem& problem, const Timed& best) {
  for (Lane& lane : commons_.lanes) {
    for (OpenJob& open : lane.open_) {
      const jit::Problem& other = open.job.assignment().problem;
      if (other == problem) continue;
      const bool close = remoteness(problem, other) <= kCloseProblems;
      open.job.hint({best.strategy, best.config, close ? Need::any : Need::gpu});
    }
  }
}

void Lane::share_bests() {
  if (commons_.now_s() < shared_at_s_ + kSharingIntervalS) return;
  shared_at_s_ = commons_.now_s();
  for (OpenJob& open : open_) {
    const auto best = open.job.best();
    if (best && std::exchange(open.shared_us, best->time_us) != best->time_us) {
      share(open.job.assignment().problem, *best);
    }
  }
}

/// The finals are a fixed cost, which a short search would rather spend on trials.
std::size_t Lane::finalists_for(const OpenJob& open, Job::End end) const {
  if (end == Job::End::interrupted) return kFewestFinalists;
  if (!budget_) return kFinalists;
  const double own_s = allowance_s(*budget_, open);
  if (own_s < budget_->finals_s(open.account)) return kFewestFinalists;
  return own_s < kShortSearchS ? kFinalists / 2 : kFinalists;
}

void Lane::close(std::list<OpenJob>::iterator open, Job::End end) {
  const jit::Problem problem = open->job.assignment().problem;
  TuneReport& report = commons_.report;
  TuneResult& result = report.results[open->job.assignment().row];
  const std::size_t finalists = finalists_for(*open, end);
  // The compilers get no new work from this lane until the finals are over.
  if (end != Job::End::interrupted && unfinished() > 1) feed_compilers(2 * commons_.pool.workers());

  const double began_s = commons_.now_s();
  std::optional<cache::Entry> entry;
  try {
    if (!open->error) entry = open->job.finish(finalists, end, result);
    unlocked(commons_.mutex, [&] { measurer_.release(problem); });
  } catch (const jit::NoGpuError&) {
    throw;
  } catch (const jit::Error& error) {
    open->error = error.what();
  }
  if (open->error) {
    result.status = TuneResult::Status::failed;
    result.notes.push_back(*open->error);
  }
  result.tally = open->job.tally();
  commons_.store.flush();

  const double took_s = commons_.now_s() - began_s;
  if (budget_ && entry) budget_->learn_finals(open->account, took_s);
  report.finals_s += took_s;
  report.gpu_busy_s += took_s + open->job.measuring_s();
  unfinished_weight_ -= open->job.assignment().weight;
  open_.erase(open);
  if (entry && result.best) {
    add_precedents(commons_.precedents, *entry, options_.device);
    share(problem, *result.best);
  }
}

}  // namespace tilesmith::tuner
