#include "cache/quantise/permutation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"

namespace tilesmith::cache {

std::vector<std::int32_t> sorted_by_group(std::span<const std::int32_t> g_idx,
                                          std::int64_t groups) {
  const std::int64_t size = std::ssize(g_idx) / groups;
  std::vector<std::int32_t> sorted(g_idx.size());
  std::vector<std::int64_t> counts(groups);
  for (std::int32_t i = 0; i < std::ssize(g_idx); ++i) {
    const std::int32_t group = g_idx[i];
    if (group < 0 || group >= groups) {
      throw jit::InputError(
          fmt::format("g_idx[{}] is {}; the scales have groups 0 to {}", i, group, groups - 1));
    }
    if (counts[group] == size) {
      throw jit::InputError(
          fmt::format("g_idx puts {} of k in group {}; each of the {} groups must have {}",
                      std::ranges::count(g_idx, group), group, groups, size));
    }
    sorted[group * size + counts[group]++] = i;
  }
  return sorted;
}

}  // namespace tilesmith::cache
