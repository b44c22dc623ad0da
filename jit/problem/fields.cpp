#include "jit/problem/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "jit/base/error.hpp"
#include "jit/base/suggest.hpp"
#include "jit/problem/packing.hpp"

namespace tilesmith::jit {
namespace {

// A strategy that lists `activation`, or `scales` and `group_scales`, knows only these, and would
// take a new one for another.
static_assert(kActivationNames.size() == 5 && kScaleNames.size() == 7,
              "make `missing_feature` ask for a new feature for the new value");

constexpr bool appended_fields_are_guarded() {
  bool guarded = true;
  visit_fields(
      [&](const Field& field, const auto&) {
        if (field.stored == Field::Stored::appended)
          guarded &= !field.feature.empty() && field.distance > 0;
      },
      kDefaultProblem);
  return guarded;
}
static_assert(appended_fields_are_guarded(),
              "without a feature and a distance, kernels that ignore the field would serve it");

}  // namespace

std::size_t index_named(std::string_view text, std::span<const std::string_view> names,
                        std::string_view noun) {
  std::string name(text);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "identity") name = "none";
  if (name == "swish") name = "silu";
  for (const TypeInfo& type : kTypes) {
    const bool is_alias = name == type.array_name || std::ranges::count(type.aliases, name) > 0;
    if (is_alias && !name.empty()) name = type.name;
  }
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  throw InputError(
      fmt::format("unknown {} '{}'; {}", noun, text, suggest(text, {names.begin(), names.end()})));
}

DType parse_dtype(std::string_view text) {
  return static_cast<DType>(index_named(text, kTypeNames, "type"));
}

std::string appended_fields(const Problem& problem) {
  std::string text;
  visit_fields(
      [&]<typename T>(const Field& field, const T& value, const T& usual) {
        if (field.stored != Field::Stored::appended || value == usual) return;
        if constexpr (Named<T>) {
          text += fmt::format(" {}={}", field.name, name_of(std::optional(value).value()));
        } else if constexpr (std::is_pointer_v<T>) {
          text += fmt::format(" {}={}", field.name, value->hash);
        } else {
          text += fmt::format(" {}={}", field.name, value);
        }
      },
      problem, kDefaultProblem);
  return text;
}

std::vector<std::string> feature_names() {
  std::vector<std::string> names{"alpha_beta", "strides"};
  visit_fields(
      [&](const Field& field, const auto&) {
        if (!field.feature.empty() && std::ranges::count(names, field.feature) == 0)
          names.emplace_back(field.feature);
      },
      kDefaultProblem);
  names.emplace_back("group_scales");
  return names;
}

std::optional<std::string_view> missing_feature(const Problem& problem,
                                                const std::vector<std::string>& listed) {
  std::optional<std::string_view> missing;
  const auto need = [&](std::string_view feature, bool needed) {
    if (needed && !missing && std::ranges::find(listed, feature) == listed.end()) missing = feature;
  };
  need("alpha_beta", !problem.device_scalars && (problem.alpha != 1 || problem.beta != 0));
  for (const Operand operand : kOperands) {
    const std::int64_t packed = std::max<std::int64_t>(stored_extent(problem, operand).cols, 1);
    need("strides",
         problem.placement(operand).ld > packed && (operand != Operand::c || problem.reads_c()));
  }
  visit_fields(
      [&]<typename T>(const Field& field, const T& value, const T& usual) {
        if (field.feature.empty()) return;
        if constexpr (Count<T>) {
          need(field.feature, value > usual);  // An empty batch needs nothing.
        } else if constexpr (std::is_same_v<T, Scale>) {
          need(group_size(value) == 0 ? field.feature : "group_scales", value != usual);
        } else {
          need(field.feature, value != usual);
        }
      },
      problem, kDefaultProblem);
  return missing;
}

}  // namespace tilesmith::jit
