// A workload whose m doubles from row to row asks for every m between. Its winners all have tiles
// that suit powers of two, and leave the last wave half empty elsewhere; more rungs bring others.
#pragma once

#include <cstdint>
#include <vector>

#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {

/// m, n or k.
using Dimension = std::int64_t jit::Problem::*;

/// A GEMM that is neither empty nor a batch, whose strides would not follow its size.
bool may_be_a_rung(const jit::Problem& problem);

/// Packed rows stay packed. Padded ones keep their length, as long as that is enough. The experts'
/// matrices are packed if their size changes, and `a_rows` keeps its ratio to m, which is not 0.
jit::Problem resized(jit::Problem problem, Dimension dimension, std::int64_t size);

/// The rungs that the gap from `size` to twice that needs: three, or none if it is narrow.
std::vector<std::int64_t> sizes_below_double(std::int64_t size);

/// For each run of four or more rows that differ only in an m that doubles: three problems in each
/// gap from m = 128 on, in the group `between`. Nothing if the workload counts its calls.
std::vector<WorkloadRow> rungs_between(const std::vector<WorkloadRow>& rows);

}  // namespace tilesmith::tuner
