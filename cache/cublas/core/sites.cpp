#include "cache/cublas/core/sites.hpp"

#include <bit>
#include <cstddef>

#include "cache/cublas/core/call.hpp"
#include "cache/runtime/arguments.hpp"
#include "jit/base/error.hpp"

namespace tilesmith::cublas {

SiteKey::SiteKey(const tilesmith_problem& problem, cache::ContextId context)
    : words_(std::bit_cast<decltype(words_)>(problem)), context_(context) {
  // 0 and 1 matter to the choice of kernel; all other values are alike.
  constexpr auto kOther = std::bit_cast<std::uint64_t>(2.0);
  if (problem.alpha != 1) words_[offsetof(tilesmith_problem, alpha) / 8] = kOther;
  if (problem.beta != 0 && problem.beta != 1)
    words_[offsetof(tilesmith_problem, beta) / 8] = kOther;
}

tilesmith_problem SiteKey::problem() const { return std::bit_cast<tilesmith_problem>(words_); }

std::uint64_t SiteKey::hash() const {
  std::uint64_t hash = context_;
  // Unrolled, no word waits for the one before it.
#pragma GCC unroll 32
  for (std::size_t i = 0; i < words_.size(); ++i)
    hash += std::rotl(words_[i], 11 * static_cast<int>(i));
  return (hash ^ hash >> 32) * 0x9E3779B97F4A7C15;
}

Site* Sites::find(const SiteKey& key) const {
  Site* site = buckets_[key.hash() >> (64 - kBucketBits)].load(std::memory_order_acquire);
  while (site != nullptr && site->key != key) site = site->next;
  return site;
}

Site* Sites::add(const SiteKey& key) {
  const std::lock_guard lock(adding_);
  if (Site* known = find(key)) return known;
  if (sites_.size() == Tally::kMostRows) return nullptr;
  Site& site = sites_.emplace_back(key);
  try {
    cache::row_major_problem(key.problem());
    site.row = tally_.add_row(key.problem());
    if (wants_invariance() && key.problem().invariant == 0) site.outcome = Outcome::not_invariant;
  } catch (const jit::InputError&) {
    site.outcome = Outcome::invalid;
  }
  std::atomic<Site*>& bucket = buckets_[key.hash() >> (64 - kBucketBits)];
  site.next = bucket;
  bucket = &site;
  return &site;
}

}  // namespace tilesmith::cublas
