#include "tuner/search/climber.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilesmith::tuner {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::size_t kStarts = 6;
constexpr std::size_t kStartsDrawn = 200;
constexpr std::size_t kCentres = 3;
constexpr std::size_t kCentresExamined = 10;
constexpr std::size_t kPoolPart = 600;
constexpr std::size_t kPointsOfNewBinary = 32;
constexpr std::size_t kMostSamples = 600;

// In logarithms of time, so 0.01 is 1%.
constexpr float kOptimism = 1;         ///< For each unit of the model's spread.
constexpr float kStepCost = 0.004F;    ///< For each unit of distance from a centre.
constexpr float kNoveltyGain = 0.02F;  ///< For each unit of distance from the other starts.
constexpr float kHopeless = 1.2F;      ///< Behind the best; how much more teaches nothing.

}  // namespace

Climber::Climber(const Landscape& landscape, std::uint64_t seed)
    : landscape_(&landscape),
      random_(seed),
      model_(landscape),
      taken_(landscape.size()),
      binaries_(landscape.binary_keys().size()) {}

double Climber::best_us() const {
  return timed_.empty() ? std::numeric_limits<double>::infinity() : std::exp(timed_[0].log_time);
}

bool Climber::is_open(Index index, Need need) const {
  if (taken_[index]) return false;
  const Binary& binary = binaries_[landscape_->binary_of(index)];
  // One trial of a binary that does not compile puts the cause in this problem's report.
  if (binary.state == BinaryState::failed) return need != Need::compiler && binary.proposed == 0;
  return need == Need::any ||
         binary.state == (need == Need::gpu ? BinaryState::ready : BinaryState::missing);
}

void Climber::take(Index index) {
  if (!taken_[index]) ++binaries_[landscape_->binary_of(index)].proposed;
  taken_[index] = true;
}

std::optional<Index> Climber::ask(Need need, double limit_us) {
  const auto index =
      propose(need, need == Need::gpu ? static_cast<float>(std::log(limit_us)) : kInfinity);
  if (index) {
    take(*index);
    ++turns_.at(static_cast<std::size_t>(need));
  }
  return index;
}

std::optional<Index> Climber::propose(Need need, float log_limit) {
  if (const auto index = next_hint(need)) return index;
  if (timed_.empty()) return next_start(need);
  refit_if_due();

  const int turn = turns(need);
  std::optional<Index> index;
  if (need == Need::gpu) {
    if (turn % 3 == 2) index = best_of_pool(need, log_limit, /*untried_binary=*/true);
  } else if (starts_.size() < kStarts || turn % 10 == 9) {
    index = next_start(need);
  }
  if (!index && turn % 2 == 0) index = best_move(need, log_limit);
  if (!index) index = best_of_pool(need, log_limit, /*untried_binary=*/false);
  if (!index) index = best_move(need, log_limit);
  if (!index && need != Need::gpu) index = next_start(need);
  return index;
}

std::optional<Index> Climber::next_hint(Need need) {
  for (const Hint& hint : hints_) {
    if (is_open(hint.index, need) && is_open(hint.index, hint.need)) {
      // Hints stand in for some of the starts, but the estimate always gets its say.
      if (starts_.size() < kStarts / 2) starts_.push_back(hint.index);
      return hint.index;
    }
  }
  return std::nullopt;
}

std::optional<Index> Climber::next_start(Need need) {
  const std::vector<Index>& order = landscape_->by_estimate();
  const auto first = std::ranges::find_if(order, [&](Index index) { return is_open(index, need); });
  if (first == order.end()) return std::nullopt;

  const auto cost = [&](Index index) {
    int apart = 25;
    for (const Index start : starts_) apart = std::min(apart, landscape_->distance(index, start));
    const auto estimate_ns = static_cast<float>(landscape_->estimate_ns(index));
    return std::log(std::max(1.0F, estimate_ns)) - kNoveltyGain * static_cast<float>(apart) +
           (binaries_[landscape_->binary_of(index)].proposed > 0 ? 1.0F : 0.0F);
  };
  Index best = *first;
  const bool estimated = landscape_->estimate_ns(best) > 0;
  float least = estimated ? cost(best) : kInfinity;
  const auto left = static_cast<std::size_t>(order.end() - first);
  // Without an estimate the farthest of many draws would always be a corner of the space.
  for (std::size_t draw = 0; draw < (estimated ? kStartsDrawn : 2); ++draw) {
    const std::size_t among = estimated ? (left >> (draw % 8)) + 1 : left;
    const Index index = first[static_cast<std::ptrdiff_t>(random_() % std::min(among, left))];
    if (is_open(index, need) && cost(index) < least) {
      least = cost(index);
      best = index;
    }
  }
  starts_.push_back(best);
  return best;
}

std::optional<Index> Climber::best_move(Need need, float log_limit) {
  std::optional<Index> best;
  float least = kInfinity;
  std::size_t centres = 0;
  for (std::size_t i = 0; i < std::min(timed_.size(), kCentresExamined) && centres < kCentres;
       ++i) {
    const Index centre = timed_[i].index;
    const auto [known, is_new] = neighbours_.try_emplace(centre);
    if (is_new) known->second = landscape_->neighbours(centre);
    bool has_moves = false;
    for (const Index index : known->second) {
      if (!is_open(index, need) || promise(index) > log_limit) continue;
      has_moves = true;
      const float cost = promise(index) + (timed_[i].log_time - timed_[0].log_time) +
                         kStepCost * static_cast<float>(landscape_->distance(centre, index));
      if (cost < least) {
        least = cost;
        best = index;
      }
    }
    if (has_moves) ++centres;
  }
  return best;
}

std::optional<Index> Climber::best_of_pool(Need need, float log_limit, bool untried_binary) {
  std::optional<Index> best;
  for (const Index index : pool_) {
    if (untried_binary && binaries_[landscape_->binary_of(index)].proposed > 0) continue;
    if (is_open(index, need) && promise(index) < log_limit) {
      log_limit = promise(index);
      best = index;
    }
  }
  return best;
}

float Climber::promise(Index index) {
  if (std::isnan(promise_[index])) {
    const Prediction prediction = model_.predict(index);
    promise_[index] = prediction.log_time - kOptimism * prediction.spread;
  }
  return promise_[index];
}

void Climber::refit_if_due() {
  if (trials() <= fitted_trials_ + fitted_trials_ / 20) return;
  fitted_trials_ = trials();

  // The best are kept whole and the rest thinned, so that a long search does not slow down.
  const float ceiling = std::min(timed_.back().log_time, timed_[0].log_time + kHopeless);
  std::vector<Sample> samples;
  for (std::size_t i = 0; i < timed_.size();
       i += i < kMostSamples / 2 ? 1 : 1 + timed_.size() / (kMostSamples / 2)) {
    samples.push_back({timed_[i].index, std::min(timed_[i].log_time, ceiling)});
  }
  for (std::size_t i = 0; i < failed_.size(); i += 1 + failed_.size() / kMostSamples) {
    samples.push_back({failed_[i], std::max(ceiling, timed_[0].log_time + kHopeless / 2)});
  }
  model_.fit(samples, random_);

  draw_pool();
  promise_.assign(landscape_->size(), std::numeric_limits<float>::quiet_NaN());
}

void Climber::draw_pool() {
  // The previous model's favourites stay, so the pool improves from fit to fit.
  std::erase_if(pool_, [&](Index index) { return taken_[index] || std::isnan(promise_[index]); });
  std::ranges::sort(pool_, {}, [&](Index index) { return std::pair(promise_[index], index); });
  pool_.erase(std::unique(pool_.begin(), pool_.end()), pool_.end());
  pool_.resize(std::min(pool_.size(), kPoolPart / 2));

  std::array<std::vector<Index>, 2> by_readiness;
  for (const Index index : landscape_->by_estimate()) {
    if (!taken_[index]) by_readiness.at(is_open(index, Need::gpu) ? 1 : 0).push_back(index);
  }
  for (const std::vector<Index>& points : by_readiness) {
    if (points.size() <= 2 * kPoolPart) {
      pool_.insert(pool_.end(), points.begin(), points.end());
      continue;
    }
    const bool estimated = landscape_->estimate_ns(points[0]) > 0;
    for (std::size_t draw = 0; draw < 2 * kPoolPart; ++draw) {
      const std::size_t among = std::max(points.size() >> (estimated ? draw % 6 : 0), kPoolPart);
      pool_.push_back(points[random_() % among]);
    }
  }
}

void Climber::tell(Index index, std::optional<double> time_us) {
  take(index);
  if (!time_us) {
    failed_.push_back(index);
    return;
  }
  const Sample sample{index, static_cast<float>(std::log(*time_us))};
  timed_.insert(std::ranges::upper_bound(timed_, sample.log_time, {}, &Sample::log_time), sample);
}

void Climber::hint(Index index, Need need) {
  std::erase_if(hints_, [&](const Hint& hint) { return taken_[hint.index]; });
  hints_.push_back({index, need});
}

void Climber::note_binary(const std::string& key, BinaryState state) {
  const auto binary = landscape_->binary_named(key);
  if (!binary) return;
  binaries_[*binary].state = state;
  if (state != BinaryState::ready || fitted_trials_ == 0) return;
  std::size_t added = 0;
  for (const Index index : landscape_->by_estimate()) {
    if (landscape_->binary_of(index) != *binary) continue;
    pool_.push_back(index);
    if (++added == kPointsOfNewBinary) break;
  }
}

}  // namespace tilesmith::tuner
