// What the commands' JSON has in common. Slow to compile: for the *_output.cpp files alone.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "jit/strategy/json.hpp"
#include "tuner/run/tune_result.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/workload/workload.hpp"

namespace tilesmith::cli {

using Json = nlohmann::json;

inline void emit(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, const Convert& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

inline Json row_json(const tuner::WorkloadRow& row) {
  Json json = row.problem;
  json["group"] = row.group;
  return json;
}

inline void add_rate(Json& json, const jit::Problem& problem, double time_us) {
  const tuner::Rate rate = tuner::rate_of(problem, time_us);
  json["tflops"] = or_null(rate.tflops);
  if (rate.gbs) json["gbs"] = *rate.gbs;
}

/// `vendor_us` is 0 if cuBLASLt did not run.
inline void add_vendor(Json& json, const jit::Problem& problem, double vendor_us) {
  json["vendor_us"] = vendor_us > 0 ? Json(vendor_us) : Json();
  if (vendor_us > 0) json["yardstick"] = "cuBLASLt" + tuner::yardstick_remark(problem);
}

inline Json timed_json(const tuner::Timed& timed) {
  return {{"strategy", timed.strategy},
          {"config", jit::config_to_json(timed.config)},
          {"time_us", timed.time_us}};
}

}  // namespace tilesmith::cli
