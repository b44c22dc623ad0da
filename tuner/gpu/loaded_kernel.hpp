// One kernel of a binary that the tuner has compiled for itself, loaded into the current context.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>

namespace tilesmith::tuner {

/// Throws jit::CudaError.
class LoadedKernel {
 public:
  static constexpr int kThreads = 256;

  LoadedKernel(const std::string& image, const char* name);

  /// The arguments must have the types of the kernel's parameters.
  template <typename... Arguments>
  void launch(std::int64_t blocks, CUstream stream, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> pointers{static_cast<void*>(&arguments)...};
    launch_with(blocks, stream, pointers.data());
  }

 private:
  struct Unloader {
    void operator()(CUmodule loaded) const;
  };

  void launch_with(std::int64_t blocks, CUstream stream, void** arguments) const;

  std::unique_ptr<CUmod_st, Unloader> module_;
  CUfunction function_ = nullptr;
};

}  // namespace tilesmith::tuner
