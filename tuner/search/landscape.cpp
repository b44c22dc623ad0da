#include "tuner/search/landscape.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kRanks = 256;
constexpr std::size_t kVectorBytes = 16;
constexpr int kFarthestNeighbour = 20;

/// Adjacent values of a very long list share a rank.
std::uint8_t rank_of(std::size_t value_index, std::size_t values) {
  return static_cast<std::uint8_t>(values <= kRanks ? value_index : value_index * kRanks / values);
}

std::vector<float> levels_of(const jit::Parameter& parameter) {
  const std::size_t count = parameter.values.size();
  const bool sizes = std::ranges::all_of(parameter.values, [](const jit::Value& value) {
    const auto* number = std::get_if<std::int64_t>(&value);
    return number != nullptr && *number > 0;
  });
  std::vector<float> levels(std::min(count, kRanks));
  for (std::size_t i = 0; i < count; ++i) {
    levels[rank_of(i, count)] =
        sizes ? std::log2(static_cast<float>(std::get<std::int64_t>(parameter.values[i])))
              : static_cast<float>(i);
  }
  return levels;
}

/// The value itself, or for a number that is no longer listed, the closest one.
std::optional<std::size_t> closest_value(const jit::Parameter& parameter, const jit::Value& value) {
  const auto* wanted = std::get_if<std::int64_t>(&value);
  std::optional<std::size_t> closest;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < parameter.values.size(); ++i) {
    if (parameter.values[i] == value) return i;
    const auto* listed = std::get_if<std::int64_t>(&parameter.values[i]);
    if (wanted == nullptr || listed == nullptr) continue;
    const double gap = std::abs(static_cast<double>(*wanted) - static_cast<double>(*listed));
    if (gap < least) {
      least = gap;
      closest = i;
    }
  }
  return closest;
}

/// Runs over a whole space between two trials, so it does not leave vectorising to the optimiser.
inline int row_distance(const std::uint8_t* from, const std::uint8_t* to, std::size_t bytes) {
  using Bytes [[gnu::vector_size(kVectorBytes)]] = std::uint8_t;
  using Halves [[gnu::vector_size(kVectorBytes)]] = std::uint64_t;
  constexpr std::uint64_t kSumIntoTopByte = 0x0101010101010101;
  int total = 0;
  for (std::size_t block = 0; block < bytes; block += kVectorBytes) {
    Bytes a;
    Bytes b;
    std::memcpy(&a, from + block, kVectorBytes);
    std::memcpy(&b, to + block, kVectorBytes);
    const Bytes gap = a > b ? a - b : b - a;
    const Bytes cost = gap == 0 ? gap : (gap < 3 ? gap : 3) + 2;
    const auto halves = std::bit_cast<Halves>(cost);
    total += static_cast<int>((halves[0] + halves[1]) * kSumIntoTopByte >> 56);
  }
  return total;
}

}  // namespace

Landscape::Landscape(jit::Space space, BinaryMap binaries)
    : space_(std::move(space)),
      binaries_(std::move(binaries)),
      by_estimate_(size()),
      row_bytes_((strategy()->parameters.size() / kVectorBytes + 1) * kVectorBytes) {
  if (binaries_.of_point.empty()) {
    binaries_ = {{""}, std::vector<std::uint32_t>(size(), 0)};
  }
  for (std::uint32_t i = 0; i < binaries_.keys.size(); ++i) binary_by_key_[binaries_.keys[i]] = i;

  std::iota(by_estimate_.begin(), by_estimate_.end(), 0);
  std::ranges::stable_sort(by_estimate_, {}, [&](Index index) { return estimate_ns(index); });

  const auto& parameters = strategy()->parameters;
  for (const auto& parameter : parameters) levels_.push_back(levels_of(parameter));
  ranks_.resize(size() * row_bytes_);
  for (Index index = 0; index < size(); ++index) {
    jit::Point rest = space_.points[index];
    for (std::size_t p = parameters.size(); p-- > 0;) {
      const std::size_t count = parameters[p].values.size();
      ranks_[index * row_bytes_ + p] = rank_of(rest % count, count);
      rest /= count;
    }
  }
}

jit::Configuration Landscape::config(Index index) const {
  return jit::config_at(*strategy(), space_.points[index]);
}

std::optional<Index> Landscape::find(const jit::Configuration& config) const {
  const auto point = jit::point_of(*strategy(), config);
  if (!point) return std::nullopt;
  const auto found = std::ranges::lower_bound(space_.points, *point);
  if (found == space_.points.end() || *found != *point) return std::nullopt;
  return static_cast<Index>(found - space_.points.begin());
}

std::int64_t Landscape::estimate_ns(Index index) const {
  return space_.estimate_ns.empty() ? 0 : space_.estimate_ns[index];
}

std::optional<std::uint32_t> Landscape::binary_named(const std::string& key) const {
  const auto found = binary_by_key_.find(key);
  if (found == binary_by_key_.end()) return std::nullopt;
  return found->second;
}

void Landscape::features(Index index, std::span<float> out) const {
  for (std::size_t p = 0; p < levels_.size(); ++p) out[p] = levels_[p][row(index)[p]];
}

int Landscape::distance(Index from, Index to) const {
  return row_distance(row(from), row(to), row_bytes_);
}

Index Landscape::nearest(const jit::Configuration& config, Index fallback) const {
  if (const auto exact = find(config)) return *exact;
  std::vector<std::uint8_t> wanted(row(fallback), row(fallback) + row_bytes_);
  const auto& parameters = strategy()->parameters;
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    const auto given = config.find(parameters[p].name);
    if (given == config.end()) continue;
    if (const auto value = closest_value(parameters[p], given->second)) {
      wanted[p] = rank_of(*value, parameters[p].values.size());
    }
  }
  Index best = fallback;
  std::pair least(std::numeric_limits<int>::max(), std::int64_t{0});
  for (Index index = 0; index < size(); ++index) {
    const int apart = row_distance(wanted.data(), row(index), row_bytes_);
    if (apart > least.first) continue;
    const std::pair cost(apart, estimate_ns(index));
    if (cost < least) {
      least = cost;
      best = index;
    }
  }
  return best;
}

std::vector<Index> Landscape::neighbours(Index centre) const {
  struct Closest {
    std::pair<int, std::int64_t> cost{kFarthestNeighbour + 1, 0};
    Index index = 0;
  };
  std::vector<Closest> closest(levels_.size() * kRanks);
  for (Index index = 0; index < size(); ++index) {
    const int apart = row_distance(row(centre), row(index), row_bytes_);
    if (apart > kFarthestNeighbour) continue;
    const std::pair cost(apart, estimate_ns(index));
    for (std::size_t p = 0; p < levels_.size(); ++p) {
      Closest& slot = closest[p * kRanks + row(index)[p]];
      if (row(index)[p] != row(centre)[p] && cost < slot.cost) slot = {cost, index};
    }
  }
  std::vector<Index> found;
  for (const Closest& slot : closest) {
    if (slot.cost.first <= kFarthestNeighbour) found.push_back(slot.index);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace tilesmith::tuner
