#include "jit/module.hpp"

#include <fmt/core.h>

#include <array>

#include "jit/driver.hpp"
#include "jit/error.hpp"
#include "jit/plan.hpp"

namespace tilesmith::jit {
namespace {

constexpr unsigned kPortableClusterBlocks = 8;

[[noreturn]] void refuse(const LaunchStep& step, const std::string& cause) {
  throw CudaError(fmt::format("{}: kernel {} {}", step.place, step.kernel, cause), false);
}

unsigned attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  check(driver().cuFuncGetAttribute(&value, which, function), "reading a kernel's attributes");
  return value;
}

void check_arguments(CUfunction function, const LaunchStep& step) {
  if (driver().cuFuncGetParamInfo == nullptr) return;
  // The only way to count the parameters is to ask for one too many.
  std::vector<std::size_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  CUresult result = CUDA_SUCCESS;
  while ((result = driver().cuFuncGetParamInfo(function, sizes.size(), &offset, &size)) ==
         CUDA_SUCCESS) {
    sizes.push_back(size);
  }
  if (result != CUDA_ERROR_INVALID_VALUE) check(result, "reading a kernel's parameters");

  if (sizes.size() != step.arguments.size()) {
    refuse(step, fmt::format("has {} parameters, but 'args' lists {}", sizes.size(),
                             step.arguments.size()));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == step.arguments[i].bytes) continue;
    refuse(step,
           fmt::format("takes {} bytes as parameter {}, but 'args' gives {}; leading dimensions, "
                       "strides and int64(...) are 64-bit, other integers 32-bit",
                       sizes[i], i + 1, step.arguments[i].bytes));
  }
}

}  // namespace

Module::Module(const std::string& image) {
  const Driver& api = driver();
  check(api.cuCtxGetCurrent(&context_), "finding the current context");
  check(api.cuCtxGetId(context_, &context_id_), "finding the current context");
  std::array<char, 1024> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers in place of pointers.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  const CUresult result = api.cuModuleLoadDataEx(&module_, image.c_str(), options.size(),
                                                 options.data(), values.data());
  check(result,
        log[0] == '\0' ? "loading a kernel" : fmt::format("loading a kernel ({})", log.data()));
}

Module::~Module() {
  // A context that has been reset took its modules with it, and may have a successor at its
  // address.
  const Driver& api = driver();
  unsigned long long id = 0;
  if (api.cuCtxGetId(context_, &id) != CUDA_SUCCESS || id != context_id_) return;
  if (api.cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
  api.cuModuleUnload(module_);
  api.cuCtxPopCurrent(&context_);
}

CUfunction Module::prepare(const LaunchStep& step, const Device& device) {
  const Driver& api = driver();
  CUfunction function = nullptr;
  const CUresult found = api.cuModuleGetFunction(&function, module_, step.kernel.c_str());
  if (found == CUDA_ERROR_NOT_FOUND) {
    refuse(step, "is not in the source; check its name, and declare it extern \"C\" __global__");
  }
  check(found, "loading kernel " + step.kernel);
  check_arguments(function, step);

  const unsigned threads = step.block[0] * step.block[1] * step.block[2];
  if (const unsigned most = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
      threads > most) {
    refuse(step, fmt::format("is launched with {} threads, but its {} registers a thread and its "
                             "launch bounds allow {}",
                             threads, attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS), most));
  }
  const unsigned shared_bytes =
      step.shared_bytes + attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  if (shared_bytes > device.shared_memory_per_block) {
    refuse(step,
           fmt::format("needs {} bytes of shared memory, static and dynamic; the device allows {}",
                       shared_bytes, device.shared_memory_per_block));
  }

  // Other plans launch the same function, so its limit is only ever raised.
  const std::scoped_lock lock(mutex_);
  if (step.shared_bytes > attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) {
    check(api.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                 static_cast<int>(step.shared_bytes)),
          "granting shared memory to " + step.kernel);
  }
  if (step.cluster[0] * step.cluster[1] * step.cluster[2] > kPortableClusterBlocks) {
    check(api.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
          "granting a large cluster to " + step.kernel);
  }
  return function;
}

std::shared_ptr<Module> load_module(const std::string& image) {
  return std::make_shared<Module>(image);
}

}  // namespace tilesmith::jit
