// The awkward problems that a winner must get right before it serves any but its own.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "jit/problem/device.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::tuner {

/// A kernel that takes fewer has not shown that it is general.
inline constexpr std::size_t kMinEdgeProblems = 4;

/// Distinct problems with the types, layout and epilogue of `tuned`, all accepted by `can_serve`.
/// Their batches, experts and rows of A vary too. They are small, unless the kernel needs some of
/// the tuned sizes.
std::vector<jit::Problem> edge_problems(const jit::Problem& tuned, const jit::Device& device,
                                        const std::function<bool(const jit::Problem&)>& can_serve);

}  // namespace tilesmith::tuner
