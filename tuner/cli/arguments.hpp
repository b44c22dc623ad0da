// The command line, parsed but not yet interpreted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tuner/trials/timing.hpp"
#include "tuner/workload/workload.hpp"

namespace tilesmith::cli {

struct Arguments {
  int (*command)(const Arguments&) = nullptr;
  bool json = false;
  std::string cache;
  std::string arch;

  std::string workload;
  tuner::Fields fields;  ///< The problem's flags that were given.
  std::string operation;
  std::vector<std::string> sizes;
  std::vector<std::string> groups;
  std::string tokens;
  std::string shard;
  std::vector<std::string> spaces;
  std::vector<std::string> pins;
  std::uint64_t seed = 0;
  int jobs = 0;  ///< 0 for the default.

  std::string search = "local";
  std::string budget;
  std::string timeout = "5s";
  tuner::Timing timing = tuner::Timing::between;
  std::optional<int> evaluations;
  std::string record;
  std::string replay;
  std::string t4;
  std::string winners_export;
  std::string devices;
  bool force = false;
  bool no_vendor = false;
  bool no_between = false;
  bool retry_failed = false;
  bool no_shipped = false;

  std::vector<std::string> against;
  bool no_tune = false;
  bool once = false;
  bool sustained = false;

  std::vector<std::string> program;
  std::string summary;
  bool tune = false;
  std::string f32;
  bool fixed = false;
  bool check = false;
  bool invariant = false;
  std::vector<tuner::WorkloadRow> recorded;  ///< What `run` saw, in place of a workload.

  std::string from;
  std::string compile;
  std::string emit;
  std::vector<std::string> benchmark_flags;
  std::vector<std::string> sources;
  std::string output;
};

/// Without a `command` after --help or --version, which it prints. Throws InputError.
Arguments parse_arguments(int argc, char** argv);

}  // namespace tilesmith::cli
