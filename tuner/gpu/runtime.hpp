// Owning handles for the CUDA runtime's objects, and its errors as exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>

namespace tilesmith::tuner {

/// Throws jit::CudaError. `doing` completes "while ...".
void check_cuda(cudaError_t status, const char* doing);

template <auto kDestroy>
struct Destroyer {
  template <typename T>
  void operator()(T* handle) const {
    static_cast<void>(kDestroy(handle));
  }
};
template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

Stream make_stream();

/// A graph, ready to replay, of what `enqueue` puts on the stream.
Graph capture_graph(cudaStream_t stream, const std::function<void()>& enqueue);

/// Times what lies between two points of a stream.
class Stopwatch {
 public:
  Stopwatch();
  void start(cudaStream_t stream) const;
  void stop(cudaStream_t stream) const;
  /// Whether the GPU has reached the start.
  [[nodiscard]] bool started() const;
  /// Waits for the GPU to reach the stop.
  [[nodiscard]] double elapsed_us() const;

 private:
  Event start_, stop_;
};

/// Device memory that only grows, because allocating and freeing take longer than most trials.
class DeviceBuffer {
 public:
  /// At least this much, aligned to 256 bytes. Growing moves it and loses its content.
  std::byte* reserve(std::int64_t bytes);

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::int64_t bytes() const { return memory_ ? bytes_ : 0; }

 private:
  Owned<std::byte*, cudaFree> memory_;
  std::int64_t bytes_ = 0;
};

}  // namespace tilesmith::tuner
