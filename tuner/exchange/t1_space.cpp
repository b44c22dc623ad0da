#include "tuner/exchange/t1_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <iostream>
#include <nlohmann/json.hpp>

#include "jit/base/error.hpp"
#include "tuner/files/json_file.hpp"
#include "tuner/files/json_object.hpp"
#include "tuner/search/pins.hpp"
#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kOrigin = "T1";

/// The space as a strategy's YAML, and what each of its lines stands for.
struct Translation {
  std::string yaml;
  std::vector<std::string> places;

  void add(std::string line, const std::string& place) {
    std::ranges::replace_if(
        line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    yaml.append(line).append("\n");
    places.push_back(place);
  }

  /// Replaces each "T1:line".
  [[nodiscard]] std::string located(std::string text) const {
    const std::string prefix = fmt::format("{}:", kOrigin);
    for (std::size_t at = text.find(prefix); at != std::string::npos;
         at = text.find(prefix, at + 1)) {
      std::size_t line = 0;
      const char* end = std::from_chars(&text[at + prefix.size()], &text[text.size()], line).ptr;
      if (line < 1 || line > places.size()) continue;
      text.replace(at, end - &text[at], places[line - 1]);
    }
    return text;
  }
};

std::string list_of_values(JsonObject& parameter) {
  if (!parameter.at("Values").is_string()) return parameter.list("Values").dump();
  std::string text = parameter.text("Values");
  const auto first = text.find_first_not_of(' ');
  if (first == std::string::npos || text[first] != '[' || text.find('(') != std::string::npos ||
      text.find(" for ") != std::string::npos) {
    throw jit::InputError(
        fmt::format("Python is not run, so write '{:.200}' out as a list such as [1, 2, 4]", text));
  }
  return text;
}

bool has_true_division(std::string text) {
  for (std::size_t at = 0; (at = text.find("//", at)) != std::string::npos;) text.erase(at, 2);
  return text.find('/') != std::string::npos;
}

Translation translate(const Json& json, T1Report& report, std::string& place, LeftOut& left_out) {
  if (!json.contains("ConfigurationSpace")) {
    throw jit::InputError("this is no T1 space, which has a ConfigurationSpace");
  }
  JsonObject file(json, "the file", left_out);
  JsonObject space = file.object("ConfigurationSpace");
  if (file.has("General")) report.name = file.object("General").text("BenchmarkName", report.name);
  file.note_unread({"KernelSpecification", "BenchmarkConfig", "Search", "Budget"});
  Translation out;
  for (const char* line :
       {"name: t1", "launch: {kernel: none, grid: [1], block: [1], args: []}", "parameters:"}) {
    out.add(line, "ConfigurationSpace");
  }
  std::size_t number = 0;
  for (const Json& listed : space.list("TuningParameters")) {
    place = fmt::format("parameter {}", ++number);
    JsonObject parameter(listed, "it", left_out);
    const std::string name = Json(parameter.text("Name")).dump();
    out.add(fmt::format("  {}: {}", name, list_of_values(parameter)), place);
    parameter.note_unread({"Type", "Default"});
  }
  place.clear();
  out.add("constraints:", "Conditions");
  number = 0;
  for (const Json& listed : space.has("Conditions") ? space.list("Conditions") : Json::array()) {
    place = fmt::format("condition {}", ++number);
    JsonObject condition(listed, "it", left_out);
    const std::string text = condition.text("Expression");
    condition.note_unread({"Parameters"});
    out.add("  - " + Json(text).dump(), place);
    if (has_true_division(text)) {
      report.notes.push_back(place + ": / drops a remainder here, where Python would keep it");
    }
  }
  place.clear();
  space.note_unread();
  return out;
}

}  // namespace

bool is_t1_file(const std::filesystem::path& file) {
  std::string name = file.filename().string();
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name.ends_with(".json") || name.ends_with(".json.gz");
}

T1Report check_t1_space(const std::filesystem::path& file, const std::vector<std::string>& pins) {
  LeftOut left_out(file);
  const Json json = parse_json(read_whole_file(file), left_out);
  T1Report report;
  report.name = file.filename().string();
  Translation translation;
  std::string place;
  try {
    translation = translate(json, report, place, left_out);
    const jit::StrategyPtr strategy =
        jit::strategy_from_text(translation.yaml, std::string(kOrigin));
    const jit::Configuration pinned = resolve_pins(*strategy, pins);
    jit::Space space = jit::enumerate_space(strategy, problem_from_fields({{"shape", "1x1x1"}}),
                                            jit::typical_device(90), {.pinned = pinned});
    report.combinations = space.combinations;
    report.configurations = space.points.size();
    report.removals = std::move(space.removals);
  } catch (const std::exception& error) {
    throw jit::InputError(fmt::format("{}: {}{}{}", file.string(), place, place.empty() ? "" : ": ",
                                      translation.located(error.what())));
  }
  for (jit::Space::Removal& removal : report.removals) {
    removal.place = translation.located(removal.place);
  }
  left_out.say(std::cerr);
  return report;
}

}  // namespace tilesmith::tuner
