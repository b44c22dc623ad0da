// Workloads as CSV, also as spreadsheets save it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {

/// Takes text as jit::read_text_file gives it. Throws InputError with `file_name` and the line.
std::vector<WorkloadRow> parse_csv_workload(std::string_view text, const std::string& file_name);

}  // namespace tilesmith::tuner
