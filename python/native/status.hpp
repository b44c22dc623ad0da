// The library's statuses as the exceptions that Python sees.
#pragma once

#include <stdexcept>

#include "tilesmith/tilesmith.h"

namespace tilesmith::python {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct NoGpuError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(tilesmith_status status) {
  if (status == TILESMITH_OK) return;
  if (status == TILESMITH_BAD_ARGUMENT) throw std::invalid_argument(tilesmith_last_error());
  if (status == TILESMITH_NO_GPU) throw NoGpuError(tilesmith_last_error());
  throw Error(tilesmith_last_error());
}

}  // namespace tilesmith::python
