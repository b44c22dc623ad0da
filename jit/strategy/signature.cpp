#include "jit/strategy/signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>

#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/expression/evaluator.hpp"
#include "jit/strategy/launch_definition.hpp"

namespace tilesmith::jit {
namespace {

constexpr std::size_t kLongestName = 64;

std::optional<DType> read_type(const YamlNode& node) {
  if (node.scalar() == "dtype") return std::nullopt;
  try {
    const DType dtype = parse_dtype(node.text);
    check_computable(dtype, "a buffer's type");
    return stored_dtype(dtype);
  } catch (const InputError& error) {
    node.fail(fmt::format("{} (`dtype` stands for the problem's type)", error.what()));
  }
}

/// Returns its part of the signature.
std::string read_count(const YamlNode& node, const std::shared_ptr<Program>& program,
                       std::function<std::int64_t(const Problem&)>& count) {
  if (node.scalar().find_first_of("'\"") != std::string::npos) {
    node.fail(fmt::format("'{}' is an expression of the sizes, and holds no string", node.key));
  }
  count = [program, expression = read_number(node, *program)](const Problem& problem) {
    return Evaluator(*program, problem, Device{})(expression);
  };
  std::string text = node.text;
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  return fmt::format("{}: '{}'", node.key, text);
}

/// Returns its part of the signature.
std::string read_buffer(const YamlNode& node, Operation& operation,
                        const std::shared_ptr<Program>& program) {
  node.allow_keys({"role", "type", "elements", "indices", "distinct_indices", "offsets"});
  const YamlNode& role = node.required("role");
  Operation::Declared& buffer = operation.buffers.emplace_back();
  buffer.name = node.key;
  buffer.role = static_cast<Role>(role.choice({"in", "out", "inout"}, "role"));
  buffer.dtype = read_type(node.required("type"));
  std::string counts = read_count(node.required("elements"), program, buffer.elements);
  for (const auto& [key, content] : {std::pair{"indices", Content::indices},
                                     {"distinct_indices", Content::distinct_indices},
                                     {"offsets", Content::offsets}}) {
    if (node[key].is_null()) continue;
    if (buffer.limit || buffer.role != Role::in || buffer.dtype != DType::i32) {
      node[key].fail_at_key(
          fmt::format("'{}' needs the role in and the type i32, and no other key that says what "
                      "the buffer holds",
                      key));
    }
    buffer.content = content;
    counts += ", " + read_count(node[key], program, buffer.limit);
  }
  program->add_constant(node.key, Type::buffer, 0, node.key_place);  // It checks the name.
  return fmt::format("'{}': {{role: {}, type: {}, {}}}", node.key, role.text,
                     buffer.dtype ? name_of(*buffer.dtype) : "dtype", counts);
}

/// Returns their part of the signature, which is empty if there are none.
std::string read_scalars(const YamlNode& map, Operation& operation, Program& program) {
  std::vector<std::string> texts;
  for (const YamlNode& entry : map.entries()) {
    if (texts.size() == operation.example_scalars.size())
      entry.fail(fmt::format("more than {} scalars", texts.size()));
    const double example = real_number(entry).value_or(0);
    if (example == 0)
      entry.fail(fmt::format("{} needs an example: a number other than 0", entry.key));
    program.add_constant(entry.key, Type::scalar, 0, entry.key_place);  // It checks the name.
    operation.scalar_names.push_back(entry.key);
    operation.example_scalars.at(texts.size()) = example;
    texts.push_back(fmt::format("'{}': {}", entry.key, example));
  }
  return texts.empty() ? "" : fmt::format(", scalars: {{{}}}", fmt::join(texts, ", "));
}

const Operation* interned(Operation operation) {
  std::string spelling = operation.signature;
  std::erase(spelling, ' ');
  operation.full_name = fmt::format("{}@{:.12}", operation.name, hash_hex(spelling));
  // Never destroyed: plans may be used while the process exits.
  static auto& known = *new std::map<std::string, Operation>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return &known.try_emplace(spelling, std::move(operation)).first->second;
}

}  // namespace

std::optional<double> real_number(const YamlNode& node) {
  const std::string& text = node.scalar();
  const char* end = text.data() + text.size();
  double number = NAN;
  const bool whole = std::from_chars(text.data(), end, number).ptr == end;
  return whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

const Operation* read_operation(const YamlNode& root) {
  Operation operation;
  operation.name = root.required("operation").scalar();
  if (!is_identifier(operation.name) || operation.name.size() > kLongestName) {
    root["operation"].fail(
        fmt::format("an operation's name is 1 to {} letters, digits and '_', and no digit is first",
                    kLongestName));
  }

  const auto program = std::make_shared<Program>();
  program->keep_facts([](std::string_view) { return false; });
  const YamlNode& sizes = root.required("sizes");
  const bool listed = sizes.kind != YamlNode::Kind::map;
  for (const YamlNode& size : listed ? sizes.items() : sizes.entries()) {
    if (operation.size_names.size() == kMaxSizes) {
      size.fail(fmt::format("more than {} sizes", kMaxSizes));
    }
    const std::string& name = listed ? size.scalar() : size.key;
    program->add_size(name, operation.size_names.size(), size.place);
    operation.size_names.push_back(name);
  }
  if (operation.size_names.empty()) sizes.fail("'sizes' needs at least one, as in {n: 1024}");

  std::vector<std::string> buffers;
  for (const YamlNode& entry : root.required("buffers").entries()) {
    if (buffers.size() == kMaxBuffers) entry.fail(fmt::format("more than {} buffers", kMaxBuffers));
    buffers.push_back(read_buffer(entry, operation, program));
  }
  if (std::ranges::all_of(operation.buffers,
                          [](const auto& buffer) { return buffer.role == Role::in; })) {
    root["buffers"].fail("no buffer is written; give one the role `out` or `inout`");
  }
  const std::string scalars = read_scalars(root["scalars"], operation, *program);
  operation.signature =
      fmt::format("{{operation: '{}', sizes: ['{}'], buffers: {{{}}}{}}}", operation.name,
                  fmt::join(operation.size_names, "', '"), fmt::join(buffers, ", "), scalars);
  return interned(std::move(operation));
}

const Operation* operation_from(const std::string& signature) {
  return read_operation(parse_yaml(signature, "an operation's signature"));
}

}  // namespace tilesmith::jit
