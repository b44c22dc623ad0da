// Lets other threads have a lock for as long as this one waits for its GPU.
#pragma once

#include <mutex>

namespace tilesmith::tuner {

/// Calls `wait` without a mutex that this thread holds, and takes it again however that ends.
template <typename Wait>
auto unlocked(std::mutex& mutex, const Wait& wait) {
  struct Relock {
    std::mutex& mutex;
    ~Relock() { mutex.lock(); }
  } const relock{mutex};
  mutex.unlock();
  return wait();
}

}  // namespace tilesmith::tuner
