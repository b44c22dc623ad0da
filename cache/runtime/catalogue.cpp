#include "cache/runtime/catalogue.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "cache/choice/choice.hpp"
#include "cache/choice/distance_parts.hpp"
#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

/// Problems that differ in these never share a binary.
auto epilogue_of(const jit::Problem& p) {
  return std::tuple(p.reads_c(), p.bias, p.activation, p.scale_a, p.scale_b, p.function, p.b_dtype,
                    p.zero_b, p.experts > 0, p.grouped_k, p.a_rows > 0, p.scale_d, p.gate,
                    p.interleaved, p.invariant);
}

void set_sizes(jit::Problem& p, const KeySizes& sizes) {
  const auto [m, n, k, batch, a_rows] = sizes;
  std::tie(p.m, p.n, p.k, p.batch, p.a_rows) = std::tie(m, n, k, batch, a_rows);
}

}  // namespace

const Catalogue::Families& Catalogue::families() {
  if (families_) return *families_;
  Families found;
  std::string family;
  snapshot_.for_each_key([&](const std::string& key) {
    const KeySizes sizes = split_key(key, family);
    found[family].push_back(sizes);
  });
  return families_.emplace(std::move(found));
}

std::optional<Entry> Catalogue::exact(const jit::Problem& problem, const jit::Device& device) {
  std::optional<Entry> entry = snapshot_.find(entry_key(problem, device));
  if (entry) entry->kernel.strategy = snapshot_.strategy_of(*entry);
  return entry;
}

std::optional<Entry> Catalogue::readable(const std::string& key, bool with_strategy) {
  try {
    std::optional<Entry> entry = snapshot_.find(key);
    if (entry && with_strategy) entry->kernel.strategy = snapshot_.strategy_of(*entry);
    return entry;
  } catch (const jit::Error& error) {
    damage_ = error.what();
    return std::nullopt;
  }
}

// Another operation's key has none of GEMM's labels, so it is a family by itself.
Operations Catalogue::operations() {
  damage_.clear();
  Operations found;
  std::string prefix;
  for (const auto& [key, members] : families()) {
    if (key.starts_with("gemm ") || (!prefix.empty() && key.starts_with(prefix))) continue;
    const std::optional<Entry> entry = readable(key, /*with_strategy=*/false);
    if (!entry) continue;
    found.push_back(entry->problem.operation);
    prefix = found.back()->full_name;
  }
  return found;
}

std::vector<Entry> Catalogue::around(const jit::Problem& problem, const jit::Device& device,
                                     const KeySizes& asked, const std::string& family) {
  const auto members = families().find(family);
  if (members == families().end()) return {};
  std::vector<KeySizes> own;
  std::ranges::copy_if(members->second, std::back_inserter(own), [&](const KeySizes& sizes) {
    // a_rows follows m, so only n, k and the batch must agree.
    return std::equal(sizes.begin() + 1, sizes.end() - 1, asked.begin() + 1);
  });
  std::ranges::sort(own, {}, [&](const KeySizes& sizes) { return doublings(sizes[0], asked[0]); });
  own.resize(std::min(own.size(), kMostRivals));

  std::vector<Entry> entries;
  for (const KeySizes& sizes : own) {
    if (auto entry = readable(join_key(sizes, family), /*with_strategy=*/true))
      entries.push_back(std::move(*entry));
  }
  const auto serves_from = [&](std::int64_t least_m, std::int64_t most_m) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      return entry.problem.m >= least_m && entry.problem.m <= most_m &&
             may_serve(entry, problem, device);
    });
  };
  const std::int64_t m = problem.m;
  if (!serves_from(m - m / 2, m - 1) || !serves_from(m + 1, 2 * m)) entries.clear();
  return entries;
}

std::vector<Entry> Catalogue::near(const jit::Problem& problem, const jit::Device& device) {
  damage_.clear();
  std::string own_family;
  const KeySizes asked = split_key(entry_key(problem, device), own_family);
  if (auto own = around(problem, device, asked, own_family); !own.empty()) return own;
  const std::string_view kind = kind_of(own_family);

  struct Member {
    double distance;
    const KeySizes* sizes;
    const std::string* family;
  };
  std::vector<Member> ranked;
  for (const auto& [family, members] : families()) {
    if (!family.starts_with(kind)) continue;
    std::optional<Entry> first;
    for (auto sizes = members.begin(); !first && sizes != members.end(); ++sizes) {
      first = readable(join_key(*sizes, family), /*with_strategy=*/false);
    }
    if (!first || epilogue_of(first->problem) != epilogue_of(problem)) continue;
    const double shared = kind_distance(first->problem, problem) + distance(first->device, device);
    for (const KeySizes& sizes : members) {
      set_sizes(first->problem, sizes);
      ranked.push_back({shared + size_distance(first->problem, problem), &sizes, &family});
    }
  }

  // A heap, since few are needed and their number is not known.
  std::ranges::make_heap(ranked, std::greater{}, &Member::distance);
  std::vector<Entry> entries;
  for (; !ranked.empty() && entries.size() < kMostRivals; ranked.pop_back()) {
    std::ranges::pop_heap(ranked, std::greater{}, &Member::distance);
    std::optional<Entry> entry =
        readable(join_key(*ranked.back().sizes, *ranked.back().family), /*with_strategy=*/true);
    if (entry && may_serve(*entry, problem, device)) entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace tilesmith::cache
