// A binary loaded into a context. Private to jit/.
#pragma once

#include <cuda.h>

#include <mutex>
#include <string>

#include "jit/launch.hpp"

namespace tilesmith::jit {

class Module {
 public:
  explicit Module(const std::string& image);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Finds the step's kernel, checks that the step fits it, and grants it the step's shared memory
  /// and cluster size. Throws CudaError.
  CUfunction prepare(const LaunchStep& step, const Device& device);

 private:
  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  CUmodule module_ = nullptr;
  std::mutex mutex_;
};

}  // namespace tilesmith::jit
