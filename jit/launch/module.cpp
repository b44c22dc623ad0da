#include "jit/launch/module.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/base/error.hpp"
#include "jit/compile/mismatch.hpp"
#include "jit/launch/driver.hpp"
#include "jit/launch/plan.hpp"

namespace tilesmith::jit {
namespace {

constexpr unsigned kPortableClusterBlocks = 8;

unsigned attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  check(driver().cuFuncGetAttribute(&value, which, function), "reading a kernel's attributes");
  return value;
}

/// The driver tells the count only by refusing one too many, which compute-sanitizer reports as an
/// error of the application. So that is left for a `count` of 0, which may mean an unknown format.
std::vector<std::size_t> parameter_bytes(CUfunction function, std::size_t count) {
  std::vector<std::size_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  CUresult result = CUDA_SUCCESS;
  while (result == CUDA_SUCCESS && (count == 0 || sizes.size() < count)) {
    result = driver().cuFuncGetParamInfo(function, sizes.size(), &offset, &size);
    if (result == CUDA_SUCCESS) sizes.push_back(size);
  }
  if (result != CUDA_ERROR_INVALID_VALUE) check(result, "reading a kernel's parameters");
  return sizes;
}

}  // namespace

Module::Module(const std::string& image) : kernels_(kernels_in(image)) {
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
  // The driver would put off most of the work until a kernel is asked for. `find` reports failures.
  for (const KernelTraits& kernel : kernels_) {
    CUfunction function = nullptr;
    api.cuModuleGetFunction(&function, module_, kernel.name.c_str());
  }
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

std::optional<CUfunction> Module::find(const std::string& name) const {
  CUfunction function = nullptr;
  const CUresult found = driver().cuModuleGetFunction(&function, module_, name.c_str());
  if (found == CUDA_ERROR_NOT_FOUND) return std::nullopt;
  check(found, "loading kernel " + name);
  return function;
}

KernelTraits Module::traits(CUfunction function, const std::string& name) const {
  KernelTraits kernel{name};
  const auto read = std::ranges::find(kernels_, name, &KernelTraits::name);
  if (read != kernels_.end()) kernel.parameter_bytes = read->parameter_bytes;
  if (driver().cuFuncGetParamInfo != nullptr) {
    kernel.parameter_bytes = parameter_bytes(function, kernel.parameter_bytes.size());
  }
  kernel.static_shared_bytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  kernel.registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
  kernel.max_threads = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  return kernel;
}

void Module::grant_shared_memory(CUfunction function, unsigned dynamic_bytes) {
  // Others launch the same function, so its limit is only ever raised.
  const std::scoped_lock lock(mutex_);
  if (dynamic_bytes <= attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) return;
  check(driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(dynamic_bytes)),
        "granting shared memory to a kernel");
}

CUfunction Module::prepare(const LaunchStep& step, const Device& device) {
  const std::optional<CUfunction> found = find(step.kernel);
  if (!found) throw CudaError(missing_kernel(step, kernels_), false);
  CUfunction function = *found;
  if (const auto mismatch = step_mismatch(step, traits(function, step.kernel), device)) {
    throw CudaError(*mismatch, false);
  }
  grant_shared_memory(function, step.shared_bytes);
  if (step.cluster[0] * step.cluster[1] * step.cluster[2] > kPortableClusterBlocks) {
    check(driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                      1),
          "granting a large cluster to " + step.kernel);
  }
  return function;
}

std::shared_ptr<Module> load_module(const std::string& image) {
  return std::make_shared<Module>(image);
}

}  // namespace tilesmith::jit
