// One GPU's part of a run: several problems at once, so that neither the compilers nor it wait.
#pragma once

#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "tuner/run/budget.hpp"
#include "tuner/run/job.hpp"

namespace tilesmith::tuner {

class Lane;

/// What the lanes of a run share. Each has a thread, which holds `mutex` except while it waits for
/// its GPU or the compilers. So a lane may give hints and news of binaries to another's jobs.
struct Commons {
  const TuneOptions& options;
  CompilePool& pool;
  TrialStore& store;
  std::mutex mutex{};
  std::list<Lane> lanes{};
  std::vector<Precedent> precedents{};
  TuneReport report{};
  std::optional<std::string> input_error{};
  Conditions warned_of = 0;

  /// Since the start of the run.
  [[nodiscard]] double now_s() const;
};

struct OpenJob {
  Job job;
  Account account{};
  Patience patience{};
  double turn_s = 0;     ///< Its GPU time, but level with the others' after a wait.
  double shared_us = 0;  ///< The time of its best when the others were last told.
  std::optional<std::string> error{};
  std::optional<std::vector<Seed>> seeds{};  ///< Until its favourites are queued.
};

class Lane {
 public:
  /// An `impatient` lane closes a problem whose gains have dried up.
  Lane(Commons& commons, Measurer& measurer, std::vector<Assignment> assignments,
       std::optional<double> budget_s, bool impatient);

  /// Feeds the compilers, makes one trial or waits a moment, and closes a problem that is done.
  void step();
  /// Stores the best so far of each open problem.
  void interrupt();

  [[nodiscard]] std::size_t unfinished() const;
  [[nodiscard]] const std::list<OpenJob>& open() const { return open_; }

 private:
  [[nodiscard]] bool has_room_for(const jit::Problem& problem) const;
  void open_jobs();
  [[nodiscard]] double allowance_s(const Budget& budget, const OpenJob& open) const;
  [[nodiscard]] bool is_out_of_time(const OpenJob& open) const;
  [[nodiscard]] bool is_overdue(const OpenJob& open) const;
  /// Whether it is open only to try its favourites, without which its winner could be far slower
  /// than no tuning.
  [[nodiscard]] bool is_held_open(const OpenJob& open) const;
  void note_order(OpenJob& open, const std::string& key);
  void queue_favourites(OpenJob& open);
  void announce(const std::string& key);
  void feed_compilers(std::size_t queue_length);
  bool run_trial();
  void warn_of(Conditions conditions);
  void share(const jit::Problem& problem, const Timed& best);
  void share_bests();
  /// Nothing while the search goes on.
  [[nodiscard]] std::optional<Job::End> end_of(const OpenJob& open) const;
  [[nodiscard]] std::size_t finalists_for(const OpenJob& open, Job::End end) const;
  void close(std::list<OpenJob>::iterator open, Job::End end);

  Commons& commons_;
  const TuneOptions& options_;
  Measurer& measurer_;
  std::vector<Assignment> assignments_;
  std::size_t next_ = 0;  ///< The first assignment that has not been opened.
  double unfinished_weight_ = 0;
  std::deque<std::future<Prepared>> preparing_;
  std::list<OpenJob> open_;
  std::unordered_set<std::string> ordered_;  ///< The binaries that it has with the compilers.
  std::optional<Budget> budget_;
  bool impatient_;
  bool has_measured_ = false;
  double shared_at_s_ = 0;
};

}  // namespace tilesmith::tuner
