// The problem that --operation, --size and --dtype stand for.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "cache/runtime/operations.hpp"
#include "cache/store/store.hpp"
#include "jit/base/error.hpp"
#include "jit/base/suggest.hpp"
#include "tuner/bench/config_text.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/files/cache_files.hpp"

namespace tilesmith::cli {
namespace {

/// A strategy of the operation, built in or stored: it has the example sizes.
jit::StrategyPtr strategy_called(const Arguments& arguments) {
  std::vector<jit::StrategyPtr> known = jit::builtin_operation_strategies();
  const std::filesystem::path directory = cache_directory(arguments);
  cache::Operations cached;
  for (const int arch : tuner::cached_architectures(directory)) {
    for (const cache::Entry& entry : cache::read_entries(directory, arch)) {
      if (entry.problem.is_gemm()) continue;
      cached.push_back(entry.problem.operation);
      known.push_back(entry.kernel.strategy);
    }
  }
  const jit::Operation& operation =
      cache::sole_operation(cache::operations_called(arguments.operation, cached));
  return *std::ranges::find(known, &operation,
                            [](const jit::StrategyPtr& strategy) { return strategy->operation; });
}

void check_alike(const std::vector<jit::StrategyPtr>& spaces, const std::string& wanted) {
  const auto computed = [](const jit::StrategyPtr& strategy) {
    return names_of(strategy->operation).full_name;
  };
  for (const jit::StrategyPtr& strategy : spaces) {
    if (strategy->operation != spaces[0]->operation) {
      throw jit::InputError(fmt::format(
          "{} computes {}, and {} computes {}; name one operation's strategies at a time",
          spaces[0]->name, computed(spaces[0]), strategy->name, computed(strategy)));
    }
    if (!wanted.empty() && !cache::is_called(names_of(strategy->operation), wanted)) {
      throw jit::InputError(fmt::format("--operation {}: {} computes {}", wanted, strategy->name,
                                        computed(strategy)));
    }
  }
}

void set_size(jit::Sizes& sizes, const std::string& setting, const jit::Operation& operation) {
  const std::size_t equals = setting.find('=');
  const std::string name = setting.substr(0, equals);
  const char* end = setting.data() + setting.size();
  std::int64_t value = 0;
  const auto parsed =
      std::from_chars(setting.data() + std::min(name.size() + 1, setting.size()), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    throw jit::InputError(fmt::format("--size {}: write NAME=NUMBER, such as {}=1024", setting,
                                      operation.size_names[0]));
  }
  const auto found = std::ranges::find(operation.size_names, name);
  if (found == operation.size_names.end()) {
    throw jit::InputError(fmt::format("--size {}: {} has no size '{}'; {}", setting, operation.name,
                                      name, jit::suggest(name, operation.size_names)));
  }
  sizes.at(found - operation.size_names.begin()) = value;
}

}  // namespace

std::optional<jit::Problem> operation_problem(const Arguments& arguments,
                                              const std::vector<jit::StrategyPtr>& spaces) {
  if (arguments.operation == "gemm") {
    throw jit::InputError("--operation gemm: that is the default; leave the flag out");
  }
  const bool asked = !arguments.operation.empty() || !arguments.sizes.empty();
  if (!arguments.workload.empty()) {
    if (!asked) return std::nullopt;
    throw jit::InputError("give either a workload or --operation and --size, not both");
  }
  check_alike(spaces, arguments.operation);
  jit::StrategyPtr strategy = spaces.empty() ? nullptr : spaces[0];
  if (!strategy && !arguments.operation.empty()) strategy = strategy_called(arguments);
  if (!strategy || strategy->operation == nullptr) {
    if (!asked) return std::nullopt;
    throw jit::InputError(
        "--size needs --operation, or a --space that is not a GEMM's; a GEMM takes --shape MxNxK");
  }

  std::optional<jit::DType> dtype;
  for (const auto& [name, text] : arguments.fields) {
    if (name != "dtype") {
      std::string flag = name;
      std::ranges::replace(flag, '_', '-');
      throw jit::InputError(
          fmt::format("--{} is for GEMM; {} takes --dtype and --size, as in --size {}=1024", flag,
                      strategy->operation->name, strategy->operation->size_names[0]));
    }
    dtype = jit::parse_dtype(text);
  }
  jit::Sizes sizes = strategy->example_sizes;
  for (const std::string& settings : arguments.sizes) {
    for (const std::string& setting : tuner::split_settings(settings)) {
      set_size(sizes, setting, *strategy->operation);
    }
  }
  return jit::problem_of(*strategy->operation, sizes, dtype);
}

}  // namespace tilesmith::cli
