// What `tune` prints.
#include <fmt/format.h>

#include <array>
#include <map>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/table.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::cli {
namespace {

constexpr int kFailuresShown = 10;  // Of each outcome.
constexpr int kLinesOfACause = 4;

std::string headline(const jit::Problem& problem, const tuner::Timed& timed) {
  if (problem == jit::Problem()) return fmt::format("{:.2f} us", timed.time_us);
  const auto [tflops, gbs] = tuner::rate_of(problem, timed.time_us);
  return fmt::format("{}, {:.2f} us, {}", timed.strategy, timed.time_us,
                     gbs ? figure(gbs, 0) + " GB/s" : figure(tflops, 1) + " TFLOP/s");
}

void print_tally(const tuner::Tally& tally) {
  if (tally.evaluations + tally.resumed == 0) return;
  std::string line = fmt::format("  trials: {}", tally.evaluations);
  for (const tuner::Outcome outcome : tuner::kOutcomes) {
    if (tally.count(outcome) > 0)
      line += fmt::format(", {} {}", name_of(outcome), tally.count(outcome));
  }
  if (tally.resumed > 0) line += fmt::format("; from earlier runs: {}", tally.resumed);
  print_safely("{}\n", line);

  std::map<tuner::Outcome, int> shown;
  for (const tuner::TrialRecord& trial : tally.failures) {
    if (shown[trial.outcome]++ >= kFailuresShown) continue;
    print_safely("    {}: {} {}\n", name_of(trial.outcome), trial.strategy->name,
                 jit::to_text(trial.config));
    print_indented(trial.cause, kLinesOfACause);
  }
}

void print_result(const tuner::TuneResult& result, const std::string& kernel) {
  constexpr std::array kStatuses{"", "nothing to do", "no strategy serves it", "failed",
                                 "interrupted"};
  const jit::Problem& problem = result.row.problem;
  std::string summary = kStatuses.at(static_cast<std::size_t>(result.status));
  if (result.partial && result.status == tuner::TuneResult::Status::current) {
    summary = "left for a later run";
  }
  if (result.best) {
    summary = headline(problem, *result.best) + (summary.empty() ? "" : " (" + summary + ")");
  }
  print_safely("{}: {}\n", kernel.empty() ? jit::describe(problem) : kernel, summary);
  if (result.best) print_safely("  {}\n", jit::to_text(result.best->config));
  if (result.kept)
    print_safely("  the cache keeps its winner: {}\n", headline(problem, *result.kept));
  if (const auto& winner = result.kept ? result.kept : result.best;
      winner && result.vendor_us > 0) {
    print_safely("  cuBLASLt{}: {:.2f} us; the winner is {:.3f} times as fast\n",
                 tuner::yardstick_remark(problem), result.vendor_us,
                 result.vendor_us / winner->time_us);
  }
  if (result.best && result.optimum_us) {
    print_safely("  {:.3f} of the best recorded speed\n",
                 *result.optimum_us / result.best->time_us);
  }
  for (const std::string& note : result.notes) print_safely("  {}\n", note);
  print_tally(result.tally);
}

Json failure_json(const tuner::TrialRecord& trial) {
  return {{"strategy", trial.strategy->name},
          {"config", jit::config_to_json(trial.config)},
          {"outcome", name_of(trial.outcome)},
          {"cause", trial.cause}};
}

Json tune_json(const tuner::TuneResult& result, const tuner::TuneReport& report) {
  constexpr std::array kStatuses{"tuned", "current", "not_served", "failed", "interrupted"};
  Json json = report.kernel.empty() ? row_json(result.row) : Json{{"kernel", report.kernel}};
  json["status"] = kStatuses.at(static_cast<std::size_t>(result.status));
  json["replay"] = report.replay;
  json["strategy"] = json["time_us"] = json["tflops"] = nullptr;
  json["config"] = Json::object();
  if (result.best) {
    json.update(timed_json(*result.best));
    if (report.kernel.empty()) add_rate(json, result.row.problem, result.best->time_us);
  }
  if (result.kept) json["kept"] = timed_json(*result.kept);
  if (result.optimum_us) json["optimum_us"] = *result.optimum_us;
  add_vendor(json, result.row.problem, result.vendor_us);
  if (!result.vendor_note.empty()) json["vendor_note"] = result.vendor_note;
  json["conditions"] = tuner::condition_names(result.conditions);
  json["general"] = result.general;
  json["partial"] = result.partial;
  json["runners_up"] = list_of(result.runners_up, timed_json);
  json["evaluations"] = result.tally.evaluations;
  json["resumed"] = result.tally.resumed;
  for (const tuner::Outcome outcome : tuner::kOutcomes) {
    json["trials"][std::string(name_of(outcome))] = result.tally.count(outcome);
  }
  json["failures"] = list_of(result.tally.failures, failure_json);
  json["notes"] = result.notes;
  return json;
}

}  // namespace

void print_text(const tuner::TuneReport& report) {
  if (report.replay) {
    const jit::Device& device = report.device;
    print_safely("Replay of times recorded on {}{}: nothing is measured or stored.\n",
                 device.name.empty() ? "an unnamed GPU" : device.name,
                 device.arch > 0 ? " (" + jit::arch_name(device.arch) + ")" : "");
  }
  for (const tuner::TuneResult& result : report.results) print_result(result, report.kernel);
}

void print_json(const tuner::TuneReport& report) {
  const auto convert = [&](const auto& result) { return tune_json(result, report); };
  emit({{"replay", report.replay},
        {"device", report.device},
        {"results", list_of(report.results, convert)},
        {"evaluations", report.trials},
        {"binaries_compiled", report.binaries_compiled},
        {"elapsed_s", report.elapsed_s},
        {"first_trial_s", report.first_trial_s},
        {"finals_s", report.finals_s},
        {"gpus", report.gpus},
        {"gpu_busy_s", report.gpu_busy_s}});
}

}  // namespace tilesmith::cli
