#include "jit/strategy/json.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/problem/fields.hpp"
#include "jit/problem/operation.hpp"
#include "jit/strategy/signature.hpp"

namespace tilesmith::jit {
namespace {

using Json = nlohmann::json;

/// It serves both reading and writing.
template <typename D, typename Visit>
void device_fields(D& device, const Visit& visit) {
  visit("name", device.name);
  visit("arch", device.arch);
  visit("sm_count", device.sm_count);
  visit("l2_bytes", device.l2_bytes);
  visit("memory_bandwidth_gbs", device.memory_bandwidth_gbs);
  visit("shared_memory_per_block", device.shared_memory_per_block);
  visit("shared_memory_per_sm", device.shared_memory_per_sm);
  visit("max_threads_per_block", device.max_threads_per_block);
  visit("max_threads_per_sm", device.max_threads_per_sm);
  visit("registers_per_sm", device.registers_per_sm);
}

void require_object(const Json& json, const std::string& what) {
  if (!json.is_object()) throw InputError(what + " must be an object, not " + json.type_name());
}

/// Also 16.0, as other programs write a count.
template <typename T>
bool is_whole(const Json& value) {
  if (value.is_number_unsigned()) return std::in_range<T>(value.get<std::uint64_t>());
  if (value.is_number_integer()) return std::in_range<T>(value.get<std::int64_t>());
  const double real = value.is_number() ? value.get<double>() : 0.5;
  return real == std::trunc(real) && std::abs(real) <= 0x1p53 &&
         std::in_range<T>(static_cast<std::int64_t>(real));
}

struct Reader {
  const Json& json;

  template <typename T>
  void operator()(std::string_view key, T& field) const {
    const auto found = json.find(key);
    if (found == json.end()) return;
    if constexpr (Named<T>) {
      parse_into(field, json_as<std::string>(*found, key));
    } else if constexpr (std::is_pointer_v<T>) {
      field = function_from(json_as<std::string>(*found, key));
    } else {
      field = json_as<T>(*found, key);
    }
  }
};

Json operation_json(const Problem& problem) {
  const Operation& operation = *problem.operation;
  Json json{{"operation", operation.full_name},
            {"signature", operation.signature},
            {"dtype", name_of(problem.dtype)},
            {"align", problem.buffer_align}};
  for (std::size_t i = 0; i < operation.size_names.size(); ++i) {
    json["sizes"][operation.size_names[i]] = problem.sizes[i];
  }
  return json;
}

Problem operation_problem(const Json& json) {
  const Reader read{json};
  std::string signature;
  read("signature", signature);
  const Operation& operation = *operation_from(signature);
  DType dtype = operation.default_dtype();
  read("dtype", dtype);
  int align = 16;
  read("align", align);
  const Json given = json.value("sizes", Json());
  Sizes sizes{};
  for (std::size_t i = 0; i < operation.size_names.size(); ++i) {
    const std::string& name = operation.size_names[i];
    if (!given.contains(name)) throw InputError("'sizes' lacks '" + name + "'");
    Reader{given}(name, sizes[i]);
  }
  return problem_of(operation, sizes, dtype, align);
}

}  // namespace

void refuse_json(std::string_view what, std::string_view kind, const Json& value) {
  const std::string shown = value.is_array()    ? "a list"
                            : value.is_object() ? "an object"
                                                : value.dump();
  throw InputError(fmt::format("{} must be {}, not {:.60}", what, kind, shown));
}

template <typename T>
T json_as(const Json& value, std::string_view key, bool is_item) {
  const auto require = [&](bool fits, const char* kind) {
    if (!fits) refuse_json(fmt::format("{}'{}'", is_item ? "each of " : "", key), kind, value);
  };
  if constexpr (std::is_same_v<T, bool>) {
    require(value.is_boolean(), "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    require(is_whole<T>(value), "a whole number in range");
  } else if constexpr (std::is_floating_point_v<T>) {
    require(value.is_number(), "a number");
  } else {
    require(value.is_string(), "a string");
  }
  return value.get<T>();
}
template bool json_as(const Json&, std::string_view, bool);
template int json_as(const Json&, std::string_view, bool);
template double json_as(const Json&, std::string_view, bool);
template std::string json_as(const Json&, std::string_view, bool);

void to_json(Json& json, const Problem& problem) {
  if (!problem.is_gemm()) {
    json = operation_json(problem);
    return;
  }
  json = Json::object();
  visit_fields(
      [&]<typename T>(const Field& field, const T& value, const T& usual) {
        if (field.stored != Field::Stored::always && value == usual) return;
        Json& stored = json[std::string(field.name)];
        if constexpr (Named<T>) {
          stored = name_of(std::optional(value).value());
        } else if constexpr (std::is_pointer_v<T>) {
          stored = value->source;
        } else {
          stored = value;
        }
      },
      problem, kDefaultProblem);
}

void from_json(const Json& json, Problem& problem) {
  require_object(json, "a problem");
  if (json.contains("signature")) {
    problem = operation_problem(json);
    return;
  }
  Problem parsed;
  visit_fields([&](const Field& field, auto& value) { Reader{json}(field.name, value); }, parsed);
  for (const char* size : {"m", "n", "k"}) {
    if (!json.contains(size)) throw InputError(std::string(size) + " is missing");
  }
  if (!json.contains("out_dtype")) parsed.out_dtype = default_out_dtype(parsed.dtype);
  problem = completed(parsed);
}

void to_json(Json& json, const Device& device) {
  json = Json::object();
  device_fields(device, [&](const std::string& key, const auto& field) { json[key] = field; });
}

void from_json(const Json& json, Device& device) {
  require_object(json, "a device");
  device = {};
  device_fields(device, Reader{json});
}

Value value_from_json(const Json& json, std::string_view parameter) {
  if (json.is_boolean()) return json.get<bool>();
  if (is_whole<std::int64_t>(json)) return json.get<std::int64_t>();
  if (json.is_string()) return json.get<std::string>();
  refuse_json(fmt::format("parameter '{}'", parameter), "a whole number, a boolean or a string",
              json);
}

Json config_to_json(const Configuration& config) {
  Json json = Json::object();
  for (const auto& [name, value] : config) {
    json[name] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return json;
}

Configuration config_from_json(const Json& json) {
  require_object(json, "a configuration");
  Configuration config;
  for (const auto& [name, value] : json.items()) config[name] = value_from_json(value, name);
  return config;
}

}  // namespace tilesmith::jit
