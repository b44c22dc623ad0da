// Predicts the time of untried points from the strategy's estimate and the trials so far.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "tuner/search/landscape.hpp"

namespace tilesmith::tuner {

struct Sample {
  Index index = 0;
  float log_time = 0;
};

struct Prediction {
  float log_time = 0;
  float spread = 0;  ///< How much the trees disagree.
};

/// Extremely randomised trees, fitted to what the estimate leaves unexplained. A split tests one
/// parameter, or the product or ratio of two: tile areas and work per thread matter most.
class Model {
 public:
  explicit Model(const Landscape& landscape);

  /// Takes a few milliseconds for hundreds of samples, of which there must be at least one.
  void fit(std::span<const Sample> samples, std::mt19937_64& random);
  [[nodiscard]] Prediction predict(Index index) const;

 private:
  struct Node {
    std::uint16_t first = 0;
    std::uint16_t second = 0;
    float sign = 0;
    float value = 0;         ///< The threshold, or a leaf's mean.
    std::uint32_t left = 0;  ///< 0 in a leaf. The right child follows the left.

    [[nodiscard]] float project(const float* x) const { return x[first] + sign * x[second]; }
  };
  struct Row {
    const float* features;
    float target;
  };

  void load_features(Index index, std::span<float> out) const;
  void grow(std::uint32_t node, std::span<Row> rows, std::mt19937_64& random);

  const Landscape* landscape_;
  std::size_t width_;  ///< The parameters, then the logarithm of the estimate.
  float estimate_weight_ = 1;
  std::vector<Node> nodes_;  ///< The roots come first.
  mutable std::vector<float> scratch_;
};

}  // namespace tilesmith::tuner
