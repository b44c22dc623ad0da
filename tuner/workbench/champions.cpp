#include "tuner/workbench/champions.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "jit/base/error.hpp"

namespace tilesmith::tuner {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "tilesmith-bench-XXXXXX") {
    if (mkdtemp(path_.data()) != nullptr) return;
    throw jit::Error(fmt::format("cannot create {}: {}; set TMPDIR to a folder that can be written",
                                 path_, std::generic_category().message(errno)));
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// The winner is verified, but its author should hear of candidates that were not right.
std::string note_on(const TuneResult& result) {
  std::vector<std::string> notes = result.notes;
  if (const Tally& tally = result.tally; !tally.failures.empty()) {
    const TrialRecord& first = tally.failures.front();
    notes.push_back(fmt::format("{} of {} trials failed, first {} ({}): {}",
                                tally.evaluations - tally.count(Outcome::ok), tally.evaluations,
                                jit::to_text(first.config), name_of(first.outcome),
                                first.cause.substr(0, first.cause.find('\n'))));
  }
  return fmt::format("{}", fmt::join(notes, "; "));
}

}  // namespace

std::vector<Champion> find_champions(const std::vector<WorkloadRow>& rows, TuneOptions options,
                                     const Rig& rig) {
  const std::vector<jit::StrategyPtr> strategies = std::move(options.strategies);
  if (options.search.budget_s) *options.search.budget_s /= static_cast<double>(strategies.size());

  std::vector<Champion> champions;
  for (const jit::StrategyPtr& strategy : strategies) {
    if (options.interrupted()) break;
    const TemporaryFolder folder;
    options.strategies = {strategy};
    options.cache_directory = folder.path();
    options.start = std::chrono::steady_clock::now();
    const TuneReport report = tune(rows, options, rig);
    const auto entries = cache::entries_by_key(folder.path(), options.device.arch);
    for (const TuneResult& result : report.results) {
      const jit::Problem& problem = result.row.problem;
      const auto entry = entries.find(cache::entry_key(problem, options.device));
      const bool served = result.status != TuneResult::Status::not_served;
      const bool won = served && entry != entries.end();
      champions.push_back({strategy->name, problem,
                           won ? std::optional(entry->second.kernel) : std::nullopt, served && !won,
                           note_on(result)});
    }
  }
  return champions;
}

}  // namespace tilesmith::tuner
