#include "tuner/workload/yaml_workload.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitfromevents.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "jit/error.hpp"
#include "jit/suggest.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using Values = std::vector<std::string>;
/// Each field's values. Fields are in the file's order, which is the order of the combinations.
using Axes = std::vector<std::pair<std::string, Values>>;
using Members = std::vector<std::pair<std::string, YAML::Node>>;

/// Thrown like the parser's own errors, so that one handler adds the file and line to both.
[[noreturn]] void fail(const YAML::Node& node, const std::string& cause) {
  throw YAML::Exception(node.Mark(), cause);
}

[[noreturn]] void fail_too_many(const YAML::Node& node) {
  fail(node, fmt::format("more than {} problems; use larger steps", kMostProblems));
}

Members members_of(const YAML::Node& map, const std::vector<std::string>& known) {
  if (!map.IsMap()) fail(map, "expected a map, such as {m: 64, n: 4096, k: 4096, dtype: bf16}");
  Members members;
  for (const auto& member : map) {
    const std::string name = canonical_name(member.first.Scalar());
    if (std::ranges::count(known, name) == 0) {
      fail(member.first, fmt::format("unknown key '{}'; {}", name, jit::suggest(name, known)));
    }
    if (std::ranges::count(members, name, &Members::value_type::first) > 0) {
      fail(member.first, fmt::format("{} is given twice; keep one", name));
    }
    if (member.second.IsNull()) fail(member.first, fmt::format("{} has no value", name));
    members.emplace_back(name, member.second);
  }
  return members;
}

void add_range(const YAML::Node& node, Values& values) {
  std::map<std::string, std::int64_t> range;
  for (const auto& [name, value] : members_of(node, {"from", "to", "step", "times"})) {
    try {
      range[name] = parse_whole_number(name, value.Scalar());
    } catch (const jit::InputError& error) {
      fail(value, error.what());
    }
  }
  if (!range.contains("from") || !range.contains("to") || range.size() > 3) {
    fail(node, "a range is {from, to, step} or {from, to, times}");
  }
  const bool geometric = range.contains("times");
  const std::int64_t from = range["from"];
  const std::int64_t to = range["to"];
  const std::int64_t by = geometric ? range["times"] : range.emplace("step", 1).first->second;
  const std::int64_t least = geometric ? 1 : 0;
  if (from < least || to < from || by <= least) {
    fail(node, geometric ? "this range needs 1 <= from <= to, and times of 2 or more"
                         : "this range needs 0 <= from <= to, and a step of 1 or more");
  }
  for (std::int64_t value = from;; value = geometric ? value * by : value + by) {
    if (values.size() >= kMostProblems) fail_too_many(node);
    values.push_back(std::to_string(value));
    if (value > (geometric ? to / by : to - by)) return;
  }
}

Values values_of(const std::string& name, const YAML::Node& node) {
  Values values;
  const auto add = [&](const YAML::Node& item) {
    if (item.IsMap()) return add_range(item, values);
    if (!item.IsScalar()) fail(node, fmt::format("{} takes a value, a range or a flat list", name));
    values.push_back(item.Scalar());
  };
  if (node.IsSequence()) {
    for (const YAML::Node& item : node) add(item);
  } else {
    add(node);
  }
  if (values.empty()) fail(node, fmt::format("{} is an empty list; give it a value", name));
  return values;
}

Axes axes_of(const YAML::Node& row) {
  Axes axes;
  for (const auto& [name, node] : members_of(row, field_names())) {
    axes.emplace_back(name, values_of(name, node));
  }
  return axes;
}

void add_combinations(const YAML::Node& row, const Axes& defaults,
                      std::vector<WorkloadRow>& workload) {
  Axes axes = axes_of(row);
  for (const auto& axis : defaults) {
    if (std::ranges::count(axes, axis.first, &Axes::value_type::first) == 0) axes.push_back(axis);
  }
  std::size_t count = 1;
  for (const auto& [name, values] : axes) {
    count *= values.size();
    if (workload.size() + count > kMostProblems) fail_too_many(row);
  }
  for (std::size_t index = 0; index < count; ++index) {
    Fields fields;
    std::size_t period = count;
    for (const auto& [name, values] : axes) {
      period /= values.size();
      fields[name] = values[index / period % values.size()];
    }
    try {
      workload.push_back(row_from_fields(fields));
    } catch (const jit::InputError& error) {
      fail(row, error.what());
    }
  }
}

/// Load would drop a second document in silence, and LoadAll never returns from some broken files.
void check_one_document(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  YAML::Emitter discarded;
  YAML::EmitFromEvents events(discarded);
  if (parser.HandleNextDocument(events) && parser.HandleNextDocument(events)) {
    throw YAML::Exception(YAML::Mark(), "text follows the first YAML document; keep one list");
  }
}

void add_document(const YAML::Node& document, std::vector<WorkloadRow>& workload) {
  if (document.IsNull()) return;
  Axes defaults;
  YAML::Node rows = document;
  if (document.IsMap()) {
    for (const auto& [name, node] :
         members_of(document, {"name", "description", "defaults", "problems"})) {
      if (name == "defaults") defaults = axes_of(node);
      if (name == "problems") rows.reset(node);  // Assignment would overwrite the document.
    }
  }
  if (!rows.IsSequence()) fail(rows, "expected a list of problems, alone or under `problems`");
  for (const YAML::Node& row : rows) add_combinations(row, defaults, workload);
}

}  // namespace

std::vector<WorkloadRow> parse_yaml_workload(const std::string& text,
                                             const std::string& file_name) {
  try {
    std::vector<WorkloadRow> workload;
    check_one_document(text);
    add_document(YAML::Load(text), workload);
    return workload;
  } catch (const YAML::Exception& error) {
    const bool too_deep = error.msg == YAML::ErrorMsg::BAD_FILE;  // yaml-cpp's word for it.
    throw jit::InputError(fmt::format("{}:{}: {}", file_name, std::max(error.mark.line, 0) + 1,
                                      too_deep ? "nested too deeply" : error.msg));
  }
}

}  // namespace tilesmith::tuner
