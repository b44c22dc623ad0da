#include "tuner/files/json_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/text_file.hpp"
#include "tuner/files/input_file.hpp"

namespace tilesmith::tuner {
namespace {

[[noreturn]] void refuse(const LeftOut& file, std::int64_t line, std::string_view cause) {
  throw jit::InputError(fmt::format("{}:{}: {}", file.file_name(), line, cause));
}

/// What follows `start` in the library's message, up to `end` if that is there.
std::string_view part_of(std::string_view message, std::string_view start, std::string_view end) {
  if (const auto at = message.find(start); at != std::string_view::npos)
    message.remove_prefix(at + start.size());
  return message.substr(0, message.find(end));
}

}  // namespace

std::string read_whole_file(const std::filesystem::path& file) {
  InputFile input(file);
  std::string bytes;
  while (input.append_to(bytes, std::size_t{1} << 18)) {
    if (bytes.size() > limits::kExchangedFileBytes) {
      throw jit::InputError(fmt::format("{}: larger than the limit of {} MiB", file.string(),
                                        limits::kExchangedFileBytes / limits::kMiB));
    }
  }
  return bytes;
}

JsonOutline outline_of_json(std::string_view text) {
  // About what the parser allocates.
  constexpr std::size_t kValueBytes = 16, kContainerBytes = 48, kKeyBytes = 72;
  std::size_t tree_bytes = 0;
  JsonOutline outline;
  int& depth = outline.open_brackets;
  std::vector<std::set<std::string_view>> keys;  // Of each bracket that is open.
  std::string_view last_string;
  for (std::size_t i = 0; i < text.size() && outline.excess.empty(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const std::size_t start = ++i;
      while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
      last_string = text.substr(start, i - start);
    } else if (c == '\n') {
      ++outline.line;
    } else if (c == ']' || c == '}') {
      --depth;
      if (!keys.empty()) keys.pop_back();
    } else if (c == '[' || c == '{') {
      ++depth;
      keys.emplace_back();
      tree_bytes += kContainerBytes;
    } else if (c == ',') {
      tree_bytes += kValueBytes;
    } else if (c == ':') {
      tree_bytes += kKeyBytes;
      if (!keys.empty() && !keys.back().insert(last_string).second)
        outline.repeated_keys.emplace_back(outline.line, last_string);
    }
    if (std::ssize(keys) > limits::kJsonDepth) {
      outline.excess =
          fmt::format("the JSON is nested too deeply; the limit is {}", limits::kJsonDepth);
    } else if (tree_bytes > limits::kJsonTreeBytes) {
      outline.excess =
          fmt::format("the JSON has too many values: they would take over {} MiB of memory",
                      limits::kJsonTreeBytes / limits::kMiB);
    }
  }
  return outline;
}

void JsonOutline::note_repeated_keys(LeftOut& left_out, std::int64_t first_line) const {
  for (const auto& [line, key] : repeated_keys) {
    left_out.note(first_line + line, "value",
                  fmt::format("'{:.200}' is given twice, and the later counts", key));
  }
}

nlohmann::json parse_json(std::string_view text, LeftOut& left_out, std::int64_t first_line) {
  const auto line_at = [&](std::size_t offset) {
    return first_line + std::ranges::count(text.substr(0, offset), '\n');
  };
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    refuse(left_out, line_at(zero), "UTF-16 or binary; save it as UTF-8 text");
  }
  const JsonOutline outline = outline_of_json(text);
  if (!outline.excess.empty()) refuse(left_out, first_line + outline.line, outline.excess);
  outline.note_repeated_keys(left_out, first_line);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    refuse(left_out, line_at(before.size()),
           fmt::format("not valid JSON at column {}: {}", before.size() - before.rfind('\n'),
                       part_of(error.what(), " - ", "; last read")));
  } catch (const nlohmann::json::out_of_range& error) {  // It has the number, but not its place.
    const std::string_view number = part_of(error.what(), "'", "'");
    refuse(left_out, line_at(text.find(number)),
           fmt::format("the number {:.60} is too large", number));
  }
}

void read_json_lines(std::string_view text, LeftOut& left_out,
                     const std::function<void(const nlohmann::json&, std::int64_t)>& read) {
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.size() > limits::kLineBytes) {
      refuse(left_out, number,
             fmt::format("the line is longer than {} MiB", limits::kLineBytes / limits::kMiB));
    }
    if (jit::without_byte_order_mark(line).find_first_not_of(" \t\r") == std::string_view::npos)
      continue;
    const nlohmann::json json = parse_json(line, left_out, number);
    try {
      read(json, number);
    } catch (const std::exception& error) {
      refuse(left_out, number, error.what());
    }
  }
}

}  // namespace tilesmith::tuner
