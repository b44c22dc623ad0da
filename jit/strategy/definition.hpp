// A strategy file, parsed. Private to jit/.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/base/yaml.hpp"
#include "jit/expression/evaluator.hpp"
#include "jit/expression/expression.hpp"
#include "jit/strategy/fragments.hpp"
#include "jit/strategy/launch_definition.hpp"
#include "jit/strategy/sources.hpp"
#include "jit/strategy/strategy.hpp"

namespace tilesmith::jit {

struct StrategyDefinition {
  struct Default {
    std::size_t parameter = 0;
    Expression value;
  };

  std::vector<YamlFile> files;  ///< As in `Composition`.
  std::string origin;
  std::string target;  ///< "sm_90a", or empty for the device's own.
  std::vector<std::string> supports;
  std::string sum_order;  ///< Empty unless it supports `invariant`.

  Program program;
  std::vector<std::vector<std::int64_t>> values;  ///< Each parameter's, as the program holds them.
  std::vector<std::string> derived_names;
  std::vector<Expression> applies;
  std::vector<Expression> constraints;  ///< By level, then as written: the order of evaluation.
  std::vector<Expression> focus;
  std::optional<Expression> estimate;
  std::vector<Default> defaults;
  LaunchDefinition launch;
  std::optional<LaunchDefinition::Step> reference;  ///< Nothing for GEMM.

  std::vector<std::string> compiled_in;  ///< The names that become macros, sorted.
  std::vector<std::string> label;        ///< Those of them that go into the kernels' names.
  std::optional<Sources> sources;
};

/// Fills in all that the YAML alone decides: not the sources, nor what is compiled in.
void read_definition(const YamlNode& root, Strategy& strategy, StrategyDefinition& definition);

/// What the kernels of the launch steps have before their names in a binary: "" without a `label`.
std::string kernel_prefix(const Strategy& strategy, Evaluator& evaluate);

/// Writes the value of each parameter, as the program holds it.
void values_at(const StrategyDefinition& definition, std::uint64_t point,
               std::vector<std::int64_t>& out);

/// An evaluator with every parameter bound. Throws InputError for a configuration that is not one
/// of the strategy's.
Evaluator evaluator_for(const Strategy& strategy, const Configuration& config,
                        const Problem& problem, const Device& device);

/// Such an evaluator, if the strategy takes the problem and the configuration is valid for it.
std::optional<Evaluator> valid_evaluator(const Strategy& strategy, const Configuration& config,
                                         const Problem& problem, const Device& device);

}  // namespace tilesmith::jit
