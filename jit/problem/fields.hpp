// The table of a GEMM's fields. Keys, JSON, expressions, distance, `supports`, flags and workload
// columns are made from it. docs/architecture.md has the recipe for a new one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "jit/problem/problem.hpp"

namespace tilesmith::jit {

struct Field {
  /// Stored texts must stay as the first version wrote them, so a new field is `appended`.
  enum class Stored {
    always,
    unless_default,  ///< JSON leaves it out at its default.
    appended,        ///< So do keys and descriptions, which otherwise end in " name=value".
  };

  std::string_view name;
  std::string_view help{};     ///< Empty if it is neither a flag nor a workload's column.
  std::string_view feature{};  ///< What a strategy's `supports` must list once the field is set.
  double distance = 0;  ///< Between two problems that differ in it; for a count, by doubling.
  Stored stored = Stored::always;
  bool fact = true;  ///< Expressions read it by its name, if it is a count, a flag or a choice.
};

/// Calls `visit(field, value...)` for each field, with its value in each of the problems.
template <typename Visit, typename... Problems>
constexpr void visit_fields(const Visit& visit, Problems&... p) {
  using enum Field::Stored;
  constexpr auto kLd = "Elements between rows; default packed";
  constexpr auto kStride = "Elements between a batch's matrices; default packed, 0 shares one";
  visit({.name = "m", .distance = 1}, p.m...);  // These three come from the flag `shape`.
  visit({.name = "n", .distance = 1}, p.n...);
  visit({.name = "k", .distance = 1}, p.k...);
  visit({"dtype", "Of A and B"}, p.dtype...);
  visit({"b_dtype", "Of B, where it is not A's, as for packed weights", "b_dtype", 8, appended},
        p.b_dtype...);
  visit({"out_dtype", "Of C and D; by default the natural one for --dtype", "", 1}, p.out_dtype...);
  visit({"layout", "Default nn; t is stored transposed", "", 2}, p.layout...);
  visit({"alpha", "Default 1"}, p.alpha...);
  visit({"beta", "Default 0"}, p.beta...);
  visit({"device_scalars", "", "device_scalars", 0.25}, p.device_scalars...);
  visit({"lda", kLd}, p.a.ld...);
  visit({"ldb", kLd}, p.b.ld...);
  visit({"ldc", kLd}, p.c.ld...);
  visit({"ldd", kLd}, p.d.ld...);
  visit({"batch", "Default 1", "batch", 1}, p.batch...);
  visit({"stride_a", kStride}, p.a.stride...);
  visit({"stride_b", kStride}, p.b.stride...);
  visit({"stride_c", kStride}, p.c.stride...);
  visit({"stride_d", kStride}, p.d.stride...);
  visit({.name = "pointer_align_a", .fact = false}, p.a.pointer_align...);
  visit({.name = "pointer_align_b", .fact = false}, p.b.pointer_align...);
  visit({.name = "pointer_align_c", .fact = false}, p.c.pointer_align...);
  visit({.name = "pointer_align_d", .fact = false}, p.d.pointer_align...);
  visit({"bias", "Add a bias to each row", "bias", 0.25, always, false}, p.bias...);
  visit({"activation", "Default none", "activation", 0.25}, p.activation...);
  visit({"scale_a", "Default none", "scales", 0.25, unless_default}, p.scale_a...);
  visit({"scale_b", "Default none", "scales", 0.25, unless_default}, p.scale_b...);
  visit({"function", "CUDA source that defines `epilogue(x)`, applied to each element last",
         "function", 0.25, unless_default},
        p.function...);
  visit({"zero_b", "i4 weights have a zero point beside each scale", "zero_b", 0.25, appended},
        p.zero_b...);
  visit({"experts", "B is this many matrices, and offsets on the GPU give each its rows", "experts",
         2, appended},
        p.experts...);
  visit({"grouped_k", "The experts divide k, and each has a D, as for their weights' gradient",
         "grouped_k", 16, appended},
        p.grouped_k...);
  visit({"a_rows", "A has this many rows, and each row of D picks one by index", "gather", 0.125,
         appended},
        p.a_rows...);
  visit({"scale_d", "Multiply each row of D by a factor, last", "scale_d", 0.25, appended},
        p.scale_d...);
  visit({"gate", "D is this of the first half of the n columns, times the second half", "gate", 1,
         appended},
        p.gate...);
  visit(
      {"interleaved", "The gate's halves are the even and the odd columns", "gate", 0.5, appended},
      p.interleaved...);
  visit({"invariant", "A row's bits must not depend on m or on the other rows", "invariant", 0.25,
         appended},
        p.invariant...);
}

inline constexpr Problem kDefaultProblem{};

// A field is a flag (`bool`), a count, a real number (`double`), a choice or a `Function`.
template <typename T>
concept Count = std::is_integral_v<T> && !std::is_same_v<T, bool>;
/// The enumeration of a choice, which may be optional.
template <typename T>
using ChoiceIn = typename decltype(std::optional(T{}))::value_type;
template <typename T>
concept Named = std::is_enum_v<ChoiceIn<T>>;

/// Ignores letter case and knows the usual aliases (fp16, half, bfloat16). Throws InputError.
std::size_t index_named(std::string_view text, std::span<const std::string_view> names,
                        std::string_view noun);
template <Named T>
void parse_into(T& choice, std::string_view text) {
  choice =
      static_cast<ChoiceIn<T>>(index_named(text, names_of(ChoiceIn<T>{}), noun_of(ChoiceIn<T>{})));
}

/// " name=value" for each `appended` field that is not at its default.
std::string appended_fields(const Problem& problem);

/// All that `supports` may list, and the first that the problem needs and `listed` lacks.
std::vector<std::string> feature_names();
std::optional<std::string_view> missing_feature(const Problem& problem,
                                                const std::vector<std::string>& listed);

}  // namespace tilesmith::jit
