// Shares a run's time between its problems, keeping enough back for each one's finals.
#pragma once

#include <cstddef>

namespace tilesmith::tuner {

/// The time that one open problem has had.
struct Account {
  double share_s = 0;  ///< Each second of searching is divided between the open problems.
  double gpu_s = 0;
  int trials = 0;
};

class Budget {
 public:
  explicit Budget(double total_s) : total_s_(total_s) {}

  [[nodiscard]] double total_s() const { return total_s_; }

  /// What each unfinished problem may have in all. It follows the clock, so that time which one
  /// problem overran or left unused is spread over the rest.
  [[nodiscard]] double allowance_s(double elapsed_s, double open_shares_s,
                                   std::size_t unfinished) const {
    return (total_s_ - elapsed_s + open_shares_s) / static_cast<double>(unfinished);
  }

  /// A guess from the length of the problem's trials, corrected by the finals run so far.
  [[nodiscard]] double finals_s(const Account& account) const {
    return guess_s(account) * actual_s_ / guessed_s_;
  }

  void learn_finals(const Account& account, double took_s) {
    guessed_s_ += guess_s(account);
    actual_s_ += took_s;
  }

 private:
  static double guess_s(const Account& account) {
    constexpr double kEdgeChecksS = 0.3;
    constexpr double kTrialsInARace = 40;
    // The first trial also prepares the data, so a few trials overstate the mean.
    return kEdgeChecksS + kTrialsInARace * account.gpu_s / (account.trials + kTrialsInARace);
  }

  double total_s_;
  double guessed_s_ = 0.2;
  double actual_s_ = 0.2;
};

}  // namespace tilesmith::tuner
