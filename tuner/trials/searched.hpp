// Whether a strategy has been searched for an entry with its present source and this NVRTC.
//
// `Entry::searched` has the source hash. The NVRTC is the one that built the entry's binary, unless
// its version follows the hash: a binary from an earlier NVRTC can outlast a later search.
#pragma once

#include <vector>

#include "cache/store/store.hpp"

namespace tilesmith::tuner {

bool was_searched(const cache::Entry& entry, const jit::Strategy& strategy);
/// All of them.
bool was_searched(const cache::Entry& entry, const std::vector<jit::StrategyPtr>& strategies);

/// These need the entry's `nvrtc_version`.
void note_search(cache::Entry& entry, const jit::Strategy& strategy);
void inherit_searches(cache::Entry& entry, const cache::Entry& before);

}  // namespace tilesmith::tuner
