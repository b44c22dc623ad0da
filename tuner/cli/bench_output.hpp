// What `bench` prints.
#pragma once

#include <vector>

#include "tuner/bench/bench.hpp"

namespace tilesmith::cli {

void print_text(const std::vector<tuner::BenchResult>& results);
void print_json(const std::vector<tuner::BenchResult>& results);

}  // namespace tilesmith::cli
