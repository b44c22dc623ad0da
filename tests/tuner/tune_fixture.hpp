// The tuning loop on the toy strategy, with stand-ins for the GPU and the compiler.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <set>

#include "tests/tuner/toy.hpp"
#include "tuner/tune.hpp"

namespace tilesmith::tuner {

inline constexpr int kToyPoints = 26 * 8;

class Tune : public testing::Test {
 protected:
  Tune() {
    options_.device = jit::typical_device(90);
    options_.cache_directory = directory_.path() / "cache";
    options_.strategies = {load_toy(directory_)};
    options_.on_warning = [this](const std::string& warning) { warnings_.push_back(warning); };
    jit::nvrtc_version();  // Loading it is no part of any budget below.
  }

  /// Like a new process: only the files carry over.
  TuneReport run(const std::vector<WorkloadRow>& rows = {{"", problem_of("64x64x64")}}) {
    return run(rows, {&gpu_});
  }

  TuneReport run(const std::vector<WorkloadRow>& rows, const std::vector<Measurer*>& gpus) {
    warnings_.clear();
    gpu_.measured.clear();
    compiles_ = 0;
    options_.start = std::chrono::steady_clock::now();
    TrialStore store(options_.cache_directory, 90);
    CompilePool pool(store, 3, [&](const jit::CompileJob& job, const std::stop_token&) {
      ++compiles_;
      std::this_thread::sleep_for(compile_time_);
      std::string text;
      for (const auto& [name, header] : job.headers) text += header;
      const bool fails = !uncompilable_.empty() && text.find(uncompilable_) != std::string::npos;
      return fails ? Build{"", "toy.cu(1): error"} : Build{text, ""};
    });
    return tune(rows, options_, gpus, pool, store);
  }

  [[nodiscard]] std::vector<cache::Entry> entries() const {
    return cache::read_entries(options_.cache_directory, 90);
  }

  [[nodiscard]] std::set<jit::Configuration> measured_configs() const {
    std::set<jit::Configuration> configs;
    for (const FakeGpu::Call& call : gpu_.measured) configs.insert(call.kernel.config);
    return configs;
  }

  ScratchDirectory directory_;
  TuneOptions options_;
  FakeGpu gpu_;
  std::atomic<int> compiles_ = 0;
  std::chrono::milliseconds compile_time_{};
  std::string uncompilable_;
  std::vector<std::string> warnings_;
};

}  // namespace tilesmith::tuner
