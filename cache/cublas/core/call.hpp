// One call of cuBLAS or cuBLASLt, read as a product of tilesmith's.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>

#include "cache/cublas/outcome.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::cublas {

/// Each step answers `served` if it has no objection, and throws only for want of memory. A call
/// that is passed on must cost next to nothing, so only `identify` runs on every call.
class Call {
 public:
  /// Sets `problem` and `operands`, as far as they tell one problem from another.
  virtual Outcome identify() = 0;

  /// Reads the rest, and looks for settings that tilesmith does not follow.
  virtual Outcome complete() = 0;

  /// Whether cuBLAS would take the call, where only it can tell. `approval` remembers its answer
  /// from one call on this problem to the next.
  virtual bool is_acceptable(std::atomic<std::uint64_t>& /*approval*/) { return true; }

  /// Has cuBLAS make the call with `d` in the place of D, and of C if that is D.
  virtual bool pass_on_into(void* d) = 0;

  tilesmith_problem problem = tilesmith_problem_init(0, 0, 0, TILESMITH_F32);
  tilesmith_operands operands = tilesmith_operands_init(nullptr, nullptr, nullptr);
  CUstream stream = nullptr;
  int sm_target = 0;  ///< 0 for the whole GPU.

 protected:
  ~Call() = default;

  /// These take cuBLAS's constants, and set the problem's types and scalars.
  Outcome set_types(int a_type, int b_type, int d_type, int compute_type);
  Outcome set_scalars(const void* alpha, const void* beta, int compute_type, int pointer_mode);
  Outcome set_layout(int transa, int transb);
  /// Once the sizes, leading dimensions, strides and pointers are set.
  Outcome finish_problem();
};

/// Whether the process wants every call to be invariant. Those that can be then have it in their
/// `problem`, and are served whatever that costs.
bool wants_invariance();

/// The cudaDataType of alpha and beta.
int scalar_type_of(int compute_type);

}  // namespace tilesmith::cublas
