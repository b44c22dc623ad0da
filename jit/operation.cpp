#include "jit/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <map>
#include <mutex>

#include "jit/error.hpp"
#include "jit/evaluator.hpp"
#include "jit/hash.hpp"
#include "jit/launch_definition.hpp"
#include "jit/suggest.hpp"

namespace tilesmith::jit {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::int64_t kLargestSize = std::int64_t{1} << 56;

bool follows_dtype(const Operation& operation) {
  return std::ranges::any_of(operation.buffers, [](const auto& buffer) { return !buffer.dtype; });
}

std::optional<DType> read_type(const YamlNode& node) {
  if (node.scalar() == "dtype") return std::nullopt;
  try {
    const DType dtype = parse_dtype(node.text);
    return dtype == DType::tf32 ? DType::f32 : dtype;
  } catch (const InputError& error) {
    node.fail(fmt::format("{} (`dtype` stands for the problem's type)", error.what()));
  }
}

/// Returns its part of the signature.
std::string read_buffer(const YamlNode& node, Operation& operation, Program& program) {
  node.allow_keys({"role", "type", "elements"});
  const std::vector<std::string> roles{"in", "out", "inout"};
  const YamlNode& role = node.required("role");
  const auto found = std::ranges::find(roles, role.scalar());
  if (found == roles.end()) {
    role.fail(fmt::format("unknown role '{}'; {}", role.text, suggest(role.text, roles)));
  }
  const YamlNode& elements = node.required("elements");
  if (elements.scalar().find_first_of("'\"") != std::string::npos) {
    elements.fail("'elements' is an expression of the sizes, and holds no string");
  }
  const std::optional<DType> dtype = read_type(node.required("type"));
  operation.buffers.push_back({node.key, static_cast<Operation::Role>(found - roles.begin()), dtype,
                               read_number(elements, program).node});
  program.add_constant(node.key, Type::buffer, 0, node.key_place);  // It checks the name.
  std::string count = elements.text;
  std::ranges::replace_if(
      count, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  return fmt::format("'{}': {{role: {}, type: {}, elements: '{}'}}", node.key, role.text,
                     dtype ? name_of(*dtype) : "dtype", count);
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

DType Operation::default_dtype() const {
  return follows_dtype(*this) ? DType::f32 : buffers.front().dtype.value_or(DType::f32);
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
    buffers.push_back(read_buffer(entry, operation, *program));
  }
  if (std::ranges::all_of(operation.buffers,
                          [](const auto& buffer) { return buffer.role == Operation::Role::in; })) {
    root["buffers"].fail("no buffer is written; give one the role `out` or `inout`");
  }
  operation.program = program;
  operation.signature =
      fmt::format("{{operation: '{}', sizes: ['{}'], buffers: {{{}}}}}", operation.name,
                  fmt::join(operation.size_names, "', '"), fmt::join(buffers, ", "));
  return interned(std::move(operation));
}

const Operation* operation_from(const std::string& signature) {
  return read_operation(parse_yaml(signature, "an operation's signature"));
}

std::vector<BufferShape> buffer_shapes(const Problem& problem) {
  Evaluator evaluate(*problem.operation->program, problem, Device{});
  std::vector<BufferShape> shapes;
  shapes.reserve(problem.operation->buffers.size());
  for (const Operation::Buffer& buffer : problem.operation->buffers) {
    const std::int64_t elements = evaluate({.node = buffer.elements_node});
    if (elements < 0 || elements > kLargestSize) {
      throw InputError(fmt::format("with {}, the buffer {} of {} has {} elements; check the sizes",
                                   sizes_text(problem), buffer.name, problem.operation->name,
                                   elements));
    }
    const DType dtype = buffer.dtype.value_or(problem.dtype);
    shapes.push_back(
        {buffer.role, dtype, elements, std::max(problem.buffer_align, size_bytes(dtype))});
  }
  return shapes;
}

double moved_bytes(const Problem& problem) {
  double bytes = 0;
  for (const BufferShape& shape : buffer_shapes(problem)) {
    bytes += static_cast<double>(shape.bytes()) * (shape.role == Operation::Role::inout ? 2 : 1);
  }
  return bytes;
}

Problem problem_of(const Operation& operation, const Sizes& sizes, std::optional<DType> dtype,
                   int buffer_align) {
  Problem problem;
  problem.operation = &operation;
  problem.dtype = problem.out_dtype = dtype.value_or(operation.default_dtype());
  if (problem.dtype == DType::tf32) throw InputError("tf32 is a type of GEMM alone; use f32");
  if (!follows_dtype(operation) && problem.dtype != operation.default_dtype()) {
    throw InputError(fmt::format("the buffers of {} have fixed types, so it cannot take {}",
                                 operation.name, name_of(problem.dtype)));
  }
  for (std::size_t i = 0; i < operation.size_names.size(); ++i) {
    if (sizes[i] < 0 || sizes[i] > kLargestSize) {
      throw InputError(fmt::format("{} is {}; it must be from 0 to {}", operation.size_names[i],
                                   sizes[i], kLargestSize));
    }
    problem.sizes[i] = sizes[i];
  }
  if (buffer_align < 1 || !std::has_single_bit(static_cast<unsigned>(buffer_align))) {
    throw InputError(fmt::format("align is {}; it must be a power of two", buffer_align));
  }
  problem.buffer_align = std::min(buffer_align, 16);
  problem.buffer_align =
      std::ranges::min(buffer_shapes(problem), {}, &BufferShape::pointer_align).pointer_align;
  return problem;
}

std::string sizes_text(const Problem& problem) {
  std::string text;
  for (std::size_t i = 0; i < problem.operation->size_names.size(); ++i) {
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", problem.operation->size_names[i],
                        problem.sizes[i]);
  }
  return text;
}

}  // namespace tilesmith::jit
