#include "tuner/search/model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilesmith::tuner {
namespace {

constexpr std::uint32_t kTrees = 16;
constexpr int kSplitsTried = 8;
constexpr int kMostDraws = 48;

float unit_interval(std::mt19937_64& random) {
  return static_cast<float>(random() >> 40) * 0x1p-24F;
}

}  // namespace

Model::Model(const Landscape& landscape)
    : landscape_(&landscape),
      width_(landscape.strategy()->parameters.size() + 1),
      scratch_(width_) {}

void Model::load_features(Index index, std::span<float> out) const {
  landscape_->features(index, out);
  out.back() = std::log(std::max(1.0F, static_cast<float>(landscape_->estimate_ns(index))));
}

void Model::fit(std::span<const Sample> samples, std::mt19937_64& random) {
  std::vector<float> features(samples.size() * width_);
  std::vector<Row> rows;
  double mean_estimate = 0;
  for (const Sample& sample : samples) {
    const std::span row(&features[rows.size() * width_], width_);
    load_features(sample.index, row);
    rows.push_back({row.data(), sample.log_time});
    mean_estimate += row.back() / static_cast<double>(samples.size());
  }

  // The slope of time on estimate, drawn towards 1 until the trials show otherwise.
  constexpr double kPrior = 0.2;
  double covariance = kPrior;
  double variance = kPrior;
  for (const Row& row : rows) {
    const double offset = row.features[width_ - 1] - mean_estimate;
    covariance += offset * row.target;
    variance += offset * offset;
  }
  estimate_weight_ = static_cast<float>(std::clamp(covariance / variance, 0.0, 1.0));
  for (Row& row : rows) row.target -= estimate_weight_ * row.features[width_ - 1];

  nodes_.assign(kTrees, {});
  for (std::uint32_t root = 0; root < kTrees; ++root) grow(root, rows, random);
}

void Model::grow(std::uint32_t node, std::span<Row> rows, std::mt19937_64& random) {
  double total = 0;
  for (const Row& row : rows) total += row.target;
  const auto count = static_cast<double>(rows.size());
  const double mean = total / count;

  Node best;
  double best_gain = 0;
  for (int draw = 0, tried = 0; rows.size() > 1 && draw < kMostDraws && tried < kSplitsTried;
       ++draw) {
    Node split{.first = static_cast<std::uint16_t>(random() % width_),
               .second = static_cast<std::uint16_t>(random() % width_)};
    if (draw % 2 == 1) split.sign = random() % 2 == 0 ? 1 : -1;
    float low = std::numeric_limits<float>::max();
    float high = -low;
    for (const Row& row : rows) {
      low = std::min(low, split.project(row.features));
      high = std::max(high, split.project(row.features));
    }
    split.value = low + (high - low) * unit_interval(random);
    double left_count = 0;
    double left_excess = 0;
    for (const Row& row : rows) {
      const double left = split.project(row.features) <= split.value ? 1 : 0;
      left_count += left;
      left_excess += left * (row.target - mean);
    }
    if (left_count == 0 || left_count == count) continue;
    ++tried;
    const double gain = left_excess * left_excess / (left_count * (count - left_count));
    if (gain > best_gain) {
      best_gain = gain;
      best = split;
    }
  }
  if (best_gain == 0) {
    nodes_[node].value = static_cast<float>(mean);
    return;
  }

  const auto right = std::partition(rows.begin(), rows.end(), [&](const Row& row) {
    return best.project(row.features) <= best.value;
  });
  best.left = static_cast<std::uint32_t>(nodes_.size());
  nodes_[node] = best;
  nodes_.resize(nodes_.size() + 2);
  grow(best.left, {rows.begin(), right}, random);
  grow(best.left + 1, {right, rows.end()}, random);
}

Prediction Model::predict(Index index) const {
  load_features(index, scratch_);
  double sum = 0;
  double squares = 0;
  for (std::uint32_t root = 0; root < kTrees; ++root) {
    const Node* node = &nodes_[root];
    while (node->left != 0) {
      node = &nodes_[node->left + (node->project(scratch_.data()) <= node->value ? 0 : 1)];
    }
    sum += node->value;
    squares += static_cast<double>(node->value) * node->value;
  }
  const double mean = sum / kTrees;
  return {static_cast<float>(mean) + estimate_weight_ * scratch_.back(),
          static_cast<float>(std::sqrt(std::max(0.0, squares / kTrees - mean * mean)))};
}

}  // namespace tilesmith::tuner
