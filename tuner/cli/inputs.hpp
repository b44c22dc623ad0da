// What the commands' shared arguments stand for. These throw InputError.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "jit/strategy/strategy.hpp"
#include "tuner/cli/arguments.hpp"
#include "tuner/run/tune.hpp"

namespace tilesmith::cli {

std::filesystem::path cache_directory(const Arguments& arguments);

/// Names the strategy file where `space` is its kernel's source, or lacks the extension.
void check_space_name(const std::string& space);

/// Throws if `file`, which `flag` names for output, is one of a cache's own.
void check_not_a_cache_file(const Arguments& arguments, const std::string& flag,
                            const std::string& file);

/// Before the work, so that a mistyped name costs neither that nor another file. Changes no file.
void check_outputs(const Arguments& arguments);

/// For --operation, else for the operation of `spaces`, which are those of --space. Nothing if the
/// problem is a GEMM, or is to come from a workload.
std::optional<jit::Problem> operation_problem(const Arguments& arguments,
                                              const std::vector<jit::StrategyPtr>& spaces);

/// The problem of the flags, else the workload's rows in the chosen groups; over --tokens.
std::vector<tuner::WorkloadRow> unsharded_rows(const Arguments& arguments);
/// Of those, this shard's.
std::vector<tuner::WorkloadRow> rows(const Arguments& arguments);

/// Those of --shard. Says so if there are none.
std::vector<tuner::WorkloadRow> own_shard(const Arguments& arguments,
                                          const std::vector<tuner::WorkloadRow>& rows);

/// Those of --space, else the built-in ones for the operations of `rows`, or all if there are no
/// rows. Of these, the ones that list every pinned value.
std::vector<jit::StrategyPtr> strategies(const Arguments& arguments,
                                         const std::vector<tuner::WorkloadRow>& rows = {});

/// So that a mistake in a strategy file is reported even where there is no GPU.
void check_spaces(const std::vector<jit::StrategyPtr>& strategies,
                  const std::vector<std::string>& pins,
                  const std::vector<tuner::WorkloadRow>& rows);

tuner::SearchOptions search_options(const Arguments& arguments);

/// For commands that need no GPU. The architecture is --arch, else the GPU's, else the cache's only
/// one, else sm_90. The traits are the GPU's, else those in the cache, else a typical card's.
jit::Device assumed_device(const Arguments& arguments);

int compile_workers(const Arguments& arguments, int gpus = 1);

/// "500ms", "90s", "5m", "1h", or a number of seconds.
double parse_seconds(const std::string& flag, const std::string& text);

}  // namespace tilesmith::cli
