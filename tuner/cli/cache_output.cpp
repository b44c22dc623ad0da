// What `cache` prints.
#include <fmt/format.h>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/table.hpp"
#include "tuner/trials/conditions.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::cli {
namespace {

std::string serves(const cache::Entry& entry) {
  if (!entry.kernel.image) return "nothing yet (imported)";
  const tuner::Conditions disturbed =
      tuner::parse_conditions(entry.disturbance) & ~tuner::kPowerCap;
  return fmt::format(
      "{}{}{}", entry.general ? "neighbours too" : "this problem alone",
      entry.searched.empty() ? " (partial search)" : "",
      disturbed != 0 ? " (disturbed: " + tuner::conditions_text(disturbed) + ")" : "");
}

Json entry_json(const cache::Entry& entry) {
  Json json = entry.problem;
  json.update(timed_json({entry.kernel.strategy->name, entry.kernel.config, entry.time_us}));
  add_rate(json, entry.problem, entry.time_us);
  add_vendor(json, entry.problem, entry.vendor_us);
  json["conditions"] = tuner::condition_names(tuner::parse_conditions(entry.disturbance));
  json["device"] = entry.device;
  json["general"] = entry.general;
  json["imported"] = !entry.kernel.image;
  json["partial"] = entry.kernel.image && entry.searched.empty();
  json["runners_up"] = list_of(entry.runners_up, timed_json);
  return json;
}

}  // namespace

void print_text(const std::vector<cache::Entry>& entries) {
  Table table{
      {"arch", "GPU", "problem", "strategy", "us", "TFLOP/s", "GB/s", "cuBLASLt us", "serves"}};
  for (const cache::Entry& entry : entries) {
    const auto [tflops, gbs] = tuner::rate_of(entry.problem, entry.time_us);
    const jit::Operation& operation = names_of(entry.problem.operation);
    std::string problem = jit::describe(entry.problem);
    if (problem.starts_with(operation.name))
      problem.replace(0, operation.name.size(), operation.full_name);
    table.push_back(
        {jit::arch_name(entry.device.arch), entry.device.name, problem, entry.kernel.strategy->name,
         figure(entry.time_us, 2), tflops ? figure(tflops, 1) : "", gbs ? figure(gbs, 0) : "",
         entry.vendor_us > 0 ? figure(entry.vendor_us, 2) + tuner::yardstick_remark(entry.problem)
                             : "-",
         serves(entry)});
  }
  if (!entries.empty()) print_table(table, "<<<<>>>><");
}

void print_json(const std::vector<cache::Entry>& entries) {
  emit(Json::object({{"entries", list_of(entries, entry_json)}}));
}

void print_text(const tuner::ImportReport& report) {
  fmt::print("Imported {} for {}. Imports serve once `tilesmith tune` has verified them.\n",
             counted(report.winners, "winner"), counted(report.problems, "problem"));
  if (report.tuned > 0) {
    fmt::print("{} of the problems are tuned here already, and need `tune --force`.\n",
               report.tuned);
  }
}

void print_json(const tuner::ImportReport& report) {
  emit({{"winners", report.winners}, {"problems", report.problems}, {"tuned", report.tuned}});
}

void print_text(const tuner::PruneReport& report) {
  fmt::print("Dropped {}, {} and {}, freeing {:.1f} MB.\n", counted(report.trials, "trial"),
             counted(report.binaries, "binary"), counted(report.imports, "import"),
             static_cast<double>(report.freed_bytes) / 1e6);
}

void print_json(const tuner::PruneReport& report) {
  emit({{"trials", report.trials},
        {"binaries", report.binaries},
        {"imports", report.imports},
        {"freed_bytes", report.freed_bytes}});
}

}  // namespace tilesmith::cli
