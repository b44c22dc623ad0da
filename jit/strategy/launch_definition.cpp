#include "jit/strategy/launch_definition.hpp"

#include <fmt/core.h>

#include "jit/strategy/arguments.hpp"
#include "jit/strategy/launch.hpp"

namespace tilesmith::jit {
namespace {

Expression read_number_or(const YamlNode& node, const char* absent, Program& program) {
  return node.is_null() ? program.parse({absent, node.place}) : read_number(node, program);
}

std::vector<Expression> read_numbers(const YamlNode& list, std::size_t fewest, std::size_t most,
                                     Program& program) {
  if (list.items().size() < fewest || list.items().size() > most) {
    list.fail(
        fmt::format("'{}' needs {} values, but has {}", list.key,
                    fewest == most ? std::to_string(most) : fmt::format("{} to {}", fewest, most),
                    list.items().size()));
  }
  std::vector<Expression> numbers;
  for (const YamlNode& item : list.items()) numbers.push_back(read_number(item, program));
  return numbers;
}

LaunchDefinition::TensorMap read_tensor_map(const YamlNode& node, Program& program) {
  node.allow_keys({"when", "of", "dims", "strides", "box", "swizzle", "l2_promotion",
                   "element_bytes", "round_to_tf32"});
  LaunchDefinition::TensorMap map;
  map.name = node.key;
  map.place = node.key_place;
  map.when = read_number_or(node["when"], "true", program);
  map.of = read_expression(node.required("of"), program);
  if (map.of.type != Type::buffer) {
    node["of"].fail(fmt::format("'of' must be a buffer, but is {}", name_of(map.of.type)));
  }
  map.dims = read_numbers(node.required("dims"), 1, kMaxTensorRank, program);
  const std::size_t rank = map.dims.size();
  if (!node["strides"].is_null()) {
    map.strides = read_numbers(node["strides"], rank - 1, rank - 1, program);
  }
  map.box = read_numbers(node.required("box"), rank, rank, program);
  map.swizzle = read_number_or(node["swizzle"], "0", program);
  map.l2_promotion = read_number_or(node["l2_promotion"], "128", program);
  if (!node["round_to_tf32"].is_null())
    map.round_to_tf32 = read_number(node["round_to_tf32"], program);
  if (!node["element_bytes"].is_null()) {
    map.element_bytes = read_number(node["element_bytes"], program);
  }
  return map;
}

}  // namespace

LaunchDefinition::Step read_step(const YamlNode& node, Program& program,
                                 ArgumentReader& arguments) {
  LaunchDefinition::Step step;
  step.kernel = node.required("kernel").scalar();
  step.place = node.place;
  if (!is_identifier(step.kernel)) {
    node["kernel"].fail("'kernel' must be the plain name of an extern \"C\" __global__ function");
  }
  step.when = read_number_or(node["when"], "true", program);
  step.grid = read_numbers(node.required("grid"), 1, 3, program);
  step.block = read_numbers(node.required("block"), 1, 3, program);
  step.cluster = read_numbers(node["cluster"], 0, 3, program);
  step.shared_memory = read_number_or(node["shared_memory"], "0", program);
  step.dependent_launch = read_number_or(node["dependent_launch"], "false", program);
  for (const YamlNode& item : node.required("args").items()) {
    step.args.push_back(arguments.read(item));
  }
  if (step.args.size() > kMaxArguments) {
    node["args"].fail(fmt::format("more than {} arguments; group some in a struct", kMaxArguments));
  }
  return step;
}

Expression read_expression(const YamlNode& node, Program& program) {
  return program.parse({node.scalar(), node.place});
}

Expression read_number(const YamlNode& node, Program& program) {
  const Expression expression = read_expression(node, program);
  if (!is_number(expression.type)) {
    node.fail(fmt::format("'{}' is {}, but a number or a condition is needed here", node.text,
                          name_of(expression.type)));
  }
  return expression;
}

void add_launch_names(const YamlNode& root, Program& program) {
  int buffer = Address::kWorkspace;
  for (const YamlNode& entry : root["workspace"].entries()) {
    program.add_constant(entry.key, Type::buffer, buffer++, entry.key_place);
  }
  int map = 0;
  for (const YamlNode& entry : root["tensor_maps"].entries()) {
    if (map == kMaxTensorMaps) entry.fail(fmt::format("more than {} tensor maps", kMaxTensorMaps));
    program.add_constant(entry.key, Type::tensor_map, map++, entry.key_place);
  }
}

LaunchDefinition read_launch(const YamlNode& root, Program& program) {
  LaunchDefinition launch;
  for (const YamlNode& entry : root["workspace"].entries()) {
    entry.allow_keys({"when", "bytes"});
    launch.workspace.push_back({read_number_or(entry["when"], "true", program),
                                read_number(entry.required("bytes"), program)});
  }
  for (const YamlNode& entry : root["tensor_maps"].entries()) {
    launch.tensor_maps.push_back(read_tensor_map(entry, program));
  }
  ArgumentReader arguments(root["structs"], program);
  for (const YamlNode& item : root.required("launch").items()) {
    item.allow_keys({"when", "kernel", "grid", "block", "cluster", "shared_memory",
                     "dependent_launch", "args"});
    launch.steps.push_back(read_step(item, program, arguments));
  }
  if (launch.steps.empty()) root["launch"].fail("'launch' needs at least one step");
  return launch;
}

}  // namespace tilesmith::jit
