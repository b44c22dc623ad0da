#include "cache/context.hpp"

#include <limits>

#include "jit/driver.hpp"

namespace tilesmith::cache {

using jit::check;
using jit::driver;

ContextId current_context() {
  CUcontext context = nullptr;
  check(driver().cuCtxGetCurrent(&context), "finding the current context");
  if (context == nullptr) {
    // Never released: the thread goes on using it.
    CUdevice device = 0;
    check(driver().cuDeviceGet(&device, 0), "finding device 0");
    check(driver().cuDevicePrimaryCtxRetain(&context, device), "starting the primary context");
    check(driver().cuCtxSetCurrent(context), "making the primary context current");
  }
  unsigned long long id = 0;
  check(driver().cuCtxGetId(context, &id), "identifying the current context");
  return id;
}

CUdevice current_device() {
  CUdevice device = 0;
  check(driver().cuCtxGetDevice(&device), "finding the context's device");
  return device;
}

RelaxedCapture::RelaxedCapture() {
  check(driver().cuThreadExchangeStreamCaptureMode(&mode_), "relaxing the capture mode");
}

RelaxedCapture::~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }

WorkspacePool::~WorkspacePool() {
  // The driver waits for outstanding frees before it lets the memory go.
  if (pool_ != nullptr) driver().cuMemPoolDestroy(pool_);
}

void WorkspacePool::create() {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device_;
  check(driver().cuMemPoolCreate(&pool_, &properties),
        "creating a memory pool (pass your own workspace instead)");

  // By default a pool gives its memory back at every synchronisation, and the next launch waits
  // for it to be mapped again. The device's default pool is the application's to configure.
  cuuint64_t kept_bytes = std::numeric_limits<cuuint64_t>::max();
  check(driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes),
        "configuring the memory pool");
}

void WorkspacePool::launch(const jit::Plan& plan, jit::Operands operands, CUstream stream) {
  // A capture elsewhere, in the global mode, would otherwise forbid allocating on this stream.
  const RelaxedCapture relaxed;
  std::call_once(created_, [this] { create(); });

  CUdeviceptr workspace = 0;
  check(driver().cuMemAllocFromPoolAsync(&workspace, plan.workspace_bytes(), pool_, stream),
        "allocating workspace");
  operands.workspace = reinterpret_cast<void*>(workspace);  // NOLINT(performance-no-int-to-ptr)
  try {
    plan.launch(operands, stream);
  } catch (...) {
    driver().cuMemFreeAsync(workspace, stream);
    throw;
  }
  check(driver().cuMemFreeAsync(workspace, stream), "freeing workspace");
}

}  // namespace tilesmith::cache
