// Progress on standard error: one line redrawn on a terminal, an occasional line elsewhere.
#pragma once

#include <chrono>
#include <string>

namespace tilesmith::cli {

/// Erases itself when it is destroyed.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(double fraction, const std::string& text);
  /// A line that stays, above the bar.
  void say(const std::string& text) const;

 private:
  bool terminal_;
  std::chrono::steady_clock::time_point printed_at_ = std::chrono::steady_clock::now();
};

}  // namespace tilesmith::cli
