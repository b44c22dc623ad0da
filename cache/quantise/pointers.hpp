// Checks a pointer that a job will follow.
#pragma once

#include <fmt/core.h>

#include <cstdint>

#include "jit/base/error.hpp"

namespace tilesmith::cache {

inline void check_pointer(const char* owner, const char* name, const void* pointer, int align) {
  if (pointer == nullptr) throw jit::InputError(fmt::format("{}{} is null", owner, name));
  if (reinterpret_cast<std::uintptr_t>(pointer) % align != 0)
    throw jit::InputError(fmt::format("{}{} must be aligned to {} bytes", owner, name, align));
}

}  // namespace tilesmith::cache
