#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "jit/base/error.hpp"
#include "tuner/cli/commands.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/cli/run_output.hpp"
#include "tuner/cli/table.hpp"
#include "tuner/process/program.hpp"
#include "tuner/workload/served.hpp"
#include "tuner/workload/tokens.hpp"

namespace tilesmith::cli {
namespace {

namespace fs = std::filesystem;

/// Without --budget, each gets some seconds.
constexpr std::size_t kMostProblemsByDefault = 64;
/// With less, a problem gets little more than its first guess.
constexpr double kLeastSecondsPerProblem = 1;

fs::path preloaded_library() {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path();
  // A build and a Python package have lib/ beside bin/.
  for (const char* relative : {TILESMITH_LIBRARIES_FROM_PROGRAM, "../lib"}) {
    fs::path file = (folder / relative / TILESMITH_CUBLAS_FILE).lexically_normal();
    if (std::error_code ignored; fs::exists(file, ignored)) return file;
  }
  throw jit::Error(
      fmt::format("{} is missing from {}; install tilesmith again", TILESMITH_CUBLAS_FILE,
                  (folder / TILESMITH_LIBRARIES_FROM_PROGRAM).lexically_normal().string()));
}

void append_to(const char* variable, const std::string& item) {
  const char* known = std::getenv(variable);
  setenv(variable, (known == nullptr || *known == '\0' ? item : known + (":" + item)).c_str(), 1);
}

void set_environment(const Arguments& arguments) {
  const fs::path library = preloaded_library();
  // LD_PRELOAD takes spaces and colons as separators, and LD_LIBRARY_PATH only the colons.
  if (library.native().find(':') != std::string::npos) {
    throw jit::Error(fmt::format(
        "{} cannot be preloaded; install tilesmith in a path without a colon", library.string()));
  }
  const bool has_space = library.native().find(' ') != std::string::npos;
  if (has_space) append_to("LD_LIBRARY_PATH", library.parent_path());
  append_to("LD_PRELOAD", has_space ? library.filename() : library);
  // A program that was built with AddressSanitizer would refuse to start behind another library.
  append_to("ASAN_OPTIONS", "verify_asan_link_order=0");
  // Absolute, because the program may change folders.
  const char* given = std::getenv("TILESMITH_CACHE");
  const fs::path cache = arguments.cache.empty() ? fs::path(given == nullptr ? "" : given)
                                                 : cache_directory(arguments);
  if (!cache.empty()) setenv("TILESMITH_CACHE", fs::absolute(cache).c_str(), 1);
  if (!arguments.f32.empty()) setenv(cublas::kF32Variable, arguments.f32.c_str(), 1);
  if (arguments.fixed || arguments.check) {
    setenv("TILESMITH_CUBLAS", arguments.check ? "check" : "fixed", 1);
  }
  if (arguments.invariant) setenv(cublas::kInvariantVariable, "1", 1);
}

/// The tally of the processes that start while it lives. Without room for its file they are served
/// all the same, and the summary has only a warning.
class SharedTally {
 public:
  SharedTally() {
    const char* folder = std::getenv("TMPDIR");
    name_ =
        fs::absolute(folder == nullptr || *folder == '\0' ? "/tmp" : folder) / "tilesmith-XXXXXX";
    const int file = mkstemp(name_.data());
    if (file >= 0) close(file);
    const auto on_large_file = std::signal(SIGXFSZ, SIG_IGN);  // Under `ulimit -f`.
    try {
      tally_ = &cublas::Tally::create(name_);
    } catch (const jit::Error& error) {
      tally_ = &cublas::Tally::create();
      tally_->warn(fmt::format("{}; set TMPDIR to another folder", error.what()));
    }
    std::signal(SIGXFSZ, on_large_file);
    setenv(cublas::kTallyVariable, name_.c_str(), 1);
  }
  SharedTally(const SharedTally&) = delete;
  SharedTally& operator=(const SharedTally&) = delete;
  ~SharedTally() { unlink(name_.c_str()); }

  [[nodiscard]] cublas::Summary summary() const { return cublas::summarize(*tally_); }

 private:
  std::string name_;
  cublas::Tally* tally_ = nullptr;
};

void tune(const cublas::Summary& summary, Arguments arguments) {
  const std::size_t most_rows =
      arguments.budget.empty()
          ? kMostProblemsByDefault
          : static_cast<std::size_t>(std::max(
                1.0, parse_seconds("--budget", arguments.budget) / kLeastSecondsPerProblem));
  const std::vector<tuner::WorkloadRow> untuned =
      tuner::untuned_rows(summary, /*with_tuned=*/!arguments.tokens.empty());
  arguments.recorded = tuner::costliest(untuned, most_rows);
  arguments.no_between = arguments.tokens.empty();
  if (untuned.empty()) return fmt::print(stderr, "There is nothing to tune.\n");
  fmt::print(stderr, "Tuning the costliest {} of {}{}.\n", arguments.recorded.size(),
             counted(untuned.size(), "problem"),
             arguments.tokens.empty() ? "" : ", each for " + arguments.tokens + " tokens");
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Standard output is the program's alone.
  tune_command(arguments);
}

void conclude(const cublas::Summary& summary, const Arguments& arguments, bool will_tune) {
  const std::string json = cublas::json_text(summary) + '\n';
  const std::string text = arguments.json ? json : summary_text(summary, will_tune);
  std::fputs(text.c_str(), stderr);
  if (!arguments.summary.empty() && !(std::ofstream(arguments.summary) << json << std::flush)) {
    fmt::print(stderr, "tilesmith: cannot write {}: {}\n", arguments.summary,
               std::generic_category().message(errno));
  }
  if (will_tune) tune(summary, arguments);
}

}  // namespace

int run_command(const Arguments& arguments) {
  check_outputs(arguments);
  if (!arguments.budget.empty()) parse_seconds("--budget", arguments.budget);
  if (!arguments.tokens.empty()) tuner::parse_token_range(arguments.tokens);
  cublas::Summary summary;
  tuner::Ending ending;
  {
    const SharedTally tally;
    set_environment(arguments);
    ending = tuner::run_program(arguments.program);
    summary = tally.summary();
  }
  // From here on, whatever fails, the status is the program's.
  std::signal(SIGPIPE, SIG_IGN);
  const bool never_ran = (ending.status == 126 || ending.status == 127) && summary.processes == 0;
  try {
    if (!never_ran) conclude(summary, arguments, arguments.tune && !ending.told_to_stop);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilesmith: %s\n", error.what());
  }
  std::fflush(stdout);
  std::clearerr(stdout);
  return tuner::end_like(ending);
}

}  // namespace tilesmith::cli
