#include "tuner/bench/config_text.hpp"

#include <charconv>

namespace tilesmith::tuner {
namespace {

constexpr const char* kSeparators = " ,\t\r\n";

jit::Value value_from_text(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ptr == end && parsed.ec == std::errc() ? jit::Value(number) : jit::Value(text);
}

}  // namespace

// A value may hold separators but no '=', so each '=' marks the word that begins a setting.
std::vector<std::string> split_settings(std::string_view text) {
  constexpr std::size_t kNone = std::string_view::npos;
  std::vector<std::string> settings;
  const auto add = [&](std::string_view setting) {
    const std::size_t first = setting.find_first_not_of(kSeparators);
    if (first == kNone) return;
    settings.emplace_back(setting.substr(first, setting.find_last_not_of(kSeparators) + 1 - first));
  };
  std::size_t begin = 0;
  for (std::size_t equals = text.find('='); equals != kNone; equals = text.find('=', equals + 1)) {
    const std::size_t gap = text.find_last_of(kSeparators, equals);
    if (gap == kNone || gap + 1 == equals) continue;
    add(text.substr(begin, gap - begin));
    begin = gap;
  }
  add(text.substr(begin));
  return settings;
}

jit::Configuration config_from_text(std::string_view text) {
  jit::Configuration config;
  for (const std::string& setting : split_settings(text)) {
    const std::size_t equals = setting.find('=');
    config[setting.substr(0, equals)] = value_from_text(setting.substr(equals + 1));
  }
  return config;
}

}  // namespace tilesmith::tuner
