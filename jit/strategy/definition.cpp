#include "jit/strategy/definition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/problem/fields.hpp"
#include "jit/strategy/operation_definition.hpp"

namespace tilesmith::jit {
namespace {

std::string read_name(const YamlNode& node) {
  const std::string& name = node.scalar();
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, allowed)) {
    node.fail("a strategy's name is 1 to 64 letters, digits, '_', '-' and '.'");
  }
  return name;
}

std::string read_target(const YamlNode& node) {
  const std::string& text = node.scalar();
  try {
    return arch_name(parse_arch(text)) + (text.ends_with('a') || text.ends_with('A') ? "a" : "");
  } catch (const InputError& error) {
    node.fail(error.what());
  }
}

void read_sum_order(const YamlNode& root, StrategyDefinition& definition) {
  const YamlNode& order = root["sum_order"];
  if (!order.is_null()) definition.sum_order = order.scalar();
  const bool listed = std::ranges::count(definition.supports, "invariant") > 0;
  if (listed && definition.sum_order.empty()) {
    root["supports"].fail("a strategy that supports invariant must name its 'sum_order'");
  }
  if (!listed && !order.is_null()) order.fail("'sum_order' needs invariant in 'supports'");
}

Value read_value(const YamlNode& node) {
  const std::string& text = node.scalar();
  if (const auto number = node.integer()) return *number;
  if (!node.quoted) {
    if (text == "true" || text == "True" || text == "TRUE") return true;
    if (text == "false" || text == "False" || text == "FALSE") return false;
    if (text.find_first_not_of("0123456789+-., ") == std::string::npos) {
      node.fail(
          fmt::format("'{}' is not a whole number of 64 bits; write a list as [1, 2], and "
                      "quote a string",
                      text));
    }
  }
  if (!is_macro_text(text))
    node.fail("a string may hold only letters, digits, spaces and _:<>,.+-");
  return text;
}

std::vector<Value> read_values(const YamlNode& node) {
  std::vector<Value> values;
  if (node.kind == YamlNode::Kind::map) {
    for (const std::int64_t value : node.range(limits::kParameterValues))
      values.emplace_back(value);
  } else {
    for (const YamlNode& item :
         node.items().first(std::min(node.items().size(), limits::kParameterValues + 1))) {
      const Value value = read_value(item);
      if (std::ranges::find(values, value) != values.end()) {
        item.fail(fmt::format("{} lists {} twice; remove one", node.key, item.text));
      }
      if (!values.empty() && value.index() != values[0].index()) {
        item.fail(fmt::format("the values of {} must be all integers, all booleans or all strings",
                              node.key));
      }
      values.push_back(value);
    }
  }
  if (values.empty() || values.size() > limits::kParameterValues) {
    node.fail(fmt::format("{} must have from 1 to {} values", node.key, limits::kParameterValues));
  }
  return values;
}

void read_parameters(const YamlNode& map, Strategy& strategy, StrategyDefinition& definition) {
  constexpr std::array kTypes{Type::integer, Type::boolean, Type::string};  // As in Value.
  std::int64_t combinations = 1;
  for (const YamlNode& entry : map.entries()) {
    std::vector<Value> values = read_values(entry);
    if (__builtin_mul_overflow(combinations, std::ssize(values), &combinations)) {
      entry.fail("the parameters have 2^63 combinations or more; list fewer values");
    }
    definition.program.add_parameter(entry.key, kTypes.at(values[0].index()), entry.key_place);
    auto& encoded = definition.values.emplace_back();
    for (const Value& value : values) encoded.push_back(definition.program.encode(value));
    strategy.parameters.push_back({entry.key, std::move(values)});
  }
}

/// Reads each name after those that it uses, so that files can use each other's.
class DerivedReader {
 public:
  DerivedReader(const YamlNode& map, StrategyDefinition& definition) : definition_(definition) {
    for (const YamlNode& entry : map.entries()) unread_[entry.key] = &entry;
  }

  void read(const std::string& name, int depth = 0) {
    const auto found = unread_.find(name);
    if (found == unread_.end()) return;
    const YamlNode& entry = *found->second;
    if (!started_.insert(name).second) {
      entry.fail(fmt::format("{} depends on itself, directly or through other names", name));
    }
    if (depth > limits::kExpressionDepth) entry.fail("too long a chain of derived names");
    Program& program = definition_.program;
    for (const std::string& used : program.names_in({entry.scalar(), entry.place})) {
      // A name that is taken is reported as that, where it is derived. One that yields has the
      // strategy's meaning everywhere but in its own definition.
      const bool yields = program.yielding.contains(used) && !started_.contains(used);
      if (yields || !program.names.contains(used)) read(used, depth + 1);
    }
    const Expression value = read_expression(entry, program);
    if (!is_number(value.type) && value.type != Type::string) {
      entry.fail(fmt::format("{} is {}, which can only be written in 'args' or 'of'", name,
                             name_of(value.type)));
    }
    program.add_derived(name, value, entry.key_place);
    definition_.derived_names.push_back(name);
    unread_.erase(found);
  }

 private:
  StrategyDefinition& definition_;
  std::map<std::string, const YamlNode*> unread_;
  std::set<std::string> started_;
};

std::vector<Expression> read_conditions(const YamlNode& list, Program& program) {
  std::vector<Expression> conditions;
  for (const YamlNode& item : list.items()) conditions.push_back(read_number(item, program));
  std::ranges::stable_sort(conditions, {}, &Expression::level);
  return conditions;
}

void read_applies(const YamlNode& list, StrategyDefinition& definition) {
  for (const YamlNode& item : list.items()) {
    const Expression condition = read_number(item, definition.program);
    if (condition.parameters != 0) {
      item.fail(fmt::format("'applies' cannot depend on the parameter {}; move it to 'constraints'",
                            definition.program.parameter_names[condition.level() - 1]));
    }
    definition.applies.push_back(condition);
  }
}

void read_defaults(const YamlNode& map, StrategyDefinition& definition) {
  Program& program = definition.program;
  map.allow_keys(program.parameter_names);
  std::uint64_t not_yet_given = 0;
  for (const YamlNode& entry : map.entries()) not_yet_given |= program.names[entry.key].parameters;
  for (const YamlNode& entry : map.entries()) {
    const Expression parameter = program.names[entry.key];
    // A string may be written bare, as it is under `parameters`.
    const auto& listed = definition.values[parameter.level() - 1];
    const bool bare =
        parameter.type == Type::string && std::ranges::any_of(listed, [&](auto value) {
          return program.strings[value] == entry.scalar();
        });
    const Expression value = bare ? program.parse({fmt::format("'{}'", entry.text), entry.place})
                                  : read_expression(entry, program);
    if (value.type != parameter.type && !(is_number(value.type) && is_number(parameter.type))) {
      entry.fail(fmt::format("{} is {}, but its default is {}", entry.key, name_of(parameter.type),
                             name_of(value.type)));
    }
    if (const std::uint64_t early = value.parameters & not_yet_given; early != 0) {
      entry.fail(fmt::format("the default of {} needs {}; give that one first", entry.key,
                             program.parameter_names[std::countr_zero(early)]));
    }
    not_yet_given &= ~parameter.parameters;
    definition.defaults.push_back({static_cast<std::size_t>(parameter.level() - 1), value});
  }
}

}  // namespace

void read_definition(const YamlNode& root, Strategy& strategy, StrategyDefinition& definition) {
  root.allow_keys({"name",    "description", "operation",  "source",    "target",
                   "applies", "supports",    "parameters", "derived",   "constraints",
                   "focus",   "estimate",    "default",    "workspace", "tensor_maps",
                   "launch",  "sizes",       "buffers",    "reference", "include",
                   "structs", "scalars",     "label",      "retired",   "sum_order"});
  strategy.name = read_name(root.required("name"));
  read_own_operation(root, strategy, definition);
  if (!root["target"].is_null()) definition.target = read_target(root["target"]);
  for (const YamlNode& item : root["supports"].items()) {
    const std::vector<std::string> features = feature_names();
    definition.supports.push_back(features[item.choice(features, "feature")]);
  }
  read_sum_order(root, definition);

  Program& program = definition.program;
  add_launch_names(root, program);
  read_parameters(root["parameters"], strategy, definition);
  DerivedReader derived(root["derived"], definition);
  for (const YamlNode& entry : root["derived"].entries()) derived.read(entry.key);
  std::vector<std::string> own_names = program.parameter_names;
  own_names.insert(own_names.end(), definition.derived_names.begin(),
                   definition.derived_names.end());
  for (const YamlNode& item : root["retired"].items()) strategy.retired.push_back(item.scalar());
  for (const YamlNode& item : root["label"].items()) {
    definition.label.push_back(own_names[item.choice(own_names, "parameter or derived name")]);
  }
  read_applies(root["applies"], definition);
  definition.constraints = read_conditions(root["constraints"], program);
  definition.focus = read_conditions(root["focus"], program);
  if (!root["estimate"].is_null()) definition.estimate = read_number(root["estimate"], program);
  read_defaults(root["default"], definition);
  definition.launch = read_launch(root, program);
}

}  // namespace tilesmith::jit
