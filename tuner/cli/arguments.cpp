#include "tuner/cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/base/suggest.hpp"
#include "jit/problem/fields.hpp"
#include "tuner/bench/config_text.hpp"
#include "tuner/cli/commands.hpp"

namespace tilesmith::cli {
namespace {

constexpr int kMostJobs = 1024;

/// For every integer flag: CLI11 would read 010 as octal.
CLI::Validator decimal() {
  const auto drop_leading_zeros = [](std::string& text) -> std::string {
    const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
    if (text.size() == sign || text.find_first_not_of("0123456789", sign) != std::string::npos) {
      return fmt::format("'{}' is not a decimal integer", text);
    }
    text.erase(sign, std::min(text.find_first_not_of('0', sign), text.size() - 1) - sign);
    return "";
  };
  return {drop_leading_zeros, ""};
}

void add_problem_flags(CLI::App& command, Arguments& arguments) {
  const auto flag_of = [](std::string name) {
    std::ranges::replace(name, '_', '-');
    return "--" + name;
  };
  const auto add = [&](const std::string& name, const char* type, const std::string& help) {
    const auto keep = [&arguments, name](const std::string& text) {
      arguments.fields[name] = text;
    };
    command.add_option_function<std::string>(flag_of(name), keep, help)
        ->type_name(type)
        ->group("Problem");
  };
  add("shape", "MxNxK", "D is M x N, or M x N/2 with a gate, and each sum has K terms");
  add("order", "ORDER", "row (default) or col");
  jit::visit_fields(
      [&]<typename T>(const jit::Field& field, const T&) {
        const std::string name(field.name);
        const std::string help(field.help);
        if (help.empty()) return;
        if constexpr (std::is_same_v<T, bool>) {
          const auto set = [&arguments, name] { arguments.fields[name] = "true"; };
          command.add_flag_callback(flag_of(name), set, help)->group("Problem");
        } else if constexpr (jit::Named<T>) {
          add(name, "NAME",
              fmt::format("{}. One of {}", help, fmt::join(names_of(jit::ChoiceIn<T>{}), ", ")));
        } else {
          add(name, std::is_pointer_v<T> ? "FILE" : jit::Count<T> ? "N" : "NUMBER", help);
        }
      },
      jit::kDefaultProblem);
  command
      .add_option("--operation", arguments.operation,
                  "In place of GEMM: add, transpose, or a tuned one of yours")
      ->type_name("NAME")
      ->group("Problem");
  command
      .add_option("--size", arguments.sizes,
                  "A size of that operation, or of --space's; repeatable")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->group("Problem");
}

/// One value each time, so that a workload can follow the flag.
CLI::Option* add_repeatable(CLI::App& command, const char* flag, std::vector<std::string>& values,
                            const char* type, const char* help) {
  return command.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
}

CLI::Option* add_pins(CLI::App& command, Arguments& arguments) {
  return add_repeatable(command, "--config", arguments.pins, "NAME=VALUE",
                        "Hold a parameter at one value; repeatable, or \"A=1 B=2\"");
}

CLI::Option* add_tokens(CLI::App& command, Arguments& arguments) {
  return command
      .add_option("--tokens", arguments.tokens,
                  "Each layer at these token counts too, such as 1-4096")
      ->type_name("FROM-TO");
}

void add_no_between(CLI::App& command, Arguments& arguments) {
  command.add_flag("--no-between", arguments.no_between,
                   "Add no problems between doubling values of m");
}

void add_groups(CLI::App& command, Arguments& arguments) {
  add_repeatable(command, "--group", arguments.groups, "NAME",
                 "Only this group of the workload; repeatable");
  add_tokens(command, arguments);
  command.add_option("--shard", arguments.shard, "Only part I of N even parts, counting from 1")
      ->type_name("I/N");
}

void add_spaces(CLI::App& command, Arguments& arguments) {
  add_repeatable(command, "--space", arguments.spaces, "SPACE",
                 "A strategy's file or built-in name; repeatable");
}

void add_rows(CLI::App& command, Arguments& arguments) {
  command.add_option("WORKLOAD", arguments.workload,
                     "A CSV or YAML file, or built in: common (default), suite, holdout, fused, "
                     "quantised, experts, invariant, emulated");
  add_problem_flags(command, arguments);
  add_groups(command, arguments);
  add_spaces(command, arguments);
  add_pins(command, arguments);
  command.add_option("--seed", arguments.seed, "For the search and the data; default 0")
      ->transform(decimal());
}

void add_arch(CLI::App& command, Arguments& arguments) {
  command.add_option("--arch", arguments.arch, "Such as sm_90; by default this machine's GPU");
}

void add_jobs(CLI::App& command, Arguments& arguments) {
  command
      .add_option("-j,--jobs", arguments.jobs, "Compiler processes; default one per core less one")
      ->transform(decimal())
      ->check(CLI::Range(1, kMostJobs).description(""));
}

void add_search_flags(CLI::App& command, Arguments& arguments) {
  command
      .add_option_function<int>(
          "--evals", [&arguments](int count) { arguments.evaluations = count; },
          "Trials for each problem")
      ->transform(decimal())
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  command.add_option("--search", arguments.search, "local (default), random or exhaustive");
  command.add_option("--timeout", arguments.timeout, "For one launch of a candidate; default 5s");
  using enum tuner::Timing;
  command
      .add_option_function<std::string>(
          "--timing",
          [&arguments](const std::string& name) {
            arguments.timing = name == name_of(chained) ? chained : between;
          },
          "Time each launch between ordinary kernels (default), or chained to itself")
      ->transform(CLI::IsMember({name_of(between), name_of(chained)}, CLI::ignore_case));
  add_jobs(command, arguments);
}

void add_run_flags(CLI::App& run, Arguments& arguments) {
  run.add_flag("--tune", arguments.tune, "When the program ends, tune the problems that cost most");
  run.add_option("--budget", arguments.budget,
                 "Time for that, such as 90s or 5m; default 6s a problem")
      ->needs("--tune");
  add_tokens(run, arguments)->needs("--tune");
  add_jobs(run, arguments);
  run.add_option("--summary", arguments.summary, "Write the counts of the calls as JSON")
      ->type_name("FILE");
  run.add_option("--f32", arguments.f32,
                 "With `emulated`, f32 is multiplied on the tensor cores, as accurately")
      ->check(CLI::IsMember({"native", "emulated"}));
  run.add_flag("--fixed", arguments.fixed,
               "Wait for each problem's kernel at its first call, and keep it for the whole run");
  run.add_flag("--check", arguments.check,
               "Compare each problem's first results with cuBLAS's; implies --fixed");
  run.add_flag("--invariant", arguments.invariant,
               "Serve every call so that a row's bits do not depend on the batch; implies --fixed");
  run.footer("Name the program last: tilesmith run [OPTIONS] -- PROGRAM [ARGUMENTS...]");
  run.prefix_command();
}

void add_tune_flags(CLI::App& tune, Arguments& arguments) {
  add_rows(tune, arguments);
  tune.add_option("--budget", arguments.budget,
                  "Time for the whole run, such as 90s or 5m; default 6s a problem, at least 20s");
  add_search_flags(tune, arguments);
  tune.add_option("--devices", arguments.devices, "GPUs to share the work, such as 0,1 or all")
      ->type_name("LIST");
  tune.add_flag("--no-vendor", arguments.no_vendor, "Do not time cuBLASLt beside the winners");
  add_no_between(tune, arguments);
  tune.add_flag("--force", arguments.force, "Search on, even where there is nothing to do");
  tune.add_flag("--retry-failed", arguments.retry_failed, "Like --force, and repeat failed trials");
  tune.add_flag("--no-shipped", arguments.no_shipped, "Do not start from the shipped winners");
  tune.add_option("--record", arguments.record, "Write every trial to this file; implies --force");
  tune.add_option("--t4", arguments.t4, "Write every trial as T4 results; implies --force");
  tune.add_option("--export", arguments.winners_export, "Write the winners for `cache import`");
  tune.add_option("--replay", arguments.replay,
                  "Search a recording, a Kernel Tuner cache or T4 results, without a GPU")
      ->excludes("--record", "--space", "--config", "--tokens");
}

void add_bench_flags(CLI::App& bench, Arguments& arguments) {
  add_rows(bench, arguments);
  bench.add_option("--budget", arguments.budget,
                   "Time for tuning, shared by the strategies; by default each gets `tune`'s");
  add_search_flags(bench, arguments);
  bench.add_flag("--retry-failed", arguments.retry_failed,
                 "Repeat trials that failed in earlier runs");
  bench.add_flag("--no-tune", arguments.no_tune,
                 "Time each strategy's cached or default configuration");
  bench.add_flag("--once", arguments.once,
                 "Launch once, outside a graph, for a profiler or printf; time nothing");
  bench
      .add_flag("--sustained", arguments.sustained,
                "Also time rows of over 100 us with each contender alone on the card")
      ->excludes("--once");
  add_repeatable(bench, "--against", arguments.against, "DIR",
                 "Race what another cache folder serves too; repeatable");
  bench.add_flag("--no-vendor", arguments.no_vendor, "Do not time cuBLASLt");
  for (const char* flag : {"--budget", "--evals", "--search", "--retry-failed"}) {
    bench.get_option(flag)->needs("--space")->excludes("--no-tune", "--config", "--once");
  }
  bench.footer("Google Benchmark's flags, such as --benchmark_filter=decode, are passed on.");
}

void add_new_flags(CLI::App& command, Arguments& arguments) {
  command.add_option("NAME", arguments.output, "Writes NAME.yaml and NAME.cu")->required();
  command.add_option("--from", arguments.from, "Copy this strategy, a file or a built-in name")
      ->type_name("SPACE");
}

void add_report_flags(CLI::App& report, Arguments& arguments) {
  report.add_option("SOURCE", arguments.sources,
                    "A cache folder or a recording; by default the cache");
  report.add_option("-o,--output", arguments.output, "Default tilesmith-report.html")
      ->type_name("FILE");
  report.add_option("--arch", arguments.arch, "Only this architecture, such as sm_90");
}

void add_check_flags(CLI::App& check, Arguments& arguments) {
  check.add_option("SPACE", arguments.spaces, "A strategy's file or built-in name, or a T1 file")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  add_problem_flags(check, arguments);
  add_arch(check, arguments);
  add_pins(check, arguments);
  check.add_option("--compile", arguments.compile, "Compile the default and a sample")
      ->type_name("N|all");
  check
      .add_option("--emit", arguments.emit, "Write one configuration's source, PTX and CUBIN here")
      ->type_name("DIR");
  check.add_option("--seed", arguments.seed, "For the sample; default 0")->transform(decimal());
  add_jobs(check, arguments);
}

/// Points at the help of the innermost command that was reached.
std::string explained(const CLI::ParseError& error, const CLI::App& app) {
  const CLI::App* command = &app;
  std::string words = "tilesmith";
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands()[0];
    words += " " + command->get_name();
  }
  std::vector<std::string> names;
  for (const CLI::App* child : command->get_subcommands({})) names.push_back(child->get_name());
  const std::vector<std::string> unknown = command->remaining();
  if (!names.empty() && !unknown.empty() && !unknown[0].starts_with('-')) {
    return "`" + words + "` has no command '" + unknown[0] + "'; " +
           jit::suggest(unknown[0], names);
  }
  return error.what() + ("; see `" + words + " --help`");
}

/// `rest` starts with the first `--`, if there is one. The program may also come without it.
std::vector<std::string> program_of(const CLI::App& run, std::span<char*> rest) {
  std::vector<std::string> words = run.remaining();
  if (!words.empty() && words[0].starts_with('-')) {
    throw jit::InputError("`tilesmith run` has no flag " + words[0] +
                          "; see `tilesmith run --help`");
  }
  if (words.empty() && !rest.empty()) rest = rest.subspan(1);
  words.insert(words.end(), rest.begin(), rest.end());
  if (words.empty()) {
    throw jit::InputError("a program is needed, as in `tilesmith run -- python train.py`");
  }
  return words;
}

/// Unlike ours, these take no value from the next word, which would pass for a workload.
void check_joined_value(const std::string& flag) {
  for (const char* name : {"filter", "out", "out_format", "repetitions", "time_unit"}) {
    if (flag == std::string("--benchmark_") + name) {
      throw jit::InputError(fmt::format("{0}: write its value after '=', as in {0}=VALUE", flag));
    }
  }
}

}  // namespace

Arguments parse_arguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Finds the fastest GEMM kernel for your shapes on your GPU.", "tilesmith");
  app.set_version_flag("--version", "tilesmith " TILESMITH_VERSION);
  const auto add_common_flags = [&](CLI::App& command) {
    command.add_flag_callback(
        "--json", [&] { arguments.json = true; }, "Print results as JSON");
    command
        .add_option("--cache", arguments.cache, "Default $TILESMITH_CACHE or ~/.cache/tilesmith")
        ->type_name("DIR");
  };
  const auto add_command = [&](CLI::App& parent, const char* name, decltype(Arguments::command) run,
                               const char* help) -> CLI::App& {
    CLI::App& command = *parent.add_subcommand(name, help);
    add_common_flags(command);
    if (run != nullptr) command.callback([&arguments, run] { arguments.command = run; });
    return command;
  };
  add_common_flags(app);
  app.require_subcommand(0, 1);

  CLI::App& run =
      add_command(app, "run", run_command,
                  "Run an unchanged program, with its cuBLAS calls served from the cache");
  add_run_flags(run, arguments);
  add_tune_flags(add_command(app, "tune", tune_command, "Find and store the fastest kernels"),
                 arguments);
  CLI::App& query =
      add_command(app, "query", query_command, "Show what serves a problem, or a workload");
  query.add_option("WORKLOAD", arguments.workload,
                   "A file or a built-in name: shows how much of it is tuned");
  add_groups(query, arguments);
  add_problem_flags(query, arguments);
  add_arch(query, arguments);
  CLI::App& bench =
      add_command(app, "bench", bench_command,
                  "Time what applications get, or compare strategies, beside cuBLASLt");
  add_bench_flags(bench, arguments);
  add_new_flags(add_command(app, "new", new_command, "Write a working strategy to edit"),
                arguments);
  add_check_flags(add_command(app, "check", check_command, "Examine and compile a strategy"),
                  arguments);
  add_report_flags(
      add_command(app, "report", report_command, "Write what was tuned as an HTML page"),
      arguments);
  CLI::App& workload = add_command(app, "workload", workload_command, "List a workload's problems");
  workload.add_option("FILE", arguments.workload, "A CSV or YAML file, or a built-in name")
      ->required();
  add_groups(workload, arguments);
  add_no_between(workload, arguments);
  CLI::App& cache = add_command(app, "cache", nullptr, "Show, merge, check and trim what is tuned");
  cache.require_subcommand(1);
  add_arch(add_command(cache, "list", cache_list_command, "One line for each winner"), arguments);
  add_arch(add_command(cache, "export", cache_export_command, "The winners as JSON lines"),
           arguments);
  add_command(cache, "import", cache_import_command, "Take winners from elsewhere as first guesses")
      .add_option("SOURCE", arguments.sources, "Exports, winners' files or cache folders")
      ->required();
  add_spaces(add_command(cache, "verify", cache_verify_command, "Check every file for damage"),
             arguments);
  add_spaces(add_command(cache, "prune", cache_prune_command, "Drop stale trials and binaries"),
             arguments);
  add_command(app, "doctor", doctor_command, "Check the driver, the toolkit and the cache");

  // What follows `run ... --` is the program's, whatever it looks like.
  const auto find = [&](char** from, std::string_view word) {
    return std::find(from, argv + argc, word);
  };
  char** const dashes = find(find(argv + 1, "run"), "--");
  std::vector<std::string> reversed;
  for (int i = 1; i < dashes - argv; ++i) {
    if (std::string_view(argv[i]).starts_with("--benchmark_")) {
      check_joined_value(arguments.benchmark_flags.emplace_back(argv[i]));
    } else {
      reversed.emplace(reversed.begin(), argv[i]);
    }
  }
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw jit::InputError(explained(error, app));
  }
  if (arguments.command == nullptr) throw jit::InputError("a command is needed\n\n" + app.help());
  if (arguments.command == run_command) arguments.program = program_of(run, {dashes, argv + argc});
  if (arguments.command == query_command && !arguments.fields.contains("shape") &&
      arguments.operation.empty() && arguments.workload.empty()) {
    throw jit::InputError(
        "--shape is required, or --operation, or a workload; see `tilesmith query --help`");
  }
  if (!arguments.benchmark_flags.empty() && arguments.command != bench_command) {
    throw jit::InputError(arguments.benchmark_flags[0] + " is a flag of `tilesmith bench` only");
  }
  // A profiler replays a launch many times.
  if (arguments.once && bench.count("--timeout") == 0) arguments.timeout = "2m";
  for (const std::string& settings : std::exchange(arguments.pins, {})) {
    const std::vector<std::string> pins = tuner::split_settings(settings);
    if (pins.empty()) throw jit::InputError("--config is empty; write NAME=VALUE");
    arguments.pins.insert(arguments.pins.end(), pins.begin(), pins.end());
  }
  return arguments;
}

}  // namespace tilesmith::cli
