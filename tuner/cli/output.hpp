// Results on standard output, for people and as JSON.
#pragma once

#include <string>
#include <vector>

#include "cache/choice.hpp"
#include "tuner/bench/bench.hpp"
#include "tuner/cli/arguments.hpp"
#include "tuner/doctor.hpp"
#include "tuner/formats/t1_space.hpp"
#include "tuner/imports.hpp"
#include "tuner/tune_result.hpp"
#include "tuner/upkeep.hpp"
#include "tuner/workbench/check.hpp"

namespace tilesmith::cli {

/// What `query` found.
struct Answer {
  jit::Problem problem;
  jit::Device device;
  cache::Choice choice;
};

void print_text(const tuner::TuneReport& report);
void print_text(const Answer& answer);
void print_text(const std::vector<tuner::BenchResult>& results);
void print_text(const tuner::CheckReport& report);
void print_text(const std::vector<tuner::WorkloadRow>& rows);
void print_text(const std::vector<cache::Entry>& entries);
void print_text(const std::vector<tuner::Finding>& findings);
void print_text(const tuner::T1Report& report);
void print_text(const tuner::ImportReport& report);
void print_text(const tuner::PruneReport& report);

void print_json(const tuner::TuneReport& report);
void print_json(const Answer& answer);
void print_json(const std::vector<tuner::BenchResult>& results);
void print_json(const tuner::CheckReport& report);
void print_json(const std::vector<tuner::WorkloadRow>& rows);
void print_json(const std::vector<cache::Entry>& entries);
void print_json(const std::vector<tuner::Finding>& findings);
void print_json(const tuner::T1Report& report);
void print_json(const tuner::ImportReport& report);
void print_json(const tuner::PruneReport& report);

template <typename Result>
void print(const Arguments& arguments, const Result& result) {
  arguments.json ? print_json(result) : print_text(result);
}

}  // namespace tilesmith::cli
