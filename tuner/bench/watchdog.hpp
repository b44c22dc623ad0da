// Notices a kernel that does not end, in a process that launches kernels itself.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace tilesmith::tuner {

class Watchdog {
 public:
  /// `on_overdue` is called from another thread, once for each deadline that passes.
  explicit Watchdog(std::function<void(const std::string& who)> on_overdue);

  /// Replaces the deadline.
  void watch(std::string who, std::chrono::duration<double> allowed);
  void rest();

 private:
  void run(const std::stop_token& stop);

  std::function<void(const std::string&)> on_overdue_;
  std::mutex mutex_;  ///< For the three below.
  bool watching_ = false;
  std::string who_;
  std::chrono::duration<double> left_{};
  std::jthread thread_;
};

}  // namespace tilesmith::tuner
