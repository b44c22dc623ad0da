// Reads the JSON files that tuners exchange, gzipped or not. These throw InputError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tuner/files/left_out.hpp"

namespace tilesmith::tuner {

std::string read_whole_file(const std::filesystem::path& file);

/// What can be told without parsing. The parser itself has no limits, and of two members with one
/// key it keeps the later in silence.
struct JsonOutline {
  std::string excess;     ///< The limit that the text is past, or empty.
  std::int64_t line = 0;  ///< Where it went past it, from 0.
  int open_brackets = 0;  ///< At the end.
  std::vector<std::pair<std::int64_t, std::string_view>> repeated_keys;  ///< With their lines.

  void note_repeated_keys(LeftOut& left_out, std::int64_t first_line) const;
};
JsonOutline outline_of_json(std::string_view text);

/// `text` is from the file of `left_out`, and starts on `first_line`. An error names both.
nlohmann::json parse_json(std::string_view text, LeftOut& left_out, std::int64_t first_line = 1);

/// Calls `read` with the value and the number of each line that is not blank, and gives its errors
/// their place.
void read_json_lines(std::string_view text, LeftOut& left_out,
                     const std::function<void(const nlohmann::json&, std::int64_t)>& read);

}  // namespace tilesmith::tuner
