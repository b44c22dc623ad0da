// The inputs and the expected outputs of a problem's checks, on the GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tuner/gpu/gpu.hpp"
#include "tuner/gpu/loaded_kernel.hpp"
#include "tuner/gpu/verify/checks.hpp"

namespace tilesmith::tuner {

enum class Surroundings {
  /// Guard bands, and no pointer better aligned than the problem promises.
  strict,
  /// Guard bands, and pointers as in timing: those of class 16 are aligned to 256 bytes.
  as_timed,
  /// Each array ends where its allocation does, so that compute-sanitizer sees reads past it.
  bare,
};

/// Which checks get data. A spot check needs no more than the first.
enum class Scope { all_checks, first_check };

/// An array with the poison around it.
struct Region {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  std::int64_t front_bytes = 0;  ///< Before the first element.
};

/// The least that lies before and after each array and the workspace.
inline constexpr std::int64_t kGuardBytes = 256 << 10;

class CheckData {
 public:
  struct Array {
    Region region;  ///< An output's is the same in every case.
    /// For an output: images of its whole region, so one pass checks values, padding and guard
    /// bands.
    std::byte* low = nullptr;
    std::byte* high = nullptr;
  };

  struct Case {
    Check check;
    std::uint64_t seed = 0;
    Matrices matrices;
    RoutingValues routing;
    jit::ByOperand<Array> arrays;
    Findings pristine;  ///< The checksums.
  };

  /// Lives in `memory`, which must outlast it and may be passed on to the next problem after it.
  CheckData(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
            Surroundings surroundings, Scope scope);

  static std::int64_t bytes_for(const jit::Problem& problem, Scope scope = Scope::all_checks);

  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }

  /// Puts the outputs as a launch must find them.
  void reset_outputs(const Case& data) const;
  void sum_inputs(const Case& data, Findings* findings) const;

  /// Makes a case's inputs, and its bounds unless the strategy has its own reference.
  void generate(std::size_t index);
  /// Makes again whatever a kernel has written over. False if all was intact.
  bool repair();

 private:
  void fill(const Case& data, std::size_t operand) const;
  Findings checksums(const Case& data) const;

  Gpu& gpu_;
  jit::Problem problem_;
  std::vector<DeviceBuffer> bare_allocations_;
  std::optional<LoadedKernel> function_;
  std::byte* function_scratch_ = nullptr;
  std::vector<Case> cases_;
};

}  // namespace tilesmith::tuner
