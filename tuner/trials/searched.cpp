#include "tuner/trials/searched.hpp"

#include <algorithm>
#include <utility>

#include "jit/compile/compiler.hpp"

namespace tilesmith::tuner {
namespace {

struct Stamp {
  std::string source_hash;
  std::string nvrtc_version;

  bool operator==(const Stamp&) const = default;
};

Stamp parse_stamp(const std::string& text, const cache::Entry& entry) {
  const std::size_t space = text.find(' ');
  if (space == std::string::npos) return {text, entry.nvrtc_version};
  return {text.substr(0, space), text.substr(space + 1)};
}

std::string to_text(const Stamp& stamp, const cache::Entry& entry) {
  if (stamp.nvrtc_version == entry.nvrtc_version) return stamp.source_hash;
  return stamp.source_hash + " " + stamp.nvrtc_version;
}

}  // namespace

bool was_searched(const cache::Entry& entry, const jit::Strategy& strategy) {
  const auto found = entry.searched.find(strategy.name);
  return found != entry.searched.end() &&
         parse_stamp(found->second, entry) == Stamp{strategy.source_hash, jit::nvrtc_version()};
}

bool was_searched(const cache::Entry& entry, const std::vector<jit::StrategyPtr>& strategies) {
  return std::ranges::all_of(
      strategies, [&](const jit::StrategyPtr& strategy) { return was_searched(entry, *strategy); });
}

void note_search(cache::Entry& entry, const jit::Strategy& strategy) {
  entry.searched[strategy.name] = to_text({strategy.source_hash, jit::nvrtc_version()}, entry);
}

void inherit_searches(cache::Entry& entry, const cache::Entry& before) {
  for (const auto& [name, text] : before.searched) {
    entry.searched[name] = to_text(parse_stamp(text, before), entry);
  }
}

}  // namespace tilesmith::tuner
