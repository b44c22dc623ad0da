#include "jit/strategy/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/base/limits.hpp"

namespace tilesmith::jit {
namespace {

/// `Epilogue` of common/epilogue.cuh. Caches hold binaries whose saved strategies only name it, and
/// users' strategies spell it out, so these members and their order must stay.
const YamlNode& epilogue() {
  static const YamlNode members = parse_yaml(
      "[c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias, scale_a_ptr, scale_b_ptr, "
      "stride_c, stride_d]",
      "the built-in epilogue");
  return members;
}

bool is_struct(const YamlNode& node) {
  // YAML also makes a map of 'c ? x : y'.
  return node.kind == YamlNode::Kind::list ||
         (node.kind == YamlNode::Kind::map &&
          std::ranges::all_of(node.children, is_identifier, &YamlNode::key));
}

}  // namespace

ArgumentReader::ArgumentReader(const YamlNode& structs, Program& program) : program_(program) {
  if (program.is_gemm && !program.names.contains("epilogue")) structs_["epilogue"] = &epilogue();
  for (const YamlNode& entry : structs.entries()) {
    const bool taken = program.names.contains(entry.key) && !program.yielding.contains(entry.key);
    if (!is_identifier(entry.key) || taken) {
      entry.fail_at_key(fmt::format("'{}' is taken or is not a name; choose another", entry.key));
    }
    if (!is_struct(entry)) entry.fail("a struct lists its members, as in {data: a, ld: lda}");
    structs_[entry.key] = &entry;
  }
  for (const YamlNode& entry : structs.entries()) read(entry);  // Finds mistakes in unused ones.
}

LaunchDefinition::Argument ArgumentReader::read(const YamlNode& node, int depth) {
  constexpr std::array kWideNames{"lda",      "ldb",      "ldc",      "ldd",
                                  "stride_a", "stride_b", "stride_c", "stride_d"};
  if (const auto named = structs_.find(node.text); named != structs_.end()) {
    return read(*named->second, depth);
  }
  if (++values_ > limits::kArgumentValues)
    node.fail(fmt::format("over {} values in all 'args'", limits::kArgumentValues));
  LaunchDefinition::Argument argument;
  if (is_struct(node)) {
    if (node.children.empty()) node.fail("a struct argument needs at least one member");
    if (depth == limits::kStructDepth) {
      node.fail(
          fmt::format("a struct contains itself, or is nested over {} deep", limits::kStructDepth));
    }
    for (const YamlNode& member : node.children)
      argument.members.push_back(read(member, depth + 1));
    return argument;
  }
  argument.value = read_expression(node, program_);
  if (argument.value.type == Type::string) {
    node.fail(fmt::format("'{}' is a string, which cannot be passed to a kernel", node.text));
  }
  if (program_.is_gemm && std::ranges::find(kWideNames, node.text) != kWideNames.end()) {
    argument.value.type = Type::int64;
  }
  return argument;
}

}  // namespace tilesmith::jit
