// Results on standard output, for people and as JSON.
#pragma once

#include <string>
#include <vector>

#include "cache/choice.hpp"
#include "tuner/bench/bench.hpp"
#include "tuner/check.hpp"
#include "tuner/doctor.hpp"
#include "tuner/tune_result.hpp"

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

void print_json(const tuner::TuneReport& report);
void print_json(const Answer& answer);
void print_json(const std::vector<tuner::BenchResult>& results);
void print_json(const tuner::CheckReport& report);
void print_json(const std::vector<tuner::WorkloadRow>& rows);
void print_json(const std::vector<cache::Entry>& entries);
void print_json(const std::vector<tuner::Finding>& findings);

}  // namespace tilesmith::cli
