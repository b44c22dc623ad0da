// Results on standard output, for people and as JSON.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tuner/bench/bench.hpp"
#include "tuner/cli/arguments.hpp"
#include "tuner/exchange/t1_space.hpp"
#include "tuner/run/tune_result.hpp"
#include "tuner/trials/imports.hpp"
#include "tuner/workbench/check.hpp"
#include "tuner/workbench/coverage.hpp"
#include "tuner/workbench/doctor.hpp"
#include "tuner/workbench/upkeep.hpp"

namespace tilesmith::cli {

/// What `new` wrote, the YAML file first.
struct NewStrategy {
  std::vector<std::filesystem::path> files;
};

/// What `query` finds for one problem.
struct Answer {
  jit::Problem problem;
  jit::Device device;
  cache::Choice choice;
};

void print_text(const NewStrategy& strategy);
void print_text(const std::vector<tuner::WorkloadRow>& rows);
void print_text(const std::vector<tuner::Finding>& findings);
void print_json(const NewStrategy& strategy);
void print_json(const std::vector<tuner::WorkloadRow>& rows);
void print_json(const std::vector<tuner::Finding>& findings);

// tune_output.cpp
void print_text(const tuner::TuneReport& report);
void print_json(const tuner::TuneReport& report);

// bench_output.cpp
void print_text(const std::vector<tuner::BenchResult>& results);
void print_json(const std::vector<tuner::BenchResult>& results);

// query_output.cpp
void print_text(const Answer& answer);
void print_text(const tuner::Coverage& coverage);
void print_json(const Answer& answer);
void print_json(const tuner::Coverage& coverage);

// check_output.cpp
void print_text(const tuner::CheckReport& report);
void print_json(const tuner::CheckReport& report);
void print_text(const tuner::T1Report& report);
void print_json(const tuner::T1Report& report);

// cache_output.cpp
void print_text(const std::vector<cache::Entry>& entries);
void print_json(const std::vector<cache::Entry>& entries);
void print_text(const tuner::ImportReport& report);
void print_json(const tuner::ImportReport& report);
void print_text(const tuner::PruneReport& report);
void print_json(const tuner::PruneReport& report);

template <typename Result>
void print(const Arguments& arguments, const Result& result) {
  arguments.json ? print_json(result) : print_text(result);
}

}  // namespace tilesmith::cli
