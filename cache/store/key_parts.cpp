#include "cache/store/key_parts.hpp"

#include <charconv>

namespace tilesmith::cache {
namespace {

constexpr std::string_view kBatchLabel = " batch=";
constexpr std::array<std::string_view, 5> kSizeLabels{" m=", " n=", " k=", kBatchLabel, " a_rows="};

}  // namespace

KeySizes split_key(const std::string& key, std::string& family) {
  KeySizes sizes{};
  std::string_view rest = key;
  family.clear();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t label = rest.find(kSizeLabels[i]);
    if (label == std::string_view::npos) break;
    const char* digits = rest.data() + label + kSizeLabels[i].size();
    const char* end = rest.data() + rest.size();
    family.append(rest.data(), digits);
    rest = {std::from_chars(digits, end, sizes[i]).ptr, end};
  }
  family.append(rest);
  return sizes;
}

std::string join_key(const KeySizes& sizes, std::string family) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t label = family.find(kSizeLabels[i]);
    if (label == std::string::npos) break;
    family.insert(label + kSizeLabels[i].size(), std::to_string(sizes[i]));
  }
  return family;
}

std::string_view kind_of(std::string_view family) {
  const std::size_t batch = family.find(kBatchLabel);
  return family.substr(0, batch != std::string_view::npos ? batch : family.find(' '));
}

}  // namespace tilesmith::cache
