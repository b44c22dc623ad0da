// Workloads as YAML, where a row with lists and ranges stands for all their combinations.
#pragma once

#include <string>
#include <vector>

#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {

/// Throws InputError with `file_name` and the line.
std::vector<WorkloadRow> parse_yaml_workload(const std::string& text, const std::string& file_name);

}  // namespace tilesmith::tuner
