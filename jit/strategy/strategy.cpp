#include "jit/strategy/strategy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <sstream>

#include "jit/base/embedded.hpp"
#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"
#include "jit/problem/fields.hpp"
#include "jit/problem/operation.hpp"
#include "jit/problem/target.hpp"
#include "jit/strategy/definition.hpp"
#include "jit/strategy/space.hpp"
#include "jit/strategy/sum_order.hpp"

namespace tilesmith::jit {
namespace {

constexpr std::array kBuiltinFolders{"search_spaces", "search_spaces/operations"};
constexpr std::string_view kSavedHeading = "tilesmith-strategy 1\n";

/// A strategy whose YAML has been read, but whose macros are not yet settled.
struct Draft {
  explicit Draft(const YamlFile& file, const FragmentReader& read = read_fragment,
                 YamlOf content = YamlOf::strategy) {
    Composition composition = compose(file, read, content);
    root = std::move(composition.root);
    definition.files = std::move(composition.files);
    definition.origin = file.location.path.string();
    read_definition(root, strategy, definition);
  }

  /// What a hash must cover.
  [[nodiscard]] std::string yaml() const {
    std::string text = definition.files[0].text;
    for (const YamlFile& fragment : std::span(definition.files).subspan(1)) {
      text += hash_hex(fragment.text);
    }
    return text;
  }

  StrategyPtr finish(std::vector<std::string> compiled_in, std::string source_hash) && {
    std::ranges::sort(compiled_in);
    for (Parameter& parameter : strategy.parameters) {
      parameter.compiled_in = std::ranges::binary_search(compiled_in, parameter.name);
    }
    definition.compiled_in = std::move(compiled_in);
    strategy.source_hash = std::move(source_hash);
    strategy.definition = std::make_shared<const StrategyDefinition>(std::move(definition));
    return std::make_shared<const Strategy>(std::move(strategy));
  }

  YamlNode root;
  Strategy strategy;
  StrategyDefinition definition;
};

/// Without extern "C" a kernel compiles, and the slip would show only at the launch.
void check_linkage(const YamlNode& kernel, const Sources& sources) {
  if (!sources.identifiers.contains("__global__")) return;
  const auto has_c_linkage = [](const auto& header) {
    return header.second.find("\"C\"") != std::string::npos;
  };
  if (std::ranges::none_of(sources.headers, has_c_linkage)) {
    kernel.fail(fmt::format("declare '{}' as extern \"C\" __global__, so that it keeps its name",
                            kernel.text));
  }
}

StrategyPtr load(const Location& file) {
  Draft draft({file, text_of(file, limits::kStrategyBytes)});
  const YamlNode& source = draft.root.required("source");
  const auto main = find_source(source.scalar(), file);
  if (!main) {
    source.fail(
        fmt::format("the source '{}' is neither beside this file nor a built-in template; "
                    "check its name",
                    source.text));
  }
  const Sources& sources = draft.definition.sources.emplace(gather_sources(*main));
  for (const YamlNode& step : draft.root["launch"].items()) check_linkage(step["kernel"], sources);
  std::vector<std::string> compiled_in;
  for (const std::string& name : draft.definition.program.parameter_names) {
    if (sources.pastes_tokens || sources.identifiers.contains(name)) compiled_in.push_back(name);
  }
  for (const std::string& name : draft.definition.derived_names) {
    if (sources.identifiers.contains(name)) compiled_in.push_back(name);
  }
  for (const YamlNode& item : draft.root["label"].items()) {
    if (std::ranges::count(compiled_in, item.text) > 0) continue;
    item.fail(fmt::format(
        "the source does not use {}, so one binary serves all its values; take it out of 'label'",
        item.text));
  }
  std::string source_hash = hash_hex(draft.yaml() + sources.hash);
  return std::move(draft).finish(std::move(compiled_in), std::move(source_hash));
}

std::vector<StrategyPtr> load_builtin_folder(const char* folder) {
  std::vector<StrategyPtr> all;
  for (const EmbeddedFile& file : list_builtin_files(folder))
    all.push_back(load({file.path, true}));
  return all;
}

std::string operation_mismatch(const Operation& computed, const Operation& asked) {
  if (computed.name != asked.name)
    return fmt::format("it computes {}, not {}", computed.name, asked.name);
  return fmt::format("its {} has other sizes or buffers ({}, not {})", asked.name,
                     computed.full_name, asked.full_name);
}

const Origin* unmet_condition(const StrategyDefinition& definition, const Problem& problem,
                              const Device& device) {
  Evaluator evaluate(definition.program, problem, device);
  for (const Expression& condition : definition.applies) {
    if (evaluate(condition) == 0) return &definition.program.origin(condition);
  }
  return nullptr;
}

/// The start of a refusal, if all that stands in the way is that the card is older than the type.
std::string lacking_type(const StrategyDefinition& definition, const Problem& problem,
                         const Device& device) {
  const int first = info_of(problem.dtype).first_arch;
  if (device.arch >= first ||
      unmet_condition(definition, problem, typical_device(first)) != nullptr)
    return "";
  return fmt::format("{} has no tensor cores for {}, which came with {}: ", arch_name(device.arch),
                     name_of(problem.dtype), arch_name(first));
}

}  // namespace

std::optional<EmbeddedFile> builtin_strategy_file(const std::string& name) {
  for (const char* folder : kBuiltinFolders) {
    for (const EmbeddedFile& file : list_builtin_files(folder)) {
      if (std::filesystem::path(file.path).stem() == name) return file;
    }
  }
  return std::nullopt;
}

StrategyPtr load_strategy(const std::string& file_or_name) {
  if (const auto file = builtin_strategy_file(file_or_name)) return load({file->path, true});
  std::error_code error;
  if (!std::filesystem::exists(file_or_name, error) && !error) {
    std::vector<std::string> builtin_names;
    for (const char* folder : kBuiltinFolders) {
      for (const EmbeddedFile& file : list_builtin_files(folder))
        builtin_names.push_back(std::filesystem::path(file.path).stem());
    }
    throw InputError(fmt::format("{}: no such file or built-in strategy; {}", file_or_name,
                                 file_or_name.find_first_of("./") == std::string::npos
                                     ? suggest(file_or_name, builtin_names)
                                     : "check the path"));
  }
  return load({file_or_name, false});
}

const std::vector<StrategyPtr>& builtin_strategies() {
  static const std::vector<StrategyPtr> strategies = load_builtin_folder(kBuiltinFolders[0]);
  return strategies;
}

const std::vector<StrategyPtr>& builtin_operation_strategies() {
  static const std::vector<StrategyPtr> strategies = load_builtin_folder(kBuiltinFolders[1]);
  return strategies;
}

StrategyPtr strategy_from_text(const std::string& yaml, const std::string& origin) {
  Draft draft({{origin, true}, yaml});
  std::vector<std::string> compiled_in = draft.definition.program.parameter_names;
  std::string source_hash = hash_hex(draft.yaml());
  return std::move(draft).finish(std::move(compiled_in), std::move(source_hash));
}

// A heading, "key value" lines, an empty line, and the YAML. Readers skip keys that they do not
// know. For each line "fragment BYTES PATH", in order, that fragment's text comes before the YAML.
std::string save_strategy(const Strategy& strategy) {
  const StrategyDefinition& definition = *strategy.definition;
  const auto one_line = [](std::string text) {
    std::ranges::replace(text, '\n', ' ');
    return text;
  };
  std::string head = fmt::format("{}origin {}\nsource_hash {}\ncompiled_in {}\n", kSavedHeading,
                                 one_line(definition.origin), strategy.source_hash,
                                 fmt::join(definition.compiled_in, " "));
  std::string body;
  for (const auto& [location, text] : std::span(definition.files).subspan(1)) {
    head += fmt::format("fragment {} {}\n", text.size(), one_line(location.path));
    body += text;
  }
  return head + '\n' + body + definition.files[0].text;
}

StrategyPtr restore_strategy(const std::string& saved) {
  const auto unusable = [] {
    return InputError("a saved strategy is damaged or from a newer tilesmith; tune again");
  };
  const std::size_t gap = saved.find("\n\n");
  if (!saved.starts_with(kSavedHeading) || gap == std::string::npos) throw unusable();
  const auto field = [&](std::string_view key) {
    const std::size_t line = saved.find(fmt::format("\n{} ", key));
    if (line >= gap) throw unusable();
    const std::size_t start = line + key.size() + 2;
    return saved.substr(start, saved.find('\n', start) - start);
  };
  std::vector<YamlFile> fragments;
  std::size_t start = gap + 2;
  std::istringstream head(saved.substr(0, gap));
  for (std::string key, rest; head >> key;) {
    std::size_t bytes = 0;
    if (key == "fragment" && (!(head >> bytes) || bytes > saved.size() - start)) throw unusable();
    std::getline(head, rest);
    if (key != "fragment") continue;
    fragments.push_back({{rest.erase(0, 1)}, saved.substr(start, bytes)});
    start += bytes;
  }
  std::size_t next = 0;
  const auto next_fragment = [&](const YamlNode&, const Location&) {
    if (next == fragments.size()) throw unusable();
    return fragments[next++];
  };
  Draft draft({{field("origin")}, saved.substr(start)}, next_fragment, YamlOf::stored_strategy);
  std::vector<std::string> compiled_in;
  std::istringstream names(field("compiled_in"));
  for (std::string name; names >> name;) {
    if (!draft.definition.program.names.contains(name)) throw unusable();
    compiled_in.push_back(name);
  }
  return std::move(draft).finish(std::move(compiled_in), field("source_hash"));
}

std::optional<std::string> why_not_applicable(const Strategy& strategy, const Problem& problem,
                                              const Device& device) {
  if (strategy.operation != problem.operation) {
    return operation_mismatch(names_of(strategy.operation), names_of(problem.operation));
  }
  const StrategyDefinition& definition = *strategy.definition;
  if (!definition.target.empty() && parse_arch(definition.target) != device.arch) {
    return fmt::format("its target is {}, and the device is {}", definition.target,
                       arch_name(device.arch));
  }
  if (device.as_ptx && definition.target.ends_with('a')) {
    return fmt::format("its target is {}, whose code no later GPU runs", definition.target);
  }
  if (const Origin* unmet = unmet_condition(definition, problem, device)) {
    return fmt::format("{}it needs {} ({})", lacking_type(definition, problem, device), unmet->text,
                       unmet->place);
  }
  if (const auto feature = missing_feature(problem, definition.supports))
    return fmt::format("its 'supports' does not list {}", *feature);
  return problem.invariant ? why_other_order(strategy, problem, device) : std::nullopt;
}

std::optional<Evaluator> valid_evaluator(const Strategy& strategy, const Configuration& config,
                                         const Problem& problem, const Device& device) {
  if (!point_of(strategy, config) || why_not_applicable(strategy, problem, device))
    return std::nullopt;
  Evaluator evaluate = evaluator_for(strategy, config, problem, device);
  for (const Expression& condition : strategy.definition->constraints) {
    if (evaluate(condition) == 0) return std::nullopt;
  }
  return evaluate;
}

bool is_valid(const Strategy& strategy, const Configuration& config, const Problem& problem,
              const Device& device) {
  return valid_evaluator(strategy, config, problem, device).has_value();
}

}  // namespace tilesmith::jit
