// One problem while it is being tuned: its search, and the candidates that wait for a binary.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tuner/run/agenda.hpp"
#include "tuner/run/prepare.hpp"
#include "tuner/run/problem_search.hpp"
#include "tuner/run/rig.hpp"
#include "tuner/search/seeds.hpp"

namespace tilesmith::tuner {

class Job {
 public:
  /// Resumes from the trial store. `prepared` has at least one landscape. The caller holds `held`
  /// in every call, and the job lets it go while it waits for the GPU.
  Job(Assignment assignment, Prepared prepared, const TuneOptions& options, const Rig& rig,
      std::mutex& held);

  [[nodiscard]] const Assignment& assignment() const { return assignment_; }
  [[nodiscard]] const Tally& tally() const { return search_.tally(); }
  [[nodiscard]] std::optional<Timed> best() const;
  [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
  /// The time that its trials have spent with the measurer.
  [[nodiscard]] double measuring_s() const { return measuring_.count(); }

  /// What has gone on during its trials.
  [[nodiscard]] Conditions conditions() const { return conditions_; }

  /// Queues its favourites, which are what an application would most likely get without tuning: the
  /// default with the lowest estimate, and the first seed. They go ahead of what is waiting.
  /// Returns the keys of the binaries that it had queued.
  std::vector<std::string> queue_favourites(const std::vector<Seed>& seeds);
  [[nodiscard]] bool awaits_favourite() const;

  void hint(const Seed& seed);
  void note_binary(const std::string& key);

  /// Whether `propose_for_compiler` may have something.
  [[nodiscard]] bool wants_compiler() const;
  /// Adds a waiting candidate. Returns the key of the binary that it had queued, if any.
  std::optional<std::string> propose_for_compiler();

  /// Makes one trial; false if no candidate is ready. Throws jit::Error if the problem is at fault.
  bool run_trial(bool favourites_only);

  /// Has cuBLASLt readied for the finals, once, if the options ask for it.
  void enter_vendor();

  /// Nothing is left that is worth trying, or the evaluations are spent.
  [[nodiscard]] bool exhausted() const;
  /// The share of the evaluations, or of the space, that is done.
  [[nodiscard]] double fraction_done() const;

  /// Why a search stops.
  enum class End { by_itself, out_of_time, interrupted };
  /// Runs the finals and fills in the result. Returns what was stored.
  std::optional<cache::Entry> finish(std::size_t finalists, End end, TuneResult& result);

 private:
  struct Bound {
    Candidate candidate;
    jit::Kernel kernel;  ///< Without its image.
    std::string key;
  };

  /// Whether its trials of all runs are enough to call it finished when time runs out.
  [[nodiscard]] bool is_deep() const;
  [[nodiscard]] bool is_favourite(Candidate candidate) const;
  [[nodiscard]] Candidate most_promising_default() const;
  [[nodiscard]] std::optional<Candidate> candidate_for(const Seed& seed) const;
  /// The search's next proposal, other than a favourite.
  std::optional<Candidate> ask(Need need);
  [[nodiscard]] Bound bind(Candidate candidate) const;
  [[nodiscard]] jit::CompileJob compile_job(const Bound& bound) const;
  /// Nothing unless its binary is ready. One that is damaged is compiled again.
  [[nodiscard]] std::optional<jit::Kernel> kernel_of(const Bound& bound) const;
  std::optional<std::string> enqueue(Candidate candidate);
  void resume(std::uint32_t strategy);
  void keep(TrialRecord trial);

  Assignment assignment_;
  const TuneOptions& options_;
  Rig rig_;
  std::mutex& held_;
  ProblemSearch search_;
  std::vector<Index> defaults_;
  std::vector<Candidate> tried_;       ///< In this run or an earlier one.
  std::vector<Candidate> favourites_;  ///< Until they are tried, they are the first of `waiting_`.
  /// With a time limit, local search feeds the GPU and the compilers separately. Otherwise each
  /// trial is precious, and goes to the best candidate whatever it costs.
  bool two_streams_;
  bool gpu_dry_ = false;
  bool compiler_dry_ = false;
  bool vendor_entered_ = false;
  std::string vendor_note_;
  Conditions conditions_ = 0;
  std::deque<Bound> waiting_;
  std::optional<Bound> pacer_;
  std::chrono::duration<double> measuring_{};
};

}  // namespace tilesmith::tuner
