#include "jit/compile/compiler.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/problem/target.hpp"
#include "jit/strategy/definition.hpp"
#include "jit/strategy/source_scan.hpp"
#include "jit/strategy/sum_order.hpp"

namespace tilesmith::jit {
namespace {

constexpr const char* kPrelude = R"({}#define TILESMITH_ARCH {}
#define TILESMITH_INPUT_{} 1
#define TILESMITH_OUTPUT_{} 1
namespace tilesmith {{
using Input = {};
using Output = {};
using Accumulator = {};
using EpilogueValue = {};
[[maybe_unused]] constexpr bool kTransA = {}, kTransB = {}, kReadsC = {}, kHasBias = {};
enum class Activation {{ none, relu, gelu, gelu_tanh, silu }};
[[maybe_unused]] constexpr Activation kActivation = Activation::{};
enum class Scale {{ none, tensor, row }};
[[maybe_unused]] constexpr Scale kScaleA = Scale::{}, kScaleB = Scale::{};
[[maybe_unused]] constexpr bool kHasFunction = {};
}}
{}namespace tilesmith {{
__device__ inline EpilogueValue apply_function(EpilogueValue x) {{ return {}; }}
}}
)";
constexpr const char* kFunctionHeader = "function.cu";

std::string capitals(DType dtype) {
  std::string name(name_of(dtype));
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

/// Whatever this reads must be in `specialization` too.
std::string prelude(const Problem& p, const Target& target) {
  const std::string head = fmt::format("{}#define TILESMITH_INPUT_B {}\n", type_headers(p),
                                       info_of(dtype_of(p, Operand::b)).cuda_name);
  std::string text = fmt::format(
      kPrelude, head, target.arch, capitals(p.dtype), capitals(p.out_dtype),
      info_of(p.dtype).cuda_name, info_of(p.out_dtype).cuda_name,
      info_of(accumulator_dtype(p.dtype)).cuda_name, info_of(epilogue_dtype(p)).cuda_name,
      p.transposed_a(), p.transposed_b(), p.reads_c(), p.bias, name_of(p.activation),
      name_of(p.scale_a), name_of(p.scale_b), p.function != nullptr,
      p.function != nullptr ? fmt::format("#include \"{}\"\n", kFunctionHeader) : "",
      p.function != nullptr && p.gate != Gate::function ? "::epilogue(x)" : "x");
  // The keys of stored binaries hash `kPrelude`, and these enumerators change no binary.
  return text.insert(text.find(" };", text.find("enum class Scale")),
                     ", group32, group64, group128, block128");
}

std::vector<std::pair<std::string_view, std::string>> macros(const Strategy& strategy,
                                                             Evaluator& evaluate) {
  const Program& program = strategy.definition->program;
  std::vector<std::pair<std::string_view, std::string>> macros;
  for (const std::string& name : strategy.definition->compiled_in) {
    const Expression expression = program.names.at(name);
    const std::int64_t value = evaluate(expression);
    macros.emplace_back(
        name, expression.type == Type::string ? program.strings.at(value) : std::to_string(value));
  }
  return macros;
}

/// The kernels that a `label` renames.
std::set<std::string> labelled_kernels(const StrategyDefinition& definition) {
  std::set<std::string> kernels;
  for (const LaunchDefinition::Step& step : definition.launch.steps) {
    if (!definition.label.empty()) kernels.insert(step.kernel);
  }
  return kernels;
}

const Sources& sources_of(const Strategy& strategy) {
  const std::optional<Sources>& sources = strategy.definition->sources;
  if (!sources) {
    throw Error(
        fmt::format("the strategy {} was restored without its sources, so it cannot be compiled",
                    strategy.name));
  }
  return *sources;
}

}  // namespace

std::string type_headers(const Problem& problem) {
  std::string lines;
  for (const Operand operand : {Operand::a, Operand::b, Operand::d}) {
    const std::string_view header = info_of(dtype_of(problem, operand)).cuda_header;
    if (!header.empty() && lines.find(header) == std::string::npos)
      lines += fmt::format("#include <{}>\n", header);
  }
  return lines;
}

std::string specialization(const Strategy& strategy, const Configuration& config,
                           const Problem& problem, const Device& device) {
  Evaluator evaluate = evaluator_for(strategy, config, problem, device);
  return specialization(strategy, evaluate, problem, device);
}

// Caches store this text, and use an entry only while it comes out the same. Anything new must be
// left out at its default value.
std::string specialization(const Strategy& strategy, Evaluator& evaluate, const Problem& problem,
                           const Device& device) {
  // Not the usable target: an application may have no NVRTC to ask.
  const Target target = wanted_target(strategy.definition->target, device);
  std::string text = fmt::format("{} {} {} {}", target.name, name_of(problem.dtype),
                                 name_of(problem.out_dtype), name_of(problem.layout));
  if (problem.dtype == DType::tf32) text += kRoundsTf32;
  if (problem.reads_c()) text += " reads_c";
  if (problem.bias) text += " bias";
  if (problem.activation != Activation::none) text.append(" ").append(name_of(problem.activation));
  if (problem.scale_a != Scale::none) text.append(" scale_a=").append(name_of(problem.scale_a));
  if (problem.scale_b != Scale::none) text.append(" scale_b=").append(name_of(problem.scale_b));
  if (problem.function != nullptr) text.append(" function=").append(problem.function->hash);
  if (problem.b_dtype) text.append(" b_dtype=").append(name_of(*problem.b_dtype));
  if (problem.zero_b) text += " zero_b";
  if (problem.gate == Gate::function) text += " of_two";
  if (problem.invariant) text += " invariant";
  for (const auto& [name, value] : macros(strategy, evaluate)) {
    text.append(" ").append(name).append("=").append(value);
  }
  return text;
}

std::string binary_key(const Strategy& strategy, const std::string& specialization) {
  const StrategyDefinition& definition = *strategy.definition;
  std::string code = definition.sources ? definition.sources->hash : strategy.source_hash;
  if (!definition.label.empty()) {
    code += fmt::format(" {} {}: {}", strategy.name, fmt::join(definition.label, " "),
                        fmt::join(labelled_kernels(definition), " "));
  }
  return hash_hex(fmt::format("{}\n{}\n{}\n{}\n{}", code, specialization,
                              fmt::join(kCompileOptions, " "), nvrtc_version(), kPrelude));
}

CompileJob make_compile_job(const Strategy& strategy, const Configuration& config,
                            const Problem& problem, const Device& device) {
  const Sources& sources = sources_of(strategy);
  const Target target = usable_target(strategy.definition->target, device, nvrtc_architectures());
  CompileJob job{
      .name = strategy.name + "_prelude.cu",
      .source = fmt::format("{}#include \"{}\"\n{}", prelude(problem, target), kDefineHeader,
                            sources.main),
      .headers = sources.headers,
      .options = compile_options(target),
  };
  if (problem.invariant) job.options.emplace_back(kUnfusedOption);
  if (problem.function != nullptr) {
    job.headers[kFunctionHeader] = with_bracketed_includes(problem.function->source);
  }
  std::string& define = job.headers[kDefineHeader] = '\n';
  std::string& undefine = job.headers[kUndefineHeader] = '\n';
  const auto add_macro = [&](std::string_view name, const std::string& value) {
    define += fmt::format("#define {} {}\n", name, value);
    undefine += fmt::format("#undef {}\n", name);
  };
  Evaluator evaluate = evaluator_for(strategy, config, problem, device);
  for (const auto& [name, value] : macros(strategy, evaluate)) add_macro(name, value);
  const std::string prefix = kernel_prefix(strategy, evaluate);
  for (const std::string& kernel : labelled_kernels(*strategy.definition)) {
    add_macro(kernel, prefix + kernel);
  }
  return job;
}

}  // namespace tilesmith::jit
