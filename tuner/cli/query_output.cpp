// What `query` prints.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/table.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::cli {
namespace {

using cache::Match;

constexpr std::array<std::optional<Match>, 4> kMatches{Match::exact, Match::nearest, Match::untuned,
                                                       std::nullopt};

std::string match_name(std::optional<Match> match) {
  return std::string(match ? name_of(*match) : "none");
}

std::string match_text(const cache::Choice& choice) {
  return match_name(choice.match) + (choice.shipped ? " (shipped)" : "");
}

Json answer_json(const jit::Problem& problem, const jit::Device& device,
                 const cache::Choice& choice) {
  Json json{{"problem", problem},
            {"arch", jit::arch_name(device.arch)},
            {"match", name_of(choice.match)},
            {"shipped", choice.shipped},
            {"strategy", choice.kernel.strategy->name},
            {"config", jit::config_to_json(choice.kernel.config)},
            {"tuned_for", or_null(choice.tuned_for)},
            {"time_us", choice.tuned_for ? Json(choice.time_us) : Json()}};
  add_vendor(json, choice.tuned_for.value_or(problem), choice.vendor_us);
  return json;
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace

void print_text(const Answer& answer) {
  const cache::Choice& choice = answer.choice;
  Table table{
      {"problem", jit::describe(answer.problem) + " on " + jit::arch_name(answer.device.arch)},
      {"match", match_text(choice)},
      {"strategy", choice.kernel.strategy->name},
      {"config", jit::to_text(choice.kernel.config)}};
  if (choice.tuned_for) {
    table.push_back({"tuned for", fmt::format("{}: {:.2f} us", jit::describe(*choice.tuned_for),
                                              choice.time_us)});
  }
  if (choice.vendor_us > 0) {
    table.push_back(
        {"cuBLASLt", fmt::format("{:.2f} us on that problem{}{}", choice.vendor_us,
                                 tuner::yardstick_remark(choice.tuned_for.value_or(answer.problem)),
                                 choice.vendor_us < choice.time_us ? ", which was faster" : "")});
  }
  print_table(table, "<<");
}

void print_json(const Answer& answer) {
  emit(answer_json(answer.problem, answer.device, answer.choice));
}

void print_text(const tuner::Coverage& coverage) {
  const bool counts =
      std::ranges::any_of(coverage.rows, [](const auto& row) { return row.listed.calls != 1; });
  Table table{{"group", "problem", "calls", "match", "strategy", "us", "cuBLASLt us", "tuned for"}};
  for (const auto& [listed, choice] : coverage.rows) {
    auto& row = table.emplace_back();
    row = {listed.group, jit::describe(listed.problem), counts ? std::to_string(listed.calls) : "",
           choice ? match_text(*choice) : match_name(std::nullopt)};
    if (!choice) continue;
    // A neighbour's times are those of another problem.
    const bool exact = choice->match == Match::exact;
    row.insert(row.end(),
               {choice->kernel.strategy->name, exact ? figure(choice->time_us, 2) : "",
                exact && choice->vendor_us > 0
                    ? figure(choice->vendor_us, 2) + tuner::yardstick_remark(listed.problem)
                    : "",
                !exact && choice->tuned_for ? jit::describe(*choice->tuned_for) : ""});
  }
  print_table(table, "<<><<>><");

  Table totals{{"on " + jit::arch_name(coverage.device.arch), "problems", "calls", "share",
                "of rough time"}};
  for (const std::optional<Match> match : kMatches) {
    const tuner::Coverage::Part part = coverage.part(match);
    if (!match && part.problems == 0) continue;
    totals.push_back({match_name(match), std::to_string(part.problems),
                      counts ? figure(part.calls, 0) : "", percent(part.share),
                      percent(part.time_share)});
  }
  fmt::print("\n");
  print_table(totals, "<>>>>");
}

void print_json(const tuner::Coverage& coverage) {
  const auto row_of = [&](const tuner::Coverage::Row& row) {
    Json json = row.choice
                    ? answer_json(row.listed.problem, coverage.device, *row.choice)
                    : Json{{"problem", row.listed.problem}, {"match", match_name(std::nullopt)}};
    json["group"] = row.listed.group;
    json["calls"] = row.listed.calls;
    return json;
  };
  Json totals;
  for (const std::optional<Match> match : kMatches) {
    const tuner::Coverage::Part part = coverage.part(match);
    totals[match_name(match)] = {{"problems", part.problems},
                                 {"calls", part.calls},
                                 {"share", part.share},
                                 {"time_share", part.time_share}};
  }
  emit({{"arch", jit::arch_name(coverage.device.arch)},
        {"problems", list_of(coverage.rows, row_of)},
        {"totals", totals}});
}

}  // namespace tilesmith::cli
