#include "tuner/formats/input_file.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <nlohmann/json.hpp>
#include <system_error>

#include "jit/error.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kLargestMib = 256;
constexpr int kDeepestNesting = 32;

[[noreturn]] void refuse(std::string_view text, std::size_t offset,
                         const std::filesystem::path& file, std::string_view cause) {
  const auto line = 1 + std::ranges::count(text.substr(0, offset), '\n');
  throw jit::InputError(fmt::format("{}:{}: {}", file.string(), line, cause));
}

}  // namespace

std::string read_input_file(const std::filesystem::path& file) {
  const auto unreadable = [&](std::string_view cause) {
    return jit::InputError(fmt::format("cannot read {}: {}", file.string(), cause));
  };
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> stream(gzopen(file.c_str(), "rb"), gzclose);
  if (!stream) throw unreadable(std::generic_category().message(errno));

  std::string bytes;
  std::string block(1 << 18, '\0');
  for (int count = 0; (count = gzread(stream.get(), block.data(), block.size())) > 0;) {
    if (bytes.size() + count > kLargestMib << 20) {
      throw unreadable(fmt::format("it holds more than the limit of {} MiB", kLargestMib));
    }
    bytes.append(block, 0, count);
  }
  int status = Z_OK;
  gzerror(stream.get(), &status);
  if (status == Z_ERRNO) throw unreadable(std::generic_category().message(errno));
  if (status != Z_OK) throw unreadable("its gzip data is cut short or damaged; copy it again");
  return bytes;
}

void check_json_text(std::string_view text, const std::filesystem::path& file) {
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    refuse(text, zero, file, "UTF-16 or binary; save it as UTF-8 text");
  }
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kDeepestNesting) {
      refuse(text, i, file, "the JSON is nested too deeply");
    }
  }
}

nlohmann::json parse_json(std::string_view text, const std::filesystem::path& file) {
  check_json_text(text, file);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    throw jit::InputError(
        fmt::format("{}: not valid JSON: {:.300}", file.string(), cause_of(error)));
  }
}

std::string_view cause_of(const std::exception& error) {
  const std::string_view message = error.what();
  return message.starts_with("[json.") ? message.substr(message.find(' ') + 1) : message;
}

}  // namespace tilesmith::tuner
