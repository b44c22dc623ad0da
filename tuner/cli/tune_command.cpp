#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "jit/driver.hpp"
#include "jit/error.hpp"
#include "tuner/cli/commands.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/progress_bar.hpp"
#include "tuner/live_measurer.hpp"
#include "tuner/replay.hpp"

namespace tilesmith::cli {
namespace {

using Status = tuner::TuneResult::Status;

std::atomic<bool> interrupted = false;

/// The first Ctrl-C ends the search, and the second the process.
void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

tuner::SearchOptions search_options(const Arguments& arguments) {
  tuner::SearchOptions options{tuner::parse_search_kind(arguments.search), std::nullopt,
                               arguments.evaluations, arguments.seed};
  if (!arguments.budget.empty()) options.budget_s = parse_seconds("--budget", arguments.budget);
  return options;
}

/// So that a mistake in a strategy file is reported even where there is no GPU.
void check_spaces(const std::vector<tuner::WorkloadRow>& rows, const tuner::TuneOptions& options) {
  const jit::Device device = jit::typical_device(90);
  for (const jit::StrategyPtr& strategy : options.strategies) {
    const auto row = std::ranges::find_if(rows, [&](const tuner::WorkloadRow& candidate) {
      return !jit::why_not_applicable(*strategy, candidate.problem, device);
    });
    if (row != rows.end()) tuner::check_space(strategy, options.pins, row->problem, device);
  }
}

std::int64_t total_memory_bytes() {
  CUdevice device = 0;
  std::size_t bytes = 0;
  jit::check(jit::driver().cuDeviceGet(&device, 0), "finding the GPU");
  jit::check(jit::driver().cuDeviceTotalMem(&bytes, device), "asking for the GPU's memory size");
  return static_cast<std::int64_t>(bytes);
}

void show(ProgressBar& bar, const tuner::Progress& progress) {
  const std::string left = progress.left_s ? fmt::format(", {:.0f} s left", *progress.left_s) : "";
  const std::string best =
      progress.best ? fmt::format("{:.1f} us, {}", progress.best->time_us, progress.best->strategy)
                    : "compiling";
  bar.show(progress.left_s ? progress.elapsed_s / (progress.elapsed_s + *progress.left_s) : 0,
           fmt::format("{}/{}{} | {}: {} | {} trials", progress.problems_done, progress.problems,
                       left, jit::describe(progress.problem), best, progress.trials));
}

tuner::TuneReport tune_on_gpu(const Arguments& arguments) {
  tuner::TuneOptions options;
  options.search = search_options(arguments);
  const std::chrono::duration<double> timeout(parse_seconds("--timeout", arguments.timeout));
  const std::vector<tuner::WorkloadRow> workload = rows(arguments);
  options.cache_directory = cache_directory(arguments);
  options.strategies = strategies(arguments);
  options.pins = arguments.pins;
  options.force = arguments.force || arguments.retry_failed || !arguments.record.empty();
  options.retry_failed = arguments.retry_failed;
  options.shipped_seeds = !arguments.no_shipped;
  try {
    options.device = jit::detect_device();
  } catch (const jit::NoGpuError&) {
    if (!arguments.spaces.empty()) check_spaces(workload, options);
    throw;
  }
  options.driver_version = jit::driver_version();
  options.memory_bytes = total_memory_bytes() / 3;  // The rest is for workspace and other programs.

  std::optional<tuner::Recorder> recorder;
  if (!arguments.record.empty()) {
    options.on_trial = [&to = recorder.emplace(arguments.record, options.device)](
                           const auto& problem, const auto& trial) { to.add(problem, trial); };
  }
  ProgressBar bar;
  options.on_progress = [&](const tuner::Progress& progress) { show(bar, progress); };
  options.interrupted = [] { return interrupted.load(); };
  catch_interrupts();

  tuner::TrialStore store(options.cache_directory, options.device.arch);
  tuner::GpuWorker worker(0, std::chrono::ceil<std::chrono::milliseconds>(timeout), arguments.seed);
  tuner::LiveMeasurer measurer(worker);
  tuner::CompilePool pool(store, compile_workers(arguments));
  return tuner::tune(workload, options, {measurer, pool, store});
}

tuner::TuneReport tune_on_recording(const Arguments& arguments) {
  const tuner::SearchOptions options = search_options(arguments);
  tuner::Recording recording = tuner::read_recording(arguments.replay);
  if (!arguments.workload.empty() || !arguments.fields.empty() || !arguments.groups.empty()) {
    const std::vector<tuner::WorkloadRow> wanted = rows(arguments);
    const std::string first = jit::describe(recording.problems[0].problem);
    std::erase_if(recording.problems, [&](const tuner::Recording::Problem& recorded) {
      return std::ranges::count(wanted, recorded.problem, &tuner::WorkloadRow::problem) == 0;
    });
    if (recording.problems.empty()) {
      throw jit::InputError(fmt::format(
          "{} has no such problem (its first is {}); name none to replay all that it has",
          arguments.replay, first));
    }
  }
  return tuner::replay(recording, options);
}

void print_totals(const tuner::TuneReport& report) {
  std::fflush(stdout);
  if (report.replay) {
    fmt::print(stderr, "Replayed {} trials in {:.2f} s.\n", report.trials, report.elapsed_s);
    return;
  }
  fmt::print(stderr,
             "{} trials, {} binaries compiled, {:.1f} s, GPU busy {:.0f}% (finals {:.0f}%)\n",
             report.trials, report.binaries_compiled, report.elapsed_s,
             100 * report.gpu_busy_s / report.elapsed_s, 100 * report.finals_s / report.elapsed_s);
}

}  // namespace

int tune_command(const Arguments& arguments) {
  const tuner::TuneReport report =
      arguments.replay.empty() ? tune_on_gpu(arguments) : tune_on_recording(arguments);
  arguments.json ? print_json(report) : print_text(report);

  const auto count = [&](Status status) {
    return std::ranges::count(report.results, status, &tuner::TuneResult::status);
  };
  std::fflush(stdout);
  if (count(Status::interrupted) > 0) {
    fmt::print(stderr, "Interrupted: the best so far is stored, and the same command resumes.\n");
  } else if (count(Status::current) > 0 && count(Status::tuned) + count(Status::failed) == 0) {
    fmt::print(stderr, "Already tuned: nothing to do. --force searches on.\n");
  }
  print_totals(report);
  const bool served = count(Status::tuned) + count(Status::current) > 0;
  return served && count(Status::failed) + count(Status::interrupted) == 0 ? kDone : kFailed;
}

}  // namespace tilesmith::cli
