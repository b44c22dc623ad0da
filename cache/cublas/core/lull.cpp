#include "cache/cublas/core/lull.hpp"

#include <thread>

#include "jit/launch/driver.hpp"

namespace tilesmith::cublas {

using namespace std::chrono_literals;

void Lull::during(cache::ContextId context, const std::function<void()>& load) {
  std::unique_lock lock(mutex_);
  context_ = context;
  state_ = State::wanted;
  granted_.wait_for(lock, 1s, [&] { return state_ != State::wanted || waivers_ > 0; });
  state_ = State::loading;
  lock.unlock();
  try {
    load();
  } catch (...) {
    state_ = State::idle;
    throw;
  }
  state_ = State::idle;
}

void Lull::offer(CUstream stream, Deadline deadline) {
  const auto ends_in_time = [&](const auto& goes_on) {
    while (goes_on()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  };
  // A capture gives the GPU no work, and a query would spoil it.
  if (!is_capturing(stream)) {
    const cache::RelaxedCapture relaxed;
    const auto is_busy = [&] {
      return jit::driver().cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
    };
    if (!ends_in_time(is_busy)) return;
  }
  grant();
  ends_in_time([&] { return state_ == State::loading; });
}

void Lull::waive() {
  ++waivers_;
  grant();
}

void Lull::grant() {
  const std::lock_guard lock(mutex_);
  if (state_ == State::wanted) state_ = State::loading;
  granted_.notify_all();
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return jit::driver().cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace tilesmith::cublas
