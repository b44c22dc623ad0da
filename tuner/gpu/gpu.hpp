// One GPU, opened for verifying and timing, and what those share between problems.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "jit/launch/plan.hpp"
#include "jit/problem/device.hpp"
#include "tuner/gpu/kernels.hpp"
#include "tuner/gpu/runtime.hpp"

namespace tilesmith::tuner {

/// What says what is right, for an operation other than GEMM.
struct Reference {
  jit::StrategyPtr strategy;
  jit::Plan plan;
};
/// From the kernel's own binary, loaded as `module`. Null for GEMM.
std::shared_ptr<const Reference> reference_in(const jit::Kernel& kernel,
                                              const std::shared_ptr<jit::Module>& module,
                                              const jit::Problem& problem,
                                              const jit::Device& device);

/// Something that computes one problem: a plan, the public API, the vendor's library.
struct Launcher {
  std::function<void(const jit::Operands&, cudaStream_t)> launch;
  std::int64_t workspace_bytes = 0;
  std::shared_ptr<const Reference> reference{};
  bool stands_in = false;  ///< It takes the operands of `yardstick_problem`, which is another.
};
Launcher launcher_of(const jit::Plan& plan);
/// With its reference, if the operation has one.
Launcher launcher_of(const jit::Kernel& kernel, const std::shared_ptr<jit::Module>& module,
                     const jit::Problem& problem, const jit::Device& device);

jit::Operands operands_of(const Matrices& matrices, const Scalars& scalars, void* workspace);

/// A suspect is the caller's number for the kernel that answers for a crash or a hang.
inline constexpr int kNoSuspect = -1;
inline constexpr int kVendorSuspect = -2;
/// Time to allow for work that is not a candidate's, however large the problem.
inline constexpr double kPreparationUs = 600e6;

class Gpu {
 public:
  /// Told who runs next and for about how long, so that another process can notice a hang.
  using Watcher = std::function<void(int suspect, double expected_us)>;

  /// Host memory that the GPU writes to, and that outlives a fault.
  struct Mailbox {
    Findings findings;
    int running = kNoSuspect;
  };

  /// Makes the device's primary context current. Throws jit::NoGpuError.
  explicit Gpu(int ordinal, Watcher watcher = {});

  [[nodiscard]] const jit::Device& device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] Mailbox& mailbox() const { return *mailbox_; }
  [[nodiscard]] int suspect() const { return suspect_; }

  void blame(int suspect, double expected_us);
  void expect(double expected_us) { blame(suspect_, expected_us); }
  void synchronize() const;
  /// Waits for the stream. True after a fault: nothing will work in this process again.
  [[nodiscard]] bool is_lost() const;

  /// One for all launches, which run one after another. It moves when it grows.
  std::byte* workspace(std::int64_t bytes);

  /// Cleared findings on the GPU, and a copy of them once the stream has run.
  Findings* begin_findings();
  const Findings& read_findings();

  /// Enqueues a read of more than twice the L2.
  void evict_l2();

  [[nodiscard]] std::int64_t free_bytes() const;
  /// Throws jit::Error, with the size, unless that much is free.
  void require_bytes(const jit::Problem& problem, std::int64_t bytes) const;

 private:
  jit::Device device_;
  Watcher watcher_;
  int suspect_ = kNoSuspect;
  Stream stream_;
  Owned<Mailbox*, cudaFreeHost> mailbox_;
  DeviceBuffer findings_, workspace_, ballast_;
};

/// Says that tuning takes more `bytes` than the card has "free", or "in all".
std::string too_large_message(const jit::Problem& problem, std::int64_t bytes,
                              const jit::Device& device, std::int64_t available_bytes,
                              std::string_view available);

}  // namespace tilesmith::tuner
