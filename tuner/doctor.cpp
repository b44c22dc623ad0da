#include "tuner/doctor.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <functional>

#include "cache/store.hpp"
#include "jit/driver.hpp"
#include "jit/error.hpp"
#include "tuner/check.hpp"

namespace tilesmith::tuner {
namespace {

namespace fs = std::filesystem;

/// The default of the first built-in strategy that multiplies f16, which needs the headers.
jit::CompileJob trial_job(const jit::Device& device) {
  const jit::Problem problem = problem_from_fields({{"shape", "256x256x256"}, {"dtype", "f16"}});
  for (const jit::StrategyPtr& strategy : jit::builtin_strategies()) {
    if (jit::why_not_applicable(*strategy, problem, device)) continue;
    if (const auto config = jit::default_config(strategy, problem, device)) {
      return jit::make_compile_job(*strategy, *config, problem, device);
    }
  }
  throw jit::Error("no built-in strategy takes f16 on " + jit::arch_name(device.arch));
}

std::string find_headers(const jit::Device& device) {
  jit::compile({"headers.cu",
                "#include <cuda_fp16.h>\n#include <mma.h>\n",
                {},
                {"--gpu-architecture=" + jit::arch_name(device.arch)}});
  return "cuda_fp16.h and mma.h compile";
}

std::string try_compile(const jit::Device& device) {
  const jit::CompileJob job = trial_job(device);
  const auto start = std::chrono::steady_clock::now();
  const Build build = CompileWorker()(job, {});
  if (build.image.empty()) throw jit::Error(build.log);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  return fmt::format("a built-in kernel for {} in {:.1f} s; workers for tuning: {}",
                     jit::arch_name(device.arch), took.count(), default_compile_workers());
}

std::string inspect_cache(const fs::path& directory, int arch) {
  fs::path existing = fs::absolute(directory);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK | X_OK) != 0) {
    throw jit::Error(existing.string() + " is not a folder that can be written to");
  }
  std::vector<std::string> contents;
  for (const int cached : cached_architectures(directory)) {
    contents.push_back(fmt::format("{} tuned for {}", cache::read_entries(directory, cached).size(),
                                   jit::arch_name(cached)));
  }
  if (contents.empty()) contents.emplace_back("nothing tuned yet; run `tilesmith tune`");
  if (fs::exists(trial_store_file(directory, arch))) {
    contents.push_back(
        fmt::format("{} binaries", TrialStore(directory, arch).binary_keys().size()));
  }
  return fmt::format("{}: {}", directory.string(), fmt::join(contents, "; "));
}

}  // namespace

std::vector<int> cached_architectures(const fs::path& cache_directory) {
  std::vector<int> found;
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(cache_directory, ignored)) {
    const std::string name = file.path().filename().string();
    int arch = 0;
    if (name.starts_with("sm_")) std::from_chars(name.data() + 3, name.data() + name.size(), arch);
    if (arch > 0 && name == jit::arch_name(arch) + ".db") found.push_back(arch);
  }
  std::ranges::sort(found);
  return found;
}

std::vector<Finding> examine_machine(const fs::path& cache_directory) {
  std::vector<Finding> findings;
  const auto examine = [&](const char* name, bool gpu_only, const char* advice,
                           const std::function<std::string()>& look) {
    try {
      findings.push_back({name, true, gpu_only, look(), ""});
    } catch (const std::exception& error) {
      findings.push_back({name, false, gpu_only, error.what(), advice});
    }
  };
  jit::Device device = jit::typical_device(90);
  examine("driver", true, "Install the NVIDIA driver; in a container, start it with --gpus all.",
          [] { return "runs CUDA " + jit::driver_version(); });
  examine("gpu", true, "Check nvidia-smi and CUDA_VISIBLE_DEVICES. Only tune and bench need a GPU.",
          [&] {
            device = jit::detect_device();
            return fmt::format("{}, {}, {} SMs, {} MiB of L2, {} GB/s", device.name,
                               jit::arch_name(device.arch), device.sm_count, device.l2_bytes >> 20,
                               device.memory_bandwidth_gbs);
          });
  examine("nvrtc", false, "Install the CUDA Toolkit, 12.2 or later, or set CUDA_HOME to it.",
          [] { return jit::nvrtc_version(); });
  examine("headers", false, "Set CUDA_HOME to the toolkit: the folder with include/cuda_fp16.h.",
          [&] { return find_headers(device); });
  examine("compile", false, "Use NVRTC and headers from one toolkit that knows this architecture.",
          [&] { return try_compile(device); });
  examine("cache", false, "Choose another folder with --cache or TILESMITH_CACHE.",
          [&] { return inspect_cache(cache_directory, device.arch); });
  return findings;
}

}  // namespace tilesmith::tuner
