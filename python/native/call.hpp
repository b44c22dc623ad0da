// The arguments of `matmul` or `grouped_matmul` as a problem and its pointers. Needs no GPU.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "python/native/matrix.hpp"
#include "python/native/quantise.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::python {

struct Arguments {
  Array a, b, out, c, bias, scale_a, scale_b;
  double alpha = 1, beta = 1;
  std::string_view activation, function, out_dtype;
  bool tf32 = false;
  /// With this, `b`, `scale_b` and `zero_b` are the arrays of a packed weight.
  std::optional<Descriptor> weight;
  Array zero_b;
  Array offsets, a_indices, scale_d;
  std::string_view gate;
  bool interleaved = false;
};

/// It does not keep the arrays alive.
struct Call {
  tilesmith_problem problem{};  ///< Its `function` is null: the text is below.
  tilesmith_operands operands{};
  std::string function;
  Shape shape;         ///< The result's.
  bool on_gpu = true;  ///< A call on other memory can be described, but not planned.
};

/// Without `out`, the problem is that of a contiguous, aligned result. Throws what nanobind turns
/// into TypeError and ValueError.
Call call_of(const Arguments& given);

}  // namespace tilesmith::python
