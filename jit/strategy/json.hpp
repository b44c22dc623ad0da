// JSON forms of the values that cross process and file boundaries.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "jit/expression/value.hpp"
#include "jit/problem/device.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::jit {

/// Throws InputError: "'m' must be a number, not true".
[[noreturn]] void refuse_json(std::string_view what, std::string_view kind,
                              const nlohmann::json& value);

/// The member `key`, or with `is_item` an item of it, as a bool, int, double or std::string. A
/// value of another kind is refused.
template <typename T>
T json_as(const nlohmann::json& value, std::string_view key, bool is_item = false);

/// Flat, with the names of the command line's flags. Absent fields take their defaults, but m, n
/// and k have none.
void to_json(nlohmann::json& json, const Problem& problem);
void from_json(const nlohmann::json& json, Problem& problem);

void to_json(nlohmann::json& json, const Device& device);
void from_json(const nlohmann::json& json, Device& device);

Value value_from_json(const nlohmann::json& json, std::string_view parameter);
nlohmann::json config_to_json(const Configuration& config);
Configuration config_from_json(const nlohmann::json& json);

}  // namespace tilesmith::jit
