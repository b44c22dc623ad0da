// Reads the members of a JSON object. It names the one that is wrong, and says which nobody read.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "jit/strategy/json.hpp"
#include "tuner/files/left_out.hpp"

namespace tilesmith::tuner {

/// Throws InputError with the cause alone, since the caller knows the place. The JSON must outlive
/// it. A member that is null counts as absent.
class JsonObject {
 public:
  /// `what` is for the error if it is no object: "a trial". Line 0 is the whole file.
  JsonObject(const nlohmann::json& json, std::string_view what, LeftOut& left_out,
             std::int64_t line = 0);

  bool has(const std::string& key);
  /// Of any type.
  const nlohmann::json& at(const std::string& key);
  const nlohmann::json& list(const std::string& key);
  JsonObject object(const std::string& key);
  [[nodiscard]] const nlohmann::json& json() const { return *json_; }

  /// These take what `jit::json_as` does.
  template <typename T>
  T get(const std::string& key) {
    return jit::json_as<T>(at(key), key);
  }
  template <typename T>
  T get(const std::string& key, T absent) {
    return has(key) ? get<T>(key) : absent;
  }
  template <typename T>
  std::vector<T> items(const std::string& key) {
    std::vector<T> all;
    for (const auto& item : list(key)) all.push_back(jit::json_as<T>(item, key, /*is_item=*/true));
    return all;
  }
  std::string text(const std::string& key) { return get<std::string>(key); }
  std::string text(const std::string& key, const std::string& absent) { return get(key, absent); }

  /// These note the fields that they do not know.
  jit::Problem problem(const std::string& key);
  jit::Device device(const std::string& key);

  /// Notes each member that was not asked for. `no_data` are those that the format has and that
  /// have no bearing on the result.
  void note_unread(std::initializer_list<std::string_view> no_data = {}) const;

 private:
  void note_unread_beside(const nlohmann::json& known);

  const nlohmann::json* json_;
  LeftOut* left_out_;
  std::int64_t line_;
  std::set<std::string> asked_;
};

}  // namespace tilesmith::tuner
