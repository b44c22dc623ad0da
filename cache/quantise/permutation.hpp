// Kernels need each group's part of k in one piece. A checkpoint's g_idx may scatter it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tilesmith::cache {

/// The places along k, sorted by their groups and otherwise in order. Throws InputError unless each
/// of the groups has as many.
std::vector<std::int32_t> sorted_by_group(std::span<const std::int32_t> g_idx, std::int64_t groups);

}  // namespace tilesmith::cache
