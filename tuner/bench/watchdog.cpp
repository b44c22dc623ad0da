#include "tuner/bench/watchdog.hpp"

#include <utility>

namespace tilesmith::tuner {
namespace {

constexpr std::chrono::milliseconds kTick(50);

}  // namespace

Watchdog::Watchdog(std::function<void(const std::string&)> on_overdue)
    : on_overdue_(std::move(on_overdue)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watchdog::watch(std::string who, std::chrono::duration<double> allowed) {
  const std::scoped_lock lock(mutex_);
  watching_ = true;
  who_ = std::move(who);
  left_ = allowed + kTick;  // The first tick may come at once.
}

void Watchdog::rest() {
  const std::scoped_lock lock(mutex_);
  watching_ = false;
}

// Ticks are counted in place of reading a clock, so that Ctrl-Z or a debugger is no hang.
void Watchdog::run(const std::stop_token& stop) {
  std::condition_variable_any alarm;
  std::unique_lock lock(mutex_);
  while (!alarm.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    left_ -= kTick;
    if (!watching_ || left_.count() > 0) continue;
    watching_ = false;
    on_overdue_(who_);
  }
}

}  // namespace tilesmith::tuner
