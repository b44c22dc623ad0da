// The two terms of the distance between problems of one operation, for ranking many sizes of a
// kind.
#pragma once

#include "jit/problem/problem.hpp"

namespace tilesmith::cache {

/// From the counts: m, n, k and the like. Experts count as a batch of their average share does.
double size_distance(const jit::Problem& from, const jit::Problem& to);

/// From all else: types, layouts, alignments and epilogues.
double kind_distance(const jit::Problem& from, const jit::Problem& to);

}  // namespace tilesmith::cache
