// The caller's CUDA context, and the workspace that tilesmith manages in it.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "jit/plan.hpp"

namespace tilesmith::cache {

/// Unlike a context's address, it is never used again after the context is destroyed.
using ContextId = std::uint64_t;

/// With none current, makes device 0's primary context current, as the CUDA runtime does.
ContextId current_context();
CUdevice current_device();

/// While it lives, this thread may load code although a graph capture is under way.
class RelaxedCapture {
 public:
  RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Workspace that is allocated and freed in stream order around each launch, so that no two
/// launches in flight share any. Under capture, each graph gets memory nodes of its own.
class WorkspacePool {
 public:
  explicit WorkspacePool(CUdevice device) : device_(device) {}
  WorkspacePool(const WorkspacePool&) = delete;
  WorkspacePool& operator=(const WorkspacePool&) = delete;
  ~WorkspacePool();

  void launch(const jit::Plan& plan, jit::Operands operands, CUstream stream);

 private:
  void create();

  CUdevice device_;
  std::once_flag created_;
  CUmemoryPool pool_ = nullptr;
};

}  // namespace tilesmith::cache
