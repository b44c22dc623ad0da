#include "tuner/tune.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <list>
#include <utility>

#include "cache/choice.hpp"
#include "jit/error.hpp"
#include "tuner/budget.hpp"
#include "tuner/gpu/gpu_worker.hpp"
#include "tuner/imports.hpp"
#include "tuner/job.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kFinalists = 12;
constexpr std::size_t kPreparedAhead = 8;
constexpr int kTrialsPastTheBudget = 16;  // For a problem that has no verified candidate yet.
constexpr double kCloseProblems = 3;
constexpr double kSharingIntervalS = 1;
constexpr double kProgressIntervalS = 0.1;
constexpr std::chrono::milliseconds kIdleWait(10);
constexpr std::chrono::milliseconds kNoWait(0);

struct OpenJob {
  Job job;
  Account account;
  double turn_s = 0;  ///< Its GPU time, but level with the others' after a wait.
  int compiles = 0;
  double shared_us = 0;  ///< The time of its best when the others were last told.
  std::optional<std::string> error;
};

class Loop {
 public:
  Loop(const std::vector<WorkloadRow>& rows, const TuneOptions& options, const Rig& rig)
      : options_(options), rig_(rig) {
    const auto entries = cache::read_entries(options.cache_directory, options.device.arch);
    agenda_ = make_agenda(rows, entries, options);
    for (const cache::Entry& entry : entries) add_precedents(precedents_, entry, options.device);
    for (const cache::Entry& imported :
         read_imports(options.cache_directory, options.device.arch)) {
      add_precedents(precedents_, imported, options.device);
    }
    if (options.shipped_seeds) add_shipped_precedents(precedents_, options.device);
    if (const auto total_s = budget_s(options.search, unfinished())) budget_.emplace(*total_s);
  }

  TuneReport run() {
    while (unfinished() > 0 && !options_.interrupted()) {
      const double began_s = now_s();
      open_jobs();
      feed_compilers(rig_.pool.workers() + 1);
      const bool busy = run_trial();
      for (const std::string& key : rig_.pool.collect(busy ? kNoWait : kIdleWait)) {
        announce(key);
      }
      share_bests();
      report_progress();
      const double took_s = now_s() - began_s;
      for (OpenJob& open : open_)
        open.account.share_s += took_s / static_cast<double>(open_.size());

      const auto done = std::ranges::find_if(open_, [&](const OpenJob& open) {
        return open.error || open.job.exhausted() || is_overdue(open);
      });
      if (done != open_.end()) close(done, /*interrupted=*/false);
    }
    while (!open_.empty()) close(open_.begin(), /*interrupted=*/true);
    return conclude();
  }

 private:
  [[nodiscard]] double now_s() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - options_.start).count();
  }

  [[nodiscard]] std::size_t unfinished() const {
    return agenda_.assignments.size() - next_ + open_.size();
  }

  [[nodiscard]] bool has_room_for(const jit::Problem& problem) const {
    std::int64_t bytes = tuning_bytes(problem, options_.device);
    for (const OpenJob& open : open_) {
      bytes += tuning_bytes(open.job.assignment().problem, options_.device);
    }
    return open_.empty() || (open_.size() < options_.window && bytes <= options_.memory_bytes);
  }

  void open_jobs() {
    std::vector<Assignment>& assignments = agenda_.assignments;
    while (preparing_.size() < std::min(kPreparedAhead, assignments.size() - next_)) {
      const Assignment& assignment = assignments[next_ + preparing_.size()];
      preparing_.push_back(std::async(std::launch::async, prepare, assignment.strategies,
                                      options_.pins, assignment.problem, options_.device));
    }
    while (!preparing_.empty() && has_room_for(assignments[next_].problem) &&
           preparing_.front().wait_for(kNoWait) == std::future_status::ready) {
      Prepared prepared = preparing_.front().get();
      preparing_.pop_front();
      Assignment assignment = std::move(assignments[next_++]);
      TuneResult& result = agenda_.results[assignment.row];
      result.notes = prepared.errors;
      if (prepared.landscapes.empty()) {
        result.status = TuneResult::Status::not_served;
        if (!input_error_) input_error_ = result.notes.front();
        continue;
      }
      const auto seeds = choose_seeds(precedents_, assignment.problem, assignment.strategies);
      const double turn_s = open_.empty() ? 0 : open_.front().turn_s;
      OpenJob& open = open_.emplace_back(OpenJob{
          Job(std::move(assignment), std::move(prepared), options_, rig_), {}, turn_s, 0, 0, {}});
      for (const Seed& seed : seeds) open.job.hint(seed);
      for (OpenJob& other : open_) other.shared_us = 0;
    }
  }

  [[nodiscard]] double allowance_s(const Budget& budget) const {
    double shares_s = 0;
    for (const OpenJob& open : open_) shares_s += open.account.share_s;
    return budget.allowance_s(now_s(), shares_s, unfinished());
  }

  [[nodiscard]] bool is_overdue(const OpenJob& open) const {
    return budget_ &&
           open.account.share_s + budget_->finals_s(open.account) >= allowance_s(*budget_) &&
           (open.job.best() || open.job.tally().evaluations >= kTrialsPastTheBudget);
  }

  void announce(const std::string& key) {
    for (OpenJob& open : open_) open.job.note_binary(key);
  }

  /// A short queue keeps what is compiled in step with what has been learnt.
  void feed_compilers(std::size_t queue_length) {
    while (rig_.pool.compiling().size() < queue_length) {
      OpenJob* next = nullptr;
      for (OpenJob& open : open_) {
        if (open.job.wants_compiler() && !is_overdue(open) &&
            (next == nullptr || std::pair(open.job.waiting(), open.compiles) <
                                    std::pair(next->job.waiting(), next->compiles))) {
          next = &open;
        }
      }
      if (next == nullptr) return;
      if (const auto key = next->job.propose_for_compiler()) {
        ++next->compiles;
        announce(*key);
      }
    }
  }

  /// On the problem that has had the least GPU time, of those with a candidate ready.
  bool run_trial() {
    std::vector<OpenJob*> queue;
    for (OpenJob& open : open_) queue.push_back(&open);
    std::ranges::stable_sort(queue, {}, &OpenJob::turn_s);
    for (OpenJob* open : queue) {
      const double began_s = now_s();
      try {
        if (!open->job.run_trial()) continue;
      } catch (const jit::NoGpuError&) {
        throw;
      } catch (const jit::Error& error) {
        open->error = error.what();
      }
      const double took_s = now_s() - began_s;
      for (OpenJob& other : open_) other.turn_s = std::max(other.turn_s, open->turn_s - 1);
      open->turn_s += took_s;
      open->account.gpu_s += took_s;
      ++open->account.trials;
      ++report_.trials;
      return true;
    }
    return false;
  }

  void share(const jit::Problem& problem, const Timed& best) {
    for (OpenJob& open : open_) {
      const jit::Problem& other = open.job.assignment().problem;
      if (other == problem) continue;
      const bool close = cache::distance(problem, other) <= kCloseProblems;
      open.job.hint({best.strategy, best.config, close ? Need::any : Need::gpu});
    }
  }

  void share_bests() {
    if (now_s() < shared_at_s_ + kSharingIntervalS) return;
    shared_at_s_ = now_s();
    for (OpenJob& open : open_) {
      const auto best = open.job.best();
      if (best && std::exchange(open.shared_us, best->time_us) != best->time_us) {
        share(open.job.assignment().problem, *best);
      }
    }
  }

  void close(std::list<OpenJob>::iterator open, bool interrupted) {
    const jit::Problem problem = open->job.assignment().problem;
    TuneResult& result = agenda_.results[open->job.assignment().row];
    const bool hurried =
        interrupted || (budget_ && allowance_s(*budget_) < budget_->finals_s(open->account));
    // The compilers get no new work until the finals are over.
    if (!interrupted && unfinished() > 1) feed_compilers(2 * rig_.pool.workers());

    const double began_s = now_s();
    std::optional<cache::Entry> entry;
    try {
      if (!open->error) entry = open->job.finish(hurried ? 2 : kFinalists, interrupted, result);
      rig_.measurer.release(problem);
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
    rig_.store.flush();

    const double took_s = now_s() - began_s;
    if (budget_ && entry) budget_->learn_finals(open->account, took_s);
    report_.finals_s += took_s;
    report_.gpu_busy_s += took_s + open->job.measuring_s();
    open_.erase(open);
    if (entry && result.best) {
      add_precedents(precedents_, *entry, options_.device);
      share(problem, *result.best);
    }
  }

  void report_progress() {
    if (open_.empty() || now_s() < reported_at_s_ + kProgressIntervalS) return;
    reported_at_s_ = now_s();
    const std::size_t problems = agenda_.assignments.size();
    Progress progress{problems - unfinished(),
                      problems,
                      report_.trials,
                      now_s(),
                      std::nullopt,
                      open_.front().job.assignment().problem,
                      open_.front().job.best()};
    auto done = static_cast<double>(progress.problems_done);
    for (const OpenJob& open : open_) done += open.job.fraction_done();
    if (budget_) {
      progress.left_s = std::max(0.0, budget_->total_s() - now_s());
    } else if (done > 0) {
      progress.left_s = now_s() * std::max(0.0, static_cast<double>(problems) / done - 1);
    }
    options_.on_progress(progress);
  }

  TuneReport conclude() {
    std::vector<TuneResult>& results = agenda_.results;
    if (input_error_ && std::ranges::all_of(results, [](const TuneResult& result) {
          return result.status == TuneResult::Status::not_served;
        })) {
      throw jit::InputError(*input_error_);
    }
    for (const auto& [row, first] : agenda_.repeats) {
      const WorkloadRow own = results[row].row;
      results[row] = results[first];
      results[row].row = own;
      results[row].tally = {};
    }
    report_.device = options_.device;
    report_.results = std::move(results);
    report_.binaries_compiled = rig_.pool.compiled();
    report_.elapsed_s = now_s();
    return std::move(report_);
  }

  const TuneOptions& options_;
  Rig rig_;
  Agenda agenda_;
  std::size_t next_ = 0;  ///< The first assignment that has not been opened.
  std::deque<std::future<Prepared>> preparing_;
  std::list<OpenJob> open_;
  std::vector<Precedent> precedents_;
  std::optional<Budget> budget_;
  std::optional<std::string> input_error_;
  double shared_at_s_ = 0;
  double reported_at_s_ = -kProgressIntervalS;
  TuneReport report_;
};

}  // namespace

TuneReport tune(const std::vector<WorkloadRow>& rows, const TuneOptions& options, const Rig& rig) {
  return Loop(rows, options, rig).run();
}

}  // namespace tilesmith::tuner
