#include "jit/strategy/source_scan.hpp"

#include <algorithm>
#include <cctype>
#include <unordered_set>

namespace tilesmith::jit {
namespace {

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

std::size_t size_through(std::string_view rest, std::string_view end, std::size_t from) {
  const std::size_t at = rest.find(end, from);
  return at == std::string_view::npos ? rest.size() : at + end.size();
}

/// The size of the comment, literal, word, run of spaces or other character at the start of `rest`.
std::size_t token_size(std::string_view rest) {
  if (rest[0] == ' ') return std::min(rest.find_first_not_of(' '), rest.size());
  if (rest.starts_with("//")) return size_through(rest, "\n", 2);
  if (rest.starts_with("/*")) return size_through(rest, "*/", 2);
  if (rest.starts_with("##")) return 2;
  if (rest.starts_with("R\"")) {
    const std::size_t open = size_through(rest, "(", 2);
    return size_through(rest, std::string(")").append(rest.substr(2, open - 3)) + '"', open);
  }
  std::size_t size = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (size < rest.size() && rest[size] != rest[0] && rest[size] != '\n') {
      size += rest[size] == '\\' ? 2 : 1;
    }
    return std::min(size + 1, rest.size());
  }
  if (!is_word(rest[0])) return 1;
  const bool number = std::isdigit(static_cast<unsigned char>(rest[0])) != 0;
  while (size < rest.size() && (is_word(rest[size]) || (number && rest[size] == '\''))) ++size;
  return size;
}

}  // namespace

SourceScan scan_source(std::string_view text) {
  SourceScan scan;
  std::string_view last, before_last;
  std::unordered_set<std::string_view> words;
  int line = 1;
  std::size_t counted = 0;  // Where that line was reached.
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    std::string_view token = rest.substr(0, token_size(rest));
    const char first = token[0];
    if (before_last == "#" && last == "include" && (first == '"' || first == '<')) {
      const std::size_t end = rest.find_first_of(first == '"' ? "\"\n" : ">\n", 1);
      if (end != std::string_view::npos && rest[end] != '\n') {
        token = rest.substr(0, end + 1);
        line += static_cast<int>(std::count(&text[counted], &text[at], '\n'));
        counted = at;
        scan.includes.push_back({at, line, std::string(rest.substr(1, end - 1)), first == '"'});
      }
    } else if (before_last == "_Pragma" && first == '"') {
      // Macros are expanded in a pragma, although it is written as a string.
      scan.identifiers.merge(scan_source(token.substr(1, token.size() - 2)).identifiers);
    } else if (is_word(first)) {
      if (words.insert(token).second) scan.identifiers.emplace(token);
    } else if (token == "##") {
      scan.pastes_tokens = true;
    }
    if (std::isspace(static_cast<unsigned char>(first)) == 0 && !token.starts_with("/*")) {
      before_last = last;
      last = token;
    }
    at += token.size();
  }
  return scan;
}

std::string with_bracketed_includes(std::string text) {
  for (const SourceScan::Include& directive : scan_source(text).includes) {
    text[directive.offset] = '<';
    text[directive.offset + directive.name.size() + 1] = '>';
  }
  return text;
}

}  // namespace tilesmith::jit
