// A YAML document as a plain tree that remembers its lines.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilesmith::jit {

/// Every member that finds something other than it needs throws InputError with file and line.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string place;  ///< "file:line".
  std::string key;    ///< Of an entry of a map.
  std::string key_place;
  std::string text;  ///< Of a scalar.
  bool quoted = false;
  std::vector<YamlNode> children;

  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_at_key(std::string_view message) const;

  [[nodiscard]] const std::string& scalar() const;
  /// Nothing unless this is an unquoted whole number.
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  /// The place of this value among `names`. `what` is their kind: "role".
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& names,
                                   std::string_view what) const;
  /// The numbers of {from, to, step or times}. It stops at one more than `most`.
  [[nodiscard]] std::vector<std::int64_t> range(std::size_t most) const;
  /// A single value counts as a list of one, and null as an empty list.
  [[nodiscard]] std::span<const YamlNode> items() const;
  /// Null counts as an empty map.
  [[nodiscard]] std::span<const YamlNode> entries() const;

  void allow_keys(const std::vector<std::string>& keys) const;
  /// A null node if the key is absent.
  [[nodiscard]] const YamlNode& operator[](std::string_view name) const;
  [[nodiscard]] const YamlNode& required(std::string_view name) const;
  [[nodiscard]] bool is_null() const { return kind == Kind::null; }
};

enum class YamlOf {
  strategy,
  workload,
  /// From a cache, and so taken by the tilesmith that stored it. The first version overlooked a
  /// quote that was never closed, and whatever came after an empty second document.
  stored_strategy
};

/// Refuses duplicate keys, tags, a second document, and trees that are too large or too deep.
YamlNode parse_yaml(const std::string& text, const std::string& origin,
                    YamlOf content = YamlOf::strategy);

}  // namespace tilesmith::jit
