#include "tuner/exchange/recording_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/strategy/json.hpp"
#include "tuner/exchange/foreign_results.hpp"
#include "tuner/files/json_file.hpp"
#include "tuner/files/json_object.hpp"

namespace tilesmith::tuner {
namespace {

using Json = nlohmann::json;

constexpr const char* kFormat = "tilesmith-recording";
constexpr int kVersion = 1;

std::string last_error() { return std::generic_category().message(errno); }

class Reader {
 public:
  explicit Reader(LeftOut& left_out) : left_out_(left_out) {}

  void read(const Json& json, std::int64_t number) {
    if (number_ == 0 && !(json.contains("format") && json.at("format") == kFormat)) {
      throw jit::InputError("this is not a tilesmith recording");
    }
    JsonObject line(json, "each line", left_out_, number);
    if (std::exchange(number_, number) == 0) {
      read_header(line);
    } else if (!json.contains("type") && json.contains("format")) {
      throw jit::InputError("a second recording starts here; keep each in its own file");
    } else if (const std::string type = line.text("type"); type == "problem") {
      read_problem(line);
    } else if (type == "strategy") {
      read_strategy(line);
    } else if (type == "trial") {
      read_trial(line);
    } else {
      throw jit::InputError(fmt::format("the type '{}' is not problem, strategy or trial", type));
    }
    line.note_unread({"format", "source_hash"});
  }

  Recording take() {
    for (auto& [id, problem] : problems_) {
      if (problem.by_strategy.empty()) {
        left_out_.note(0, "problem", "no trial names it");
      } else {
        recording_.problems.push_back(std::move(problem));
      }
    }
    if (recording_.problems.empty()) {
      throw jit::InputError(fmt::format("{}:{}: the file ends without any trial",
                                        left_out_.file_name(), number_ + 1));
    }
    return std::move(recording_);
  }

 private:
  void read_header(JsonObject& line) {
    if (const int version = line.get<int>("version"); version != kVersion) {
      throw jit::InputError(fmt::format("the recording has version {}, and this tilesmith reads {}",
                                        version, kVersion));
    }
    recording_.device = line.device("device");
  }

  void read_problem(JsonObject& line) {
    const auto [place, is_new] = problems_.try_emplace(line.get<int>("id"));
    const jit::Problem problem = line.problem("problem");
    if (!is_new && place->second.problem != problem) {
      throw jit::InputError(fmt::format("another problem has the id {}", place->first));
    }
    place->second.problem = problem;
  }

  void read_strategy(JsonObject& line) {
    std::vector<jit::Parameter> parameters;
    for (const Json& json : line.list("parameters")) {
      JsonObject listed(json, "each of 'parameters'", left_out_, number_);
      jit::Parameter& parameter = parameters.emplace_back();
      parameter.name = listed.text("name");
      for (const Json& value : listed.list("values")) {
        parameter.values.push_back(jit::value_from_json(value, parameter.name));
      }
      listed.note_unread();
    }
    const auto shared = recorded_strategy(line.text("name"), std::move(parameters));
    if (!strategies_.try_emplace(shared->name, shared).second) {
      throw jit::InputError(fmt::format("strategy '{}' is declared twice", shared->name));
    }
  }

  void read_trial(JsonObject& line) {
    const auto problem = problems_.find(line.get<int>("problem"));
    const auto strategy = strategies_.find(line.text("strategy"));
    if (problem == problems_.end() || strategy == strategies_.end()) {
      throw jit::InputError("no earlier line declares this trial's problem and strategy");
    }
    TrialRecord trial{strategy->second,
                      jit::config_from_json(line.at("config")),
                      parse_outcome(line.text("outcome")),
                      line.get("time_us", 0.0),
                      std::clamp(line.get("estimate_us", 0.0), 0.0, kLongestTimeUs),
                      line.text("cause", ""),
                      line.get("measured_at_s", 0.0),
                      parse_conditions(line.text("conditions", ""))};
    if (trial.outcome == Outcome::ok && !is_plausible(trial.time_us)) {
      throw jit::InputError("a trial that passed needs a time_us above 0 and below 10^12");
    }
    std::istringstream conditions(line.text("conditions", ""));
    for (std::string name; conditions >> name;) {
      if (parse_conditions(name) == 0)
        left_out_.note(number_, "value", fmt::format("no condition is called '{:.200}'", name));
    }
    note_other_parameters(trial);
    add_trial(problem->second, std::move(trial), left_out_, number_);
  }

  void note_other_parameters(const TrialRecord& trial) {
    for (const auto& [name, value] : trial.config) {
      if (std::ranges::count(trial.strategy->parameters, name, &jit::Parameter::name) > 0) continue;
      left_out_.note(number_, "value", fmt::format("no parameter is called '{:.200}'", name));
    }
  }

  LeftOut& left_out_;
  std::int64_t number_ = 0;  ///< Of the line that is being read.
  Recording recording_;
  std::map<int, Recording::Problem> problems_;
  std::map<std::string, jit::StrategyPtr> strategies_;
};

Recording parse_recording(std::string_view text, LeftOut& left_out) {
  Reader reader(left_out);
  read_json_lines(text, left_out,
                  [&](const Json& json, std::int64_t number) { reader.read(json, number); });
  return reader.take();
}

/// A recording's first line names its format; the other kinds are one JSON object.
bool is_foreign(std::string_view text) {
  constexpr std::size_t kHeadBytes = 4096;
  const std::string_view head = text.substr(0, kHeadBytes);
  const std::size_t first = head.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first != std::string_view::npos && head[first] == '{' &&
         head.find(fmt::format("\"{}\"", kFormat)) == std::string_view::npos;
}

}  // namespace

Recorder::Recorder(const std::filesystem::path& file, const jit::Device& device)
    : file_(file), stream_(file) {
  if (!stream_) {
    throw jit::InputError(
        fmt::format("--record: cannot write {}: {}", file.string(), last_error()));
  }
  write({{"format", kFormat}, {"version", kVersion}, {"device", device}});
}

void Recorder::write(const Json& line) {
  stream_ << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  if (!stream_) throw jit::Error(fmt::format("cannot write {}: {}", file_.string(), last_error()));
}

void Recorder::add(const jit::Problem& problem, const TrialRecord& trial) {
  const auto id =
      static_cast<std::size_t>(std::ranges::find(problems_, problem) - problems_.begin());
  if (id == problems_.size()) {
    problems_.push_back(problem);
    write({{"type", "problem"}, {"id", id}, {"problem", problem}});
  }

  const jit::Strategy& strategy = *trial.strategy;
  if (std::ranges::find(strategies_, strategy.name) == strategies_.end()) {
    strategies_.push_back(strategy.name);
    Json parameters = Json::array();
    for (const jit::Parameter& parameter : strategy.parameters) {
      Json values = Json::array();
      for (const jit::Value& value : parameter.values)
        std::visit([&](const auto& held) { values.push_back(held); }, value);
      parameters.push_back({{"name", parameter.name}, {"values", values}});
    }
    write({{"type", "strategy"},
           {"name", strategy.name},
           {"source_hash", strategy.source_hash},
           {"parameters", parameters}});
  }

  Json line{{"type", "trial"},
            {"problem", id},
            {"strategy", strategy.name},
            {"config", jit::config_to_json(trial.config)},
            {"outcome", name_of(trial.outcome)}};
  if (trial.outcome == Outcome::ok) line["time_us"] = trial.time_us;
  if (trial.estimate_us > 0) line["estimate_us"] = trial.estimate_us;
  if (!trial.cause.empty()) line["cause"] = trial.cause;
  if (trial.measured_at_s > 0) line["measured_at_s"] = trial.measured_at_s;
  if (trial.conditions != 0) line["conditions"] = conditions_text(trial.conditions);
  write(line);
}

Recording read_recording(const std::filesystem::path& file) {
  std::string text = read_whole_file(file);
  LeftOut left_out(file);
  try {
    Recording recording = is_foreign(text) ? parse_foreign_results(std::move(text), left_out)
                                           : parse_recording(text, left_out);
    left_out.say(std::cerr);
    return recording;
  } catch (const jit::InputError& error) {
    throw jit::InputError(
        fmt::format("{}; expected a UTF-8 file from `tilesmith tune --record`, "
                    "a Kernel Tuner cache or T4 results",
                    error.what()));
  }
}

}  // namespace tilesmith::tuner
