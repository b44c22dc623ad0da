#include "python/native/types.hpp"

#include <fmt/core.h>

#include <string>

#include "python/native/names.hpp"

namespace tilesmith::python {

namespace nb = nanobind;

std::int32_t dtype_of(const char* name, const Array& array) {
  const nb::dlpack::dtype given = array.dtype();
  for (std::int32_t i = 0; i < std::ssize(jit::kTypes); ++i) {
    const jit::TypeInfo& type = jit::kTypes[i];
    if (given.code == type.dlpack_code && given.bits == type.bits && given.lanes == 1)
      return TILESMITH_F16 + i;
  }
  std::string known;
  for (const jit::TypeInfo& type : jit::kTypes) {
    if (!type.array_name.empty()) known.append(known.empty() ? "" : ", ").append(type.array_name);
  }
  throw nb::type_error(
      fmt::format("{} must be {}", name, known.replace(known.rfind(','), 1, " or")).c_str());
}

void require_dtype(const char* name, const Array& array, std::int32_t dtype, const char* reason) {
  if (!array.is_valid() || dtype_of(name, array) == dtype) return;
  throw nb::type_error(fmt::format("{} is {}, but {} {}", name, type_name(dtype_of(name, array)),
                                   reason, type_name(dtype))
                           .c_str());
}

}  // namespace tilesmith::python
