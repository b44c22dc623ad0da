// Local search within one strategy. After the hints and a few diverse starts, it takes turns
// between a neighbour of the best few, the model's favourite, and a fresh start.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "tuner/search/landscape.hpp"
#include "tuner/search/model.hpp"
#include "tuner/search/search.hpp"

namespace tilesmith::tuner {

class Climber {
 public:
  Climber(const Landscape& landscape, std::uint64_t seed);

  /// For `Need::gpu`, nothing that is predicted to take more than `limit_us`.
  std::optional<Index> ask(Need need, double limit_us);
  void tell(Index index, std::optional<double> time_us);
  void hint(Index index, Need need);
  void note_binary(const std::string& key, BinaryState state);

  /// Infinite until a trial succeeds.
  [[nodiscard]] double best_us() const;
  [[nodiscard]] int trials() const { return static_cast<int>(timed_.size() + failed_.size()); }
  /// How many points it has proposed for this need.
  [[nodiscard]] int turns(Need need) const { return turns_.at(static_cast<std::size_t>(need)); }

 private:
  struct Binary {
    BinaryState state = BinaryState::missing;
    int proposed = 0;
  };
  struct Hint {
    Index index;
    Need need;
  };

  [[nodiscard]] bool is_open(Index index, Need need) const;
  std::optional<Index> propose(Need need, float log_limit);
  std::optional<Index> next_hint(Need need);
  std::optional<Index> next_start(Need need);
  std::optional<Index> best_move(Need need, float log_limit);
  std::optional<Index> best_of_pool(Need need, float log_limit, bool untried_binary);
  void take(Index index);
  void refit_if_due();
  void draw_pool();
  /// The predicted logarithm of the time, lowered where the model is unsure.
  float promise(Index index);

  const Landscape* landscape_;
  std::mt19937_64 random_;
  Model model_;
  std::vector<bool> taken_;
  std::vector<Binary> binaries_;
  std::vector<Hint> hints_;
  std::vector<Index> starts_;
  std::vector<Sample> timed_;  ///< The fastest first.
  std::vector<Index> failed_;
  std::unordered_map<Index, std::vector<Index>> neighbours_;
  std::vector<Index> pool_;     ///< What the model ranks: a large space would take too long.
  std::vector<float> promise_;  ///< NaN until asked for.
  int fitted_trials_ = 0;
  std::array<int, 3> turns_{};
};

}  // namespace tilesmith::tuner
