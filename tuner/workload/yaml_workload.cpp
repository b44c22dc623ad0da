#include "tuner/workload/yaml_workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"
#include "jit/base/yaml.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using jit::YamlNode;

/// One field's values.
struct Axis {
  std::string name;
  std::vector<std::string> values;
};
/// In the file's order, which is the order of the combinations.
using Axes = std::vector<Axis>;

bool has(const Axes& axes, const std::string& name) {
  return std::ranges::count(axes, name, &Axis::name) > 0;
}

[[noreturn]] void fail_too_many(const YamlNode& node) {
  node.fail(fmt::format("more than {} problems; use larger steps", limits::kProblems));
}

void add_range(const YamlNode& range, std::vector<std::string>& values) {
  const std::vector<std::int64_t> numbers = range.range(limits::kProblems);
  if (numbers.empty() || numbers[0] < 0) range.fail("this range needs 0 <= from <= to");
  if (values.size() + numbers.size() > limits::kProblems) fail_too_many(range);
  for (const std::int64_t number : numbers) values.push_back(std::to_string(number));
}

/// Gives an InputError the node's line.
template <typename Work>
void at_line_of(const YamlNode& node, const Work& work) {
  try {
    work();
  } catch (const jit::InputError& error) {
    node.fail(error.what());
  }
}

Axes axes_of(const YamlNode& row) {
  Axes axes;
  for (const YamlNode& field : row.entries()) {
    Axis axis{canonical_name(field.key), {}};
    if (std::ranges::count(field_names(), axis.name) == 0) {
      field.fail_at_key(
          fmt::format("unknown key '{}'; {}", field.key, jit::suggest(axis.name, field_names())));
    }
    if (has(axes, axis.name)) field.fail_at_key(axis.name + " is given twice; keep one");
    for (const YamlNode& item : field.items()) {
      if (item.kind == YamlNode::Kind::map) {
        add_range(item, axis.values);
        continue;
      }
      if (!axis.values.empty() && !item.quoted) {
        at_line_of(item, [&] { refuse_split_number(axis.name, axis.values.back(), item.text); });
      }
      axis.values.push_back(item.scalar());
    }
    if (axis.values.empty()) field.fail(axis.name + " is empty; give it a value");
    axes.push_back(std::move(axis));
  }
  return axes;
}

struct Expansion {
  std::vector<WorkloadRow> rows;
  std::size_t text_bytes = 0;  ///< Each row is read from its text, which so bounds the time.
};

void add_combinations(const YamlNode& row, const Axes& defaults,
                      const std::filesystem::path& folder, Expansion& workload) {
  Axes axes = axes_of(row);
  for (const Axis& axis : defaults) {
    if (!has(axes, axis.name)) axes.push_back(axis);
  }
  std::size_t count = 1;
  for (const Axis& axis : axes) {
    count *= axis.values.size();
    if (workload.rows.size() + count > limits::kProblems) fail_too_many(row);
  }
  for (const auto& [name, values] : axes) {
    for (const std::string& value : values)
      workload.text_bytes += count / values.size() * value.size();
    if (workload.text_bytes > limits::kExpandedWorkloadBytes) {
      row.fail(fmt::format("with {} repeated in each problem, the text is over the limit of {} MiB",
                           name, limits::kExpandedWorkloadBytes / limits::kMiB));
    }
  }
  for (std::size_t index = 0; index < count; ++index) {
    Fields fields;
    std::size_t period = count;
    for (const auto& [name, values] : axes) {
      period /= values.size();
      fields[name] = values[index / period % values.size()];
    }
    at_line_of(row, [&] { workload.rows.push_back(row_from_fields(fields, folder)); });
  }
}

}  // namespace

std::vector<WorkloadRow> parse_yaml_workload(const std::string& text,
                                             const std::string& file_name) {
  const YamlNode root = jit::parse_yaml(text, file_name, jit::YamlOf::workload);
  const bool bare_list = root.kind == YamlNode::Kind::list;
  if (!bare_list) root.allow_keys({"name", "description", "defaults", "problems"});
  const Axes defaults = bare_list ? Axes() : axes_of(root["defaults"]);

  Expansion workload;
  for (const YamlNode& row : (bare_list ? root : root.required("problems")).items()) {
    add_combinations(row, defaults, std::filesystem::path(file_name).parent_path(), workload);
  }
  return std::move(workload.rows);
}

}  // namespace tilesmith::tuner
