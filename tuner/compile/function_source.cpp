#include "tuner/compile/function_source.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <tuple>

#include "jit/base/error.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/problem/device.hpp"
#include "jit/problem/target.hpp"
#include "jit/strategy/source_scan.hpp"
#include "jit/strategy/sum_order.hpp"
#include "tuner/compile/compile_worker.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::string_view kFunctionFile = "function.cu";
/// Has every instruction of the older cards, and every NVRTC that tilesmith works with knows it.
constexpr int kCheckedArch = 90;
constexpr std::size_t kMostLogBytes = 4000;

constexpr const char* kPrelude = R"({}namespace tilesmith {{
using Input = {};
using Output = {};
using Accumulator = {};
using EpilogueValue = {};
}}
#include "{}"
namespace tilesmith {{
__device__ inline EpilogueValue apply_function(EpilogueValue x) {{ return {}; }}
}}
{})";

constexpr const char* kApplyToAll = R"(
extern "C" __global__ void apply_to_all(tilesmith::EpilogueValue* values, long long count) {
  const long long at = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) values[at] = tilesmith::apply_function(values[at]);
}
)";

constexpr const char* kApplyToPairs = R"(
extern "C" __global__ void apply_to_all(tilesmith::EpilogueValue* values, long long count) {
  const long long at = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= count) return;
  const tilesmith::EpilogueValue x = values[at], y = values[count + at];
  values[at] = ::epilogue(x, y);
}
)";

bool takes_two(const jit::Problem& problem) { return problem.gate == jit::Gate::function; }

const char* apply_to_all(const jit::Problem& problem) {
  return takes_two(problem) ? kApplyToPairs : kApplyToAll;
}

jit::CompileJob job_for(const jit::Problem& problem, std::string_view kernel, int arch) {
  jit::Device device;
  device.arch = arch;
  const bool has_function = problem.function != nullptr;
  jit::CompileJob job{
      .name = "caller_of_epilogue.cu",
      .source = fmt::format(kPrelude, jit::type_headers(problem), info_of(problem.dtype).cuda_name,
                            info_of(problem.out_dtype).cuda_name,
                            info_of(accumulator_dtype(problem.dtype)).cuda_name,
                            info_of(epilogue_dtype(problem)).cuda_name, kFunctionFile,
                            has_function && !takes_two(problem) ? "::epilogue(x)" : "x", kernel),
      .headers = {{std::string(kFunctionFile),
                   has_function ? jit::with_bracketed_includes(problem.function->source) : "\n"}},
      .options = jit::compile_options(jit::usable_target("", device, jit::nvrtc_architectures()))};
  if (problem.invariant) job.options.emplace_back(jit::kUnfusedOption);
  return job;
}

std::string with_file_name(std::string log, const std::string& name) {
  for (auto at = log.find(kFunctionFile); at != std::string::npos;
       at = log.find(kFunctionFile, at + name.size())) {
    log.replace(at, kFunctionFile.size(), name);
  }
  return log.substr(0, log.find_last_not_of('\n', kMostLogBytes) + 1);
}

/// Compiles a source once in a process. Failures are kept too: a record of misses may name one
/// function on every line.
template <typename Compile>
const std::string& compile_once(const jit::Problem& problem, std::string_view kernel, int arch,
                                const Compile& compile) {
  static std::map<std::tuple<const jit::Function*, std::string, int, bool>, Build> known;
  static std::mutex mutex;
  const jit::CompileJob job = job_for(problem, kernel, arch);
  const std::tuple key(problem.function, job.source, arch, problem.invariant);
  const std::scoped_lock lock(mutex);
  if (!known.contains(key)) known.emplace(key, compile(job));
  const Build& build = known.at(key);
  if (build.image.empty()) throw jit::CompileError(build.log);
  return build.image;
}

}  // namespace

const std::string& compile_with_function(const jit::Problem& problem, std::string_view kernel,
                                         int arch) {
  return compile_once(problem, kernel, arch, [](const jit::CompileJob& job) -> Build {
    try {
      return {jit::compile(job).image, ""};
    } catch (const jit::CompileError& error) {
      return {"", error.what()};
    }
  });
}

const std::string& compile_function_alone(const jit::Problem& problem, int arch) {
  return compile_with_function(problem, apply_to_all(problem), arch);
}

void check_function(const jit::Problem& problem, const std::string& name,
                    std::chrono::milliseconds time_limit) {
  if (problem.function == nullptr) return;
  try {
    // Only a compiler in a process of its own can be stopped.
    compile_once(problem, apply_to_all(problem), kCheckedArch, [&](const jit::CompileJob& job) {
      return CompileWorker(time_limit, CompileWorker::Priority::normal)(job, {});
    });
  } catch (const jit::CompileError& error) {
    const std::string_view type = info_of(epilogue_dtype(problem)).cuda_name;
    throw jit::InputError(fmt::format(
        "{0} does not compile; it must define `__device__ {1} epilogue({1} x{2})`:\n{3}", name,
        type, takes_two(problem) ? fmt::format(", {} y", type) : "",
        with_file_name(error.what(), name)));
  } catch (const jit::Error&) {
    return;  // No NVRTC. The cache can still be asked about the problem.
  }
}

}  // namespace tilesmith::tuner
