#include "cache/cublas/core/policy.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cache/store/key_parts.hpp"

namespace tilesmith::cublas {
namespace {

/// Its m, and a key that the problems of its weight share.
std::pair<std::int64_t, std::string> split(const std::string& key) {
  std::string family;
  cache::KeySizes sizes = cache::split_key(key, family);
  const std::int64_t m = std::exchange(sizes[0], 0);
  return {m, cache::join_key(sizes, std::move(family))};
}

}  // namespace

void TunedLengths::add(const std::string& key) {
  const auto [m, weight] = split(key);
  by_weight_[weight].insert(m);
}

Gap TunedLengths::gap_around(const std::string& key) const {
  const auto [m, weight] = split(key);
  const auto found = by_weight_.find(weight);
  if (found == by_weight_.end()) return Gap::none;
  const std::set<std::int64_t>& lengths = found->second;
  const auto next = lengths.lower_bound(m);
  if (next == lengths.begin() || next == lengths.end() || *next == m) return Gap::none;
  const std::int64_t below = *std::prev(next);
  const std::int64_t above = *next;
  if (m - below > below || above - m > m) return Gap::none;
  const std::int64_t step =
      above <= cache::kLastSparseLength ? below : below / cache::kLengthsPerDoubling;
  return above - below <= step ? Gap::narrow : Gap::wide;
}

bool is_same_weights_entry(const cache::Choice& choice, const jit::Problem& problem,
                           const jit::Device& device) {
  return choice.tuned_for && !choice.shipped &&
         split(cache::entry_key(*choice.tuned_for, device)).second ==
             split(cache::entry_key(problem, device)).second;
}

bool pays_untuned(const jit::Problem& problem, const jit::Device& device) {
  constexpr int kMeasuredArch = 90;
  constexpr double kLeastProducts = 0x1p29;
  const double products =
      static_cast<double>(problem.m * problem.n) * static_cast<double>(problem.k * problem.batch);
  if (device.arch != kMeasuredArch || products < kLeastProducts) return false;
  if (problem.dtype == jit::DType::f32_emulated) {
    // Splitting an element pays once it is in this many products.
    constexpr std::int64_t kLeastUses = 256, kLeastK = 256;
    return problem.k >= kLeastK && problem.m * problem.n >= kLeastUses * (problem.m + problem.n);
  }
  // With 16-bit rows that are no multiple of 16 bytes, cuBLAS leaves Hopper's instructions. Small
  // and thin products are bound by the launch or the memory, where that costs it little.
  constexpr std::int64_t kLeastSize = 32;
  const auto is_unaligned = [&](jit::Operand x) { return jit::alignment(problem, x) < 16; };
  return jit::size_bytes(problem.dtype) == 2 && problem.batch == 1 &&
         std::ranges::any_of(jit::kOperands, is_unaligned) &&
         std::min({problem.m, problem.n, problem.k}) >= kLeastSize;
}

Outcome verdict_on(const cache::Choice& choice, const jit::Problem& problem,
                   const jit::Device& device, Gap gap) {
  if (problem.invariant) return Outcome::served;
  if (choice.match != cache::Match::exact) {
    if (pays_untuned(problem, device)) return Outcome::served;
    if (gap == Gap::none || !is_same_weights_entry(choice, problem, device))
      return Outcome::untuned;
  }
  // Two races of the same kernels differ by this much.
  constexpr double kTie = 1.02;
  const bool beaten = choice.vendor_us > 0 && choice.time_us > kTie * choice.vendor_us;
  return beaten ? Outcome::vendor_faster : Outcome::served;
}

}  // namespace tilesmith::cublas
