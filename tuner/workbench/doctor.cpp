#include "tuner/workbench/doctor.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <utility>

#include "cache/store/store.hpp"
#include "jit/base/error.hpp"
#include "jit/compile/toolkit.hpp"
#include "jit/launch/driver.hpp"
#include "jit/problem/target.hpp"
#include "tuner/files/cache_files.hpp"
#include "tuner/workbench/check.hpp"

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

/// Only a compile can tell: NVRTC's include folders are chosen when it is loaded.
std::string compile_headers(const jit::Device& device) {
  constexpr std::array kHeaders{"cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "mma.h"};
  jit::compile({"headers.cu",
                fmt::format("#include <{}>\n", fmt::join(kHeaders, ">\n#include <")),
                {},
                trial_job(device).options});
  return fmt::format("{} compile, from {}", fmt::join(kHeaders, ", "),
                     jit::nvrtc_files().header_folders.at(0).string());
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

std::string describe_target(const jit::Device& device) {
  const std::vector<int>& known = jit::nvrtc_architectures();
  const jit::Target target = jit::usable_target("", device, known);
  if (const auto why = jit::why_unknown(target, known, jit::nvrtc_version()))
    throw jit::Error(*why);
  if (!target.is_ptx()) return target.name;
  return fmt::format(
      "{}: NVRTC {} does not know {}, so the driver finishes each kernel from PTX, which is slower "
      "to load; a newer CUDA Toolkit avoids that",
      target.name, jit::nvrtc_version(), jit::arch_name(device.arch));
}

std::string describe_types(const jit::Device& device) {
  std::vector<std::string> tunable, generic;
  for (const jit::TypeInfo& type : jit::kTypes) {
    if (type.only_stored) continue;
    const std::string name(type.name);
    const jit::Problem problem = problem_from_fields({{"shape", "256x256x256"}, {"dtype", name}});
    const auto takes = [&](const jit::StrategyPtr& strategy) {
      return !jit::why_not_applicable(*strategy, problem, device);
    };
    if (std::ranges::any_of(jit::builtin_strategies(), takes)) {
      tunable.push_back(name);
    } else if (device.arch < type.first_arch) {
      generic.push_back(fmt::format("{} (needs {})", name, jit::arch_name(type.first_arch)));
    } else {
      generic.push_back(name);
    }
  }
  std::string text =
      fmt::format("{} can be tuned on {}", fmt::join(tunable, ", "), jit::arch_name(device.arch));
  if (generic.empty()) return text;
  return fmt::format("{}; only the slow generic kernel takes {}", text, fmt::join(generic, ", "));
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

std::pair<int, int> major_and_minor(const std::string& version) {
  std::size_t dot = 0;
  const int major = std::stoi(version, &dot);
  return {major, std::stoi(version.substr(dot + 1))};
}

}  // namespace

Finding examine(const std::string& name, const std::string& advice,
                const std::function<std::string()>& look) {
  try {
    return {name, true, false, look(), ""};
  } catch (const std::exception& error) {
    return {name, false, false, error.what(), advice};
  }
}

std::vector<Finding> examine_card(const jit::Device& device) {
  return {examine("target", "Use a CUDA Toolkit that knows this architecture.",
                  [&] { return describe_target(device); }),
          examine("types", "Reinstall tilesmith.", [&] { return describe_types(device); })};
}

Finding examine_versions(const std::string& driver, const std::string& built_with,
                         const std::string& nvrtc, bool needs_ptx) {
  const auto too_old = [&](const std::string& cause, const std::string& needed,
                           const std::string& other_cure) {
    return Finding{
        "versions", false, false, fmt::format("the driver runs CUDA up to {}, {}", driver, cause),
        fmt::format("Update the NVIDIA driver to one for CUDA {}, or {}.", needed, other_cure)};
  };
  // A driver takes binaries of its own major version, but PTX only up to its minor one.
  const auto runs = major_and_minor(driver);
  if (!nvrtc.empty() &&
      (needs_ptx ? major_and_minor(nvrtc) > runs : major_and_minor(nvrtc).first > runs.first)) {
    return too_old(
        fmt::format("and refuses what NVRTC {} compiles", nvrtc), nvrtc,
        fmt::format("set CUDA_HOME to a toolkit of {} or earlier and build tilesmith with it",
                    driver));
  }
  if (major_and_minor(built_with).first > runs.first) {
    return too_old(fmt::format("but `tune` and `bench` were built with CUDA {}; applications work",
                               built_with),
                   built_with, fmt::format("build tilesmith with CUDA {}", runs.first));
  }
  return {"versions", true, false, "the driver is new enough for this toolkit", ""};
}

std::vector<Finding> examine_machine(const fs::path& cache_directory) {
  std::vector<Finding> findings;
  const auto add = [&](const char* name, bool gpu_only, const std::string& advice,
                       const std::function<std::string()>& look) {
    findings.emplace_back(examine(name, advice, look)).gpu_only = gpu_only;
  };
  jit::Device device = jit::typical_device(90);
  add("driver", true, "Install the NVIDIA driver; in a container, start it with --gpus all.",
      [] { return "runs CUDA " + jit::driver_version(); });
  add("gpu", true, "Check nvidia-smi and CUDA_VISIBLE_DEVICES. Only tune and bench need a GPU.",
      [&] {
        device = jit::detect_device();
        return fmt::format("{}, {}, {} SMs, {} MiB of L2, {} GB/s", device.name,
                           jit::arch_name(device.arch), device.sm_count, device.l2_bytes >> 20,
                           device.memory_bandwidth_gbs);
      });
  const bool has_driver = findings.front().ok;
  const std::string toolkit_advice =
      fmt::format("For CUDA 12.2 or later, {}.", jit::kToolkitAdvice);
  add("nvrtc", false, toolkit_advice, [] {
    return fmt::format("{}, from {}", jit::nvrtc_version(), jit::nvrtc_files().library.string());
  });
  const bool has_nvrtc = findings.back().ok;
  add("headers", false, toolkit_advice, [&] { return compile_headers(device); });
  add("compile", false, "Use NVRTC and headers from one toolkit that knows this architecture.",
      [&] { return try_compile(device); });
  if (has_driver) {
    findings.push_back(examine_versions(
        jit::driver_version(), fmt::format("{}.{}", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10),
        has_nvrtc ? jit::nvrtc_version() : "",
        has_nvrtc && jit::usable_target("", device, jit::nvrtc_architectures()).is_ptx()));
  }
  std::ranges::move(examine_card(device), std::back_inserter(findings));
  add("cache", false, "Choose another folder with --cache or TILESMITH_CACHE.",
      [&] { return inspect_cache(cache_directory, device.arch); });
  return findings;
}

}  // namespace tilesmith::tuner
