// Where jobs run: on a stream, or for TILESMITH_ON_HOST in the calling thread.
//
// A job is a plain struct with work for each of `width()` places in each of `lines()` lines, and
// `kKernel` names its kernel in the queue's PTX.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "cache/quantise/activation_jobs.hpp"
#include "jit/base/embedded.hpp"
#include "tilesmith/quantise.h"

namespace tilesmith::cache {

/// It holds one file, made of kernels.cu. CMakeLists.txt defines it.
std::span<const jit::EmbeddedFile> quantise_ptx();

class Queue {
 public:
  /// Throws NoGpuError.
  explicit Queue(tilesmith_stream stream, std::span<const jit::EmbeddedFile> ptx = quantise_ptx());

  [[nodiscard]] bool on_host() const { return on_host_; }

  template <typename Job>
  void run(const Job& job) const {
    if (!on_host_) return launch_lines(Job::kKernel, &job, sizeof job, job.lines(), job.width());
    for (std::int64_t line = 0; line < job.lines(); ++line) run_line(job, line);
  }

  /// For a kernel that divides its work in its own way, and only where it is not `on_host`.
  void launch(const char* kernel, const void* job, std::size_t job_bytes,
              std::array<unsigned, 2> grid, unsigned warps) const;

  void clear(void* memory, std::size_t bytes) const;

  /// To or from host memory. It waits for the stream, so it throws InputError during a capture.
  void copy_now(void* to, const void* from, std::size_t bytes) const;

 private:
  template <typename Job>
  static void run_line(const Job& job, std::int64_t line) {
    for (unsigned place = 0; place < job.width(); ++place) job(line, place);
  }

  template <jit::DType kType>
  static void run_line(const Quantise<kType>& job, std::int64_t row) {
    constexpr int kThreads = Quantise<kType>::kGroupThreads;
    for (unsigned first = 0; first < job.width(); first += kThreads) {
      std::array<typename Quantise<kType>::Share, kThreads> shares{};
      std::uint32_t largest = 0;
      for (int i = 0; i < kThreads; ++i) {
        shares[i] = job.load(row, first + i);
        largest = std::max(largest, shares[i].largest);
      }
      for (int i = 0; i < kThreads; ++i) job.store(row, first + i, shares[i], largest);
    }
  }

  void launch_lines(const char* kernel, const void* job, std::size_t job_bytes, std::int64_t lines,
                    std::int64_t width) const;

  tilesmith_stream stream_;
  std::string_view ptx_;
  bool on_host_;
  std::uint64_t context_;
};

}  // namespace tilesmith::cache
