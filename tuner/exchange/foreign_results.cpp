#include "tuner/exchange/foreign_results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <set>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/strategy/json.hpp"
#include "tuner/files/json_file.hpp"
#include "tuner/files/json_object.hpp"

namespace tilesmith::tuner {
namespace {

using Json = nlohmann::json;

/// These formats have a space only as the sum of its trials, so it is known once all are read.
class Collector {
 public:
  /// `problem` is blank in another tuner's file.
  void add(const jit::Problem& problem, const std::string& strategy, TrialRecord trial) {
    if (trial.outcome == Outcome::ok && !is_plausible(trial.time_us)) {
      throw jit::InputError("a trial that passed needs a time above 0 and below 10^6 s");
    }
    const auto [space, is_new] = spaces_.try_emplace(strategy);
    const std::size_t known = space->second.size();
    for (const auto& [name, value] : trial.config) {
      auto& values = space->second[name];
      values.insert(value);
      if (values.size() > limits::kParameterValues || trial.config.size() > limits::kParameters) {
        throw jit::InputError(fmt::format("the limit is {} parameters of {} values each",
                                          limits::kParameters, limits::kParameterValues));
      }
    }
    if (!is_new && (space->second.size() != known || trial.config.size() != known)) {
      throw jit::InputError("its parameters are not those of the entries before it");
    }
    const Json key = problem == jit::Problem() ? Json() : Json(problem);
    const auto [number, is_first] = numbers_.try_emplace(key, problems_.size());
    if (is_first) problems_.push_back({problem, {}});
    trials_.push_back({number->second, strategy, std::move(trial)});
  }

  std::vector<Recording::Problem> take(LeftOut& left_out) {
    if (trials_.empty()) throw jit::InputError("there is no trial in it");
    std::map<std::string, jit::StrategyPtr> strategies;
    for (const auto& [name, space] : spaces_) {
      std::vector<jit::Parameter> parameters;
      for (const auto& [parameter, values] : space) {
        parameters.push_back({parameter, {values.begin(), values.end()}});
      }
      strategies[name] = recorded_strategy(name, std::move(parameters));
    }
    for (auto& [problem, strategy, trial] : trials_) {
      trial.strategy = strategies.at(strategy);
      add_trial(problems_[problem], std::move(trial), left_out);
    }
    return std::move(problems_);
  }

 private:
  struct Pending {
    std::size_t problem;
    std::string strategy;
    TrialRecord trial;
  };

  std::map<std::string, std::map<std::string, std::set<jit::Value>>> spaces_;
  std::vector<Recording::Problem> problems_;
  std::map<Json, std::size_t> numbers_;
  std::vector<Pending> trials_;
};

/// A fraction or a list is a value like any other here: it is never compiled.
jit::Value value_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) < 1e15 && number == std::trunc(number))
      return std::int64_t{std::llround(number)};
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Kernel Tuner closes the last two objects only when its run ends.
void close_open_cache(std::string& text) {
  if (text.find("\"tune_params_keys\"") == std::string::npos ||
      outline_of_json(text).open_brackets != 2) {
    return;
  }
  text.erase(text.find_last_not_of(", \t\r\n") + 1);
  text += "}}";
}

/// A word such as "RuntimeFailedConfig", which stands in the objective's place or under a key of
/// its own. Empty for an old version's failure, and nothing for a trial that passed.
std::optional<std::string> failure_of(const Json& entry, const std::string& objective) {
  constexpr double kFailedValue = 1e20;  // What old versions wrote in place of a word.
  for (const char* key : {"__error__", objective.c_str(), "time"}) {
    const auto value = entry.find(key);
    if (value == entry.end()) continue;
    if (value->is_string() && value->get<std::string>().ends_with("Config"))
      return value->get<std::string>();
    if (value->is_number() && value->get<double>() >= kFailedValue) return "";
  }
  return std::nullopt;
}

void note_objective(const std::string& name, LeftOut& left_out) {
  left_out.note(0, "value", fmt::format("the objective '{}'; a replay ranks by time", name));
}

void note_invalid(LeftOut& left_out) {
  left_out.note(0, "configuration", "ruled out by a constraint");
}

Recording read_kernel_tuner(JsonObject& file, std::string& place, LeftOut& left_out) {
  Recording recording;
  recording.device.name = file.text("device_name", "");
  recording.kernel = file.text("kernel_name", "kernel");
  const std::vector<std::string> names = file.items<std::string>("tune_params_keys");
  const std::string objective = file.text("objective", "time");
  const JsonObject cache = file.object("cache");
  file.note_unread({"problem_size", "tune_params", "schema_version"});
  Collector collector;
  for (const auto& [key, json] : cache.json().items()) {
    place = fmt::format(", entry \"{:.200}\"", key);
    JsonObject entry(json, "it", left_out);
    TrialRecord trial;
    for (const std::string& name : names) trial.config[name] = value_of(entry.at(name));
    if (const auto failure = failure_of(json, objective)) {
      if (*failure == "InvalidConfig") {
        note_invalid(left_out);
        continue;
      }
      trial.outcome = failure->starts_with("Compil") ? Outcome::compile : Outcome::launch;
      trial.cause = *failure;
    } else {
      trial.time_us = entry.get<double>("time") * 1e3;
      if (objective != "time") note_objective(objective, left_out);
    }
    entry.note_unread({objective, "__error__", "time", "times", "timestamp", "compile_time",
                       "verification_time", "benchmark_time", "strategy_time", "framework_time"});
    collector.add(jit::Problem(), recording.kernel, std::move(trial));
  }
  place.clear();
  recording.problems = collector.take(left_out);
  return recording;
}

/// Nothing unless it is a unit of time.
std::optional<double> unit_us(std::string unit) {
  // "miliseconds" is how Kernel Tuner spells it.
  static const std::map<std::string, double> kUnits{
      {"s", 1e6},  {"seconds", 1e6},    {"ms", 1e3},  {"milliseconds", 1e3}, {"miliseconds", 1e3},
      {"us", 1.0}, {"microseconds", 1}, {"ns", 1e-3}, {"nanoseconds", 1e-3}};
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto found = kUnits.find(unit);
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

double in_us(double time, const std::string& unit) {
  if (const auto factor = unit_us(unit)) return time * *factor;
  throw jit::InputError(fmt::format("the time unit '{}' is not s, ms, us or ns", unit));
}

void note_measurement(const std::string& name, LeftOut& left_out) {
  left_out.note(0, "value",
                fmt::format("the measurement '{:.200}'; a replay keeps one time", name));
}

/// An objective that states a unit of time, else the measurement called "time", else the mean of
/// the runs. Where the file states no unit, a measurement's holds for the runs too.
double t4_time_us(JsonObject& result, std::string file_unit, LeftOut& left_out) {
  std::map<std::string, JsonObject> measurements;
  if (result.has("measurements")) {
    for (const Json& json : result.list("measurements")) {
      JsonObject measurement(json, "each of 'measurements'", left_out);
      const std::string name = measurement.text("name", "");
      const std::string unit = measurement.text("unit", "");
      if (file_unit.empty() && unit_us(unit)) file_unit = unit;
      measurement.note_unread({"value"});
      if (!measurements.emplace(name, measurement).second) note_measurement(name, left_out);
    }
  }
  if (file_unit.empty()) file_unit = "ms";
  std::string name = "time";
  if (result.has("objectives")) {
    for (const std::string& objective : result.items<std::string>("objectives")) {
      if (objective == "time") break;
      if (measurements.contains(objective) &&
          unit_us(measurements.at(objective).text("unit", ""))) {
        name = objective;
        break;
      }
      note_objective(objective, left_out);
      measurements.erase(objective);
    }
  }
  const auto time = measurements.extract(name);
  for (const auto& other : measurements) note_measurement(other.first, left_out);
  if (time) {
    const std::string unit = time.mapped().text("unit", "");
    return in_us(time.mapped().get<double>("value"), unit.empty() ? file_unit : unit);
  }
  if (!result.has("times")) {
    throw jit::InputError("it passed, but has neither a measurement called 'time' nor 'times'");
  }
  const std::vector<double> runs = result.object("times").items<double>("runtimes");
  return in_us(std::reduce(runs.begin(), runs.end()), file_unit) /
         std::max(1.0, static_cast<double>(runs.size()));
}

Outcome t4_outcome(const std::string& invalidity) {
  static const std::map<std::string, Outcome> kOutcomes{{"correct", Outcome::ok},
                                                        {"compile", Outcome::compile},
                                                        {"runtime", Outcome::launch},
                                                        {"timeout", Outcome::timeout},
                                                        {"correctness", Outcome::wrong}};
  const auto found = kOutcomes.find(invalidity);
  if (found != kOutcomes.end()) return found->second;
  throw jit::InputError(fmt::format(
      "the invalidity '{}' is not correct, compile, runtime, timeout, correctness or constraints",
      invalidity));
}

Recording read_t4(JsonObject& file, std::string& place, LeftOut& left_out) {
  const Json none = Json::object();
  JsonObject metadata(file.has("metadata") ? file.at("metadata") : none, "'metadata'", left_out);
  const std::string unit = metadata.text("timeunit", "");
  const bool own = metadata.text("tuner", "") == "tilesmith";
  Recording recording;
  if (own) recording.device = metadata.device("device");
  recording.kernel = own ? metadata.text("kernel", "") : "kernel";
  metadata.note_unread({"replay"});
  const Json& results = file.list("results");
  file.note_unread({"schema_version"});
  Collector collector;
  std::size_t number = 0;
  for (const Json& json : results) {
    place = fmt::format(", result {}", ++number);
    JsonObject result(json, "it", left_out);
    const std::string invalidity = result.text("invalidity");
    if (invalidity == "constraints") {
      note_invalid(left_out);
      continue;
    }
    TrialRecord trial;
    const JsonObject configuration = result.object("configuration");
    for (const auto& [name, value] : configuration.json().items()) {
      trial.config[name] = value_of(value);
    }
    trial.outcome = t4_outcome(invalidity);
    if (trial.outcome == Outcome::ok) trial.time_us = t4_time_us(result, unit, left_out);
    if (own) trial.cause = result.text("cause", "");
    const jit::Problem problem =
        recording.kernel.empty() ? result.problem("problem") : jit::Problem();
    collector.add(problem, own ? result.text("strategy") : recording.kernel, std::move(trial));
    result.note_unread({"timestamp", "correctness", "objectives", "measurements", "times"});
  }
  place.clear();
  recording.problems = collector.take(left_out);
  return recording;
}

}  // namespace

Recording parse_foreign_results(std::string text, LeftOut& left_out) {
  close_open_cache(text);
  const Json json = parse_json(text, left_out);
  std::string place;
  try {
    if (!json.contains("cache") && !json.contains("results")) {
      throw jit::InputError("this is not a recording, and has no 'cache' or 'results'");
    }
    JsonObject file(json, "the file", left_out);
    return json.contains("cache") ? read_kernel_tuner(file, place, left_out)
                                  : read_t4(file, place, left_out);
  } catch (const std::exception& error) {
    throw jit::InputError(fmt::format("{}{}: {}", left_out.file_name(), place, error.what()));
  }
}

}  // namespace tilesmith::tuner
