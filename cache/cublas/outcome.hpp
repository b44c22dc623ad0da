// What became of a cuBLAS call.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilesmith::cublas {

/// All but the first are reasons for passing it on.
enum class Outcome : std::uint8_t {
  served,
  untuned,
  vendor_faster,
  preparing,
  types,
  options,
  not_invariant,
  trivial,
  invalid,
  workspace,
  failed,
};

struct OutcomeWords {
  std::string_view name;  ///< In JSON.
  std::string_view meaning;
};

inline constexpr std::array<OutcomeWords, 11> kOutcomes{{
    {"served", "served"},
    {"untuned", "not tuned"},
    {"vendor_faster", "cuBLAS was faster in tuning"},
    {"preparing", "the kernel was being compiled or loaded"},
    {"types", "types, an epilogue or scales that tilesmith lacks"},
    {"options", "a math mode, algorithm or SM target that only cuBLAS follows"},
    {"not_invariant", "only 16-bit and fp8 inputs can be invariant"},
    {"trivial", "nothing to multiply"},
    {"invalid", "arguments that are cuBLAS's to judge"},
    {"workspace", "no workspace was to be had"},
    {"failed", "tilesmith failed"},
}};
static_assert(kOutcomes.size() == static_cast<std::size_t>(Outcome::failed) + 1);

}  // namespace tilesmith::cublas
