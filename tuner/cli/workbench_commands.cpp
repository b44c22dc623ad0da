// `new` and `check`.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "jit/base/error.hpp"
#include "tuner/cli/commands.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/progress_bar.hpp"
#include "tuner/workbench/emit.hpp"
#include "tuner/workbench/scaffold.hpp"

namespace tilesmith::cli {
namespace {

std::size_t compile_count(const std::string& text) {
  if (text == "all") return std::numeric_limits<std::size_t>::max();
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (const auto parsed = std::from_chars(text.data(), end, count);
      !text.empty() && (parsed.ptr != end || parsed.ec != std::errc())) {
    throw jit::InputError(fmt::format("--compile {}: expected a count or `all`", text));
  }
  return count;
}

int check_t1_command(const Arguments& arguments) {
  if (!arguments.compile.empty() || !arguments.emit.empty()) {
    throw jit::InputError("a T1 space is only counted; --compile and --emit need a strategy");
  }
  print(arguments, tuner::check_t1_space(arguments.spaces.at(0), arguments.pins));
  return kDone;
}

}  // namespace

int new_command(const Arguments& arguments) {
  if (!arguments.from.empty()) check_space_name(arguments.from);
  print(arguments, NewStrategy{tuner::create_strategy(arguments.output, arguments.from)});
  return kDone;
}

int check_command(const Arguments& arguments) {
  if (tuner::is_t1_file(arguments.spaces.at(0))) return check_t1_command(arguments);
  const std::size_t count =
      std::max<std::size_t>(compile_count(arguments.compile), arguments.emit.empty() ? 0 : 1);
  const jit::StrategyPtr strategy = strategies(arguments).at(0);
  const jit::Device device = assumed_device(arguments);
  const std::optional<jit::Problem> own = operation_problem(arguments, {strategy});
  tuner::CheckReport report = tuner::check_space(
      strategy, arguments.pins,
      own ? *own : tuner::problem_taken_by(*strategy, arguments.fields, device), device);

  std::vector<std::filesystem::path> emitted;
  if (count > 0) {
    tuner::TrialStore store(cache_directory(arguments), device.arch);
    tuner::CompilePool pool(store, compile_workers(arguments));
    ProgressBar bar;
    tuner::compile_sample(report, count, arguments.seed, pool,
                          [&](std::size_t done, std::size_t all) {
                            bar.show(static_cast<double>(done) / static_cast<double>(all),
                                     fmt::format("{}/{} compiled", done, all));
                          });
    if (!arguments.emit.empty()) emitted = tuner::emit_first(report, arguments.emit);
  }
  print(arguments, report);
  std::fflush(stdout);
  for (const auto& file : emitted) fmt::print(stderr, "Wrote {}\n", file.string());
  return report.failed() == 0 && !report.refused_launch ? kDone : kFailed;
}

}  // namespace tilesmith::cli
