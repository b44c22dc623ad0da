// The names that Python uses for tilesmith.h's constants: the same as the command line's.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tilesmith::python {

// Each is indexed by its constants.
inline constexpr std::array<std::string_view, 10> kDTypes{"",    "f16",  "bf16", "f32", "tf32",
                                                          "f64", "e4m3", "e5m2", "i8",  "i32"};
inline constexpr std::array<std::string_view, 4> kLayouts{"nn", "nt", "tn", "tt"};
inline constexpr std::array<std::string_view, 5> kActivations{"none", "relu", "gelu", "gelu_tanh",
                                                              "silu"};
inline constexpr std::array<std::string_view, 3> kScales{"none", "tensor", "row"};

inline std::int32_t constant_named(std::string_view name, std::span<const std::string_view> names,
                                   std::string_view what) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<std::int32_t>(i);
  }
  std::string message(what);
  message.append(" is '").append(name).append("'; it must be one of:");
  for (const std::string_view known : names) {
    if (!known.empty()) message.append(" ").append(known);
  }
  throw std::invalid_argument(message);
}

}  // namespace tilesmith::python
