#include "tuner/files/json_object.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "jit/problem/fields.hpp"

namespace tilesmith::tuner {

using Json = nlohmann::json;

JsonObject::JsonObject(const Json& json, std::string_view what, LeftOut& left_out,
                       std::int64_t line)
    : json_(&json), left_out_(&left_out), line_(line) {
  if (!json.is_object()) jit::refuse_json(what, "an object", json);
}

bool JsonObject::has(const std::string& key) {
  asked_.insert(key);
  return json_->contains(key) && !json_->at(key).is_null();
}

const Json& JsonObject::at(const std::string& key) {
  asked_.insert(key);
  if (!json_->contains(key)) throw jit::InputError(fmt::format("'{:.200}' is missing", key));
  return json_->at(key);
}

const Json& JsonObject::list(const std::string& key) {
  const Json& value = at(key);
  if (!value.is_array()) jit::refuse_json(fmt::format("'{}'", key), "a list", value);
  return value;
}

JsonObject JsonObject::object(const std::string& key) {
  return {at(key), fmt::format("'{}'", key), *left_out_, line_};
}

jit::Problem JsonObject::problem(const std::string& key) {
  JsonObject given = object(key);
  const auto problem = given.json().get<jit::Problem>();
  if (given.json().contains("signature")) {  // Another operation, which names its own sizes.
    const Json written = problem;
    given.object("sizes").note_unread_beside(written.at("sizes"));
    given.note_unread_beside(written);
    return problem;
  }
  jit::visit_fields([&](const jit::Field& field) {
    if (given.json().contains(field.name)) given.asked_.emplace(field.name);
  });
  given.note_unread();
  return problem;
}

jit::Device JsonObject::device(const std::string& key) {
  JsonObject given = object(key);
  auto device = given.json().get<jit::Device>();
  given.note_unread_beside(device);
  return device;
}

void JsonObject::note_unread_beside(const Json& known) {
  for (const auto& member : known.items()) asked_.insert(member.key());
  note_unread();
}

void JsonObject::note_unread(std::initializer_list<std::string_view> no_data) const {
  for (const auto& member : json_->items()) {
    if (asked_.contains(member.key()) || std::ranges::count(no_data, member.key()) > 0) continue;
    left_out_->note(line_, "value", fmt::format("no field is called '{:.200}'", member.key()));
  }
}

}  // namespace tilesmith::tuner
