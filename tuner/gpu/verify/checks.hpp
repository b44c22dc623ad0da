// The checks that a kernel must pass on a problem: their inputs and their bounds.
#pragma once

#include <string_view>
#include <vector>

#include "tuner/gpu/kernels.hpp"
#include "tuner/trials/routing.hpp"

namespace tilesmith::tuner {

struct Check {
  std::string_view name;
  Scalars scalars{};    ///< What the result must be computed with.
  Scalars arguments{};  ///< What the launch is given: not those, where they are on the device.
  jit::ByOperand<Pattern> patterns{};
  Tolerance tolerance{};
  /// The strategy's own reference kernel and tolerance say what is right, and a second launch may
  /// give other bits.
  bool own_reference = false;
  Routing routing = Routing::usual;

  [[nodiscard]] bool exact() const { return !own_reference && tolerance.exact(); }
};

/// In the order to run them. The last is `normal_check`; it and the first have the usual routing.
std::vector<Check> checks_for(const jit::Problem& problem);

/// Normal random inputs, the problem's own scalars, and the bound for its types.
Check normal_check(const jit::Problem& problem);

}  // namespace tilesmith::tuner
