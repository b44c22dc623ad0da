// Loading a kernel waits until the GPU is idle, and the driver holds up every thread's launches
// meanwhile. So the loading thread first asks for a lull, and the program's calls make one: each
// waits some milliseconds for its stream, until one of them finds it idle.
#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "cache/runtime/context.hpp"

namespace tilesmith::cublas {

using Deadline = std::chrono::steady_clock::time_point;

class Lull {
 public:
  /// On the loading thread: awaits a lull, and loads. It waits for a second at most, since a
  /// program that never lets the GPU rest must get its kernels too.
  void during(cache::ContextId context, const std::function<void()>& load);

  [[nodiscard]] bool is_wanted(cache::ContextId context) const {
    return state_.load(std::memory_order_relaxed) == State::wanted && context_ == context;
  }

  /// On the program's thread: lets the stream come to rest, and keeps it so until the load is done.
  void offer(CUstream stream, Deadline deadline);

  /// Between these two, nothing is awaited.
  void waive();
  void restore() { --waivers_; }

 private:
  enum class State { idle, wanted, loading };

  void grant();

  std::mutex mutex_;
  std::condition_variable granted_;
  std::atomic<State> state_ = State::idle;
  std::atomic<cache::ContextId> context_ = 0;
  std::atomic<int> waivers_ = 0;
};

/// Also true if the driver will not say.
bool is_capturing(CUstream stream);

}  // namespace tilesmith::cublas
