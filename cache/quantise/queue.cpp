#include "cache/quantise/queue.hpp"

#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "cache/runtime/context.hpp"
#include "jit/base/error.hpp"
#include "jit/base/rounding.hpp"
#include "jit/launch/driver.hpp"
#include "jit/launch/instance.hpp"

namespace tilesmith::cache {

namespace {

using jit::check;
using jit::driver;

constexpr unsigned kWarpThreads = 32;
/// Eight rows' scales of one group fill a sector of memory.
constexpr unsigned kBlockLines = 8;
constexpr std::int64_t kMostBlocksInY = 65535;

/// Never unloaded: a graph may replay a kernel at any later time, and at exit the driver may be
/// gone.
const jit::Instance& loaded(ContextId context, const char* kernel, std::string_view ptx) {
  static std::mutex mutex;
  static auto& instances = *new std::map<std::pair<ContextId, std::string_view>, jit::Instance>;
  const std::scoped_lock lock(mutex);
  const std::pair<ContextId, std::string_view> key(context, kernel);
  if (const auto found = instances.find(key); found != instances.end()) return found->second;
  const RelaxedCapture relaxed;
  const jit::CompiledInstance compiled{kernel, std::string(ptx)};
  return instances.try_emplace(key, kernel, compiled, jit::detect_device(current_device()))
      .first->second;
}

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

}  // namespace

Queue::Queue(tilesmith_stream stream, std::span<const jit::EmbeddedFile> ptx)
    : stream_(stream),
      ptx_(ptx.front().text),
      on_host_(stream == TILESMITH_ON_HOST),  // NOLINT(performance-no-int-to-ptr)
      context_(on_host_ ? 0 : current_context()) {}

void Queue::clear(void* memory, std::size_t bytes) const {
  if (on_host_) {
    std::memset(memory, 0, bytes);
  } else {
    check(driver().cuMemsetD8Async(address_of(memory), 0, bytes, stream_), "clearing an array");
  }
}

void Queue::copy_now(void* to, const void* from, std::size_t bytes) const {
  if (on_host_) {
    std::memcpy(to, from, bytes);
    return;
  }
  const char* const what = "copying g_idx";
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamIsCapturing(stream_, &capture), what);
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    throw jit::InputError("packing with g_idx waits for the stream; pack before the capture");
  }
  check(driver().cuMemcpyAsync(address_of(to), address_of(from), bytes, stream_), what);
  check(driver().cuStreamSynchronize(stream_), what);
}

void Queue::launch_lines(const char* kernel, const void* job, std::size_t job_bytes,
                         std::int64_t lines, std::int64_t width) const {
  const auto along_lines = static_cast<unsigned>(jit::ceil_div(lines, kBlockLines));
  const auto along_width =
      static_cast<unsigned>(std::min(jit::ceil_div(width, kWarpThreads), kMostBlocksInY));
  launch(kernel, job, job_bytes, {along_lines, along_width}, kBlockLines);
}

void Queue::launch(const char* kernel, const void* job, std::size_t job_bytes,
                   std::array<unsigned, 2> grid, unsigned warps) const {
  loaded(context_, kernel, ptx_)
      .launch({.grid = {grid[0], grid[1], 1},
               .block = {kWarpThreads, warps, 1},
               .arguments = {&job, 1},
               .argument_bytes = {&job_bytes, 1}},
              stream_);
}

}  // namespace tilesmith::cache
