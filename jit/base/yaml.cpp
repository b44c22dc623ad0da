#include "jit/base/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <sstream>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"

namespace tilesmith::jit {
namespace {

using Kind = YamlNode::Kind;

/// yaml-cpp lets the end of the file close a quote. `text` starts with a scalar, or its anchor.
bool has_unclosed_quote(std::string_view text) {
  if (text.starts_with('&')) {
    const std::size_t value = text.find_first_not_of(" \t\n", text.find_first_of(" \t\n"));
    text.remove_prefix(std::min(value, text.size()));
  }
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text.substr(i).starts_with(text[0] == '"' ? "\\" : "''")) {
      ++i;
    } else if (text[i] == text[0]) {
      return false;
    }
  }
  return true;
}

/// Builds the tree from the parser's events, so that limits hold while aliases are expanded.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& text, const std::string& origin, YamlOf content)
      : text_(text), origin_(origin), content_(content) {}

  YamlNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser would report empty documents here for ever.
    if (mark.pos == document_start_) throw YAML::ParserException(mark, "this is out of place");
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(make(Kind::null, mark, "?"), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) make(Kind::null, mark, "?").fail("an alias refers to itself");
    charge_copy(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = make(Kind::scalar, mark, tag);
    node.text = value;
    node.quoted = tag == "!";
    if (node.quoted && content_ != YamlOf::stored_strategy && has_unclosed_quote(from(mark.pos))) {
      node.fail("a quote is never closed; add or remove one");
    }
    if (!node.quoted && !open_.empty() && open_.back().flow &&
        std::ranges::count(value, '(') > std::ranges::count(value, ')')) {
      node.fail(fmt::format(
          "YAML split '{}, ...' at its comma, because it is inside [...] or {{...}}; put the "
          "expression in quotes, or use a block list with one '- item' a line",
          value));
    }
    add(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(make(Kind::list, mark, tag), anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(make(Kind::map, mark, tag), anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    YamlNode node;
    YAML::anchor_t anchor;
    bool flow;
    std::optional<YamlNode> key;  ///< Waiting for its value.
    std::set<std::string> keys;
  };

  [[nodiscard]] std::string_view from(int position) const {
    return text_.substr(std::min(static_cast<std::size_t>(position), text_.size()));
  }

  [[nodiscard]] YamlNode make(Kind kind, const YAML::Mark& mark, const std::string& tag) const {
    YamlNode node;
    node.kind = kind;
    node.place = fmt::format("{}:{}", origin_, mark.line + 1);
    // Quoted text has the tag "!", and so has "! x", which would silently lose its negation.
    if (tag == "!" ? from(mark.pos).starts_with('!') : tag != "?") {
      node.fail("YAML takes a leading '!' for a tag; write 'not', or put the expression in quotes");
    }
    return node;
  }

  static void check_depth(const YamlNode& node, std::size_t depth) {
    if (depth > limits::kYamlDepth) {
      node.fail(fmt::format("nested more than {} deep", limits::kYamlDepth));
    }
  }

  /// The file's size bounds the rest of the tree.
  void charge_copy(const YamlNode& node, std::size_t depth) {
    check_depth(node, depth);
    copied_bytes_ += sizeof(node) + node.text.size() + node.key.size();
    if (copied_bytes_ > limits::kYamlCopiedBytes) {
      node.fail(fmt::format(
          "too large: with its anchors and aliases expanded, the file takes over {} MiB",
          limits::kYamlCopiedBytes / limits::kMiB));
    }
    for (const YamlNode& child : node.children) charge_copy(child, depth + 1);
  }

  void check_start(const YamlNode& node) const {
    check_depth(node, open_.size());
    if (!open_.empty() || node.is_null() || root_.is_null()) return;
    node.fail(fmt::format("a second YAML document{}; a file holds one {}",
                          from(document_start_).starts_with("---")
                              ? ""
                              : " starts here, as the indentation does not match the first line's",
                          content_ == YamlOf::workload ? "workload" : "strategy"));
  }

  void open(YamlNode node, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    check_start(node);
    open_.push_back({std::move(node), anchor, style == YAML::EmitterStyle::Flow, {}, {}});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.node), done.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    check_start(node);
    if (anchor != YAML::NullAnchor) {
      charge_copy(node, open_.size());
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      if (!node.is_null()) root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.node.kind == Kind::list) {
      parent.node.children.push_back(std::move(node));
    } else if (!parent.key) {
      if (!parent.keys.insert(node.scalar()).second) {
        node.fail(fmt::format("duplicate key '{}'; keep one of the two", node.text));
      }
      parent.key = std::move(node);
    } else {
      node.key = parent.key->text;
      node.key_place = parent.key->place;
      if (node.is_null()) node.place = node.key_place;  // Its own mark is at the next token.
      parent.node.children.push_back(std::move(node));
      parent.key.reset();
    }
  }

  std::string_view text_;
  const std::string& origin_;
  YamlOf content_;
  int document_start_ = -1;
  YamlNode root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::size_t copied_bytes_ = 0;
};

[[noreturn]] void fail_expecting(const YamlNode& node, std::string_view expected) {
  if (node.kind == Kind::map && node.children.size() == 1 &&
      node.children[0].key.find('?') != std::string::npos) {
    node.fail("YAML reads 'c ? x : y' as a key and a value; write 'x if c else y'");
  }
  const char* found = node.kind == Kind::null     ? "nothing"
                      : node.kind == Kind::scalar ? "a single value"
                      : node.kind == Kind::list   ? "a list"
                                                  : "a 'key: value' map";
  const std::string subject = node.key.empty() ? "" : fmt::format(" for '{}'", node.key);
  node.fail(fmt::format("expected {}{}, but found {}", expected, subject, found));
}

}  // namespace

void YamlNode::fail(std::string_view message) const {
  throw InputError(fmt::format("{}: {}", place, message));
}

void YamlNode::fail_at_key(std::string_view message) const {
  throw InputError(fmt::format("{}: {}", key_place, message));
}

const std::string& YamlNode::scalar() const {
  if (kind != Kind::scalar) fail_expecting(*this, "a single value");
  return text;
}

std::optional<std::int64_t> YamlNode::integer() const {
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (quoted || error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::size_t YamlNode::choice(const std::vector<std::string>& names, std::string_view what) const {
  const auto found = std::ranges::find(names, scalar());
  if (found == names.end())
    fail(fmt::format("unknown {} '{}'; {}", what, text, suggest(text, names)));
  return found - names.begin();
}

std::vector<std::int64_t> YamlNode::range(std::size_t most) const {
  allow_keys({"from", "to", "step", "times"});
  const auto has = [&](const char* name) { return !(*this)[name].is_null(); };
  const auto number = [&](const char* name) {
    const auto value = required(name).integer();
    if (!value) (*this)[name].fail(fmt::format("'{}' must be a whole number", name));
    return *value;
  };
  const bool geometric = has("times");
  if (geometric && has("step")) fail("give either 'step' or 'times', not both");
  const std::int64_t from = number("from"), to = number("to");
  const std::int64_t by = geometric ? number("times") : has("step") ? number("step") : 1;
  if (geometric && (by < 2 || from < 1)) fail("'times' must be 2 or more, and 'from' 1 or more");
  if (by < 1) fail("'step' must be 1 or more");

  std::vector<std::int64_t> values;
  for (std::int64_t value = from; value <= to && values.size() <= most;) {
    values.push_back(value);
    if (geometric ? __builtin_mul_overflow(value, by, &value)
                  : __builtin_add_overflow(value, by, &value))
      break;
  }
  return values;
}

std::span<const YamlNode> YamlNode::items() const {
  if (kind == Kind::list || is_null()) return children;
  return {this, 1};
}

std::span<const YamlNode> YamlNode::entries() const {
  if (kind != Kind::map && !is_null()) fail_expecting(*this, "'key: value' entries");
  return children;
}

void YamlNode::allow_keys(const std::vector<std::string>& keys) const {
  for (const YamlNode& entry : entries()) {
    if (std::ranges::find(keys, entry.key) == keys.end()) {
      entry.fail_at_key(fmt::format("unknown key '{}'; {}", entry.key, suggest(entry.key, keys)));
    }
  }
}

const YamlNode& YamlNode::operator[](std::string_view name) const {
  static const YamlNode absent;
  for (const YamlNode& entry : entries()) {
    if (entry.key == name) return entry;
  }
  return absent;
}

const YamlNode& YamlNode::required(std::string_view name) const {
  const YamlNode& entry = (*this)[name];
  if (entry.is_null()) fail(fmt::format("'{}' is missing or empty; add it", name));
  return entry;
}

YamlNode parse_yaml(const std::string& text, const std::string& origin, YamlOf content) {
  TreeBuilder builder(text, origin, content);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (int documents = 1; parser.HandleNextDocument(builder); ++documents) {
      if (content == YamlOf::stored_strategy && documents == 2) break;
    }
  } catch (const YAML::Exception& error) {
    // Text from a web page has these, and no editor shows them.
    const std::string_view before = std::string_view(text).substr(0, text.find("\u00A0"));
    const std::string unseen =
        before.size() == text.size()
            ? ""
            : fmt::format("line {} has a no-break space, which is no space to YAML; ",
                          1 + std::ranges::count(before, '\n'));
    throw InputError(fmt::format(
        "{}:{}: not valid YAML ({}); {}indent with spaces, and put an expression in quotes if it "
        "starts with a quote or has brackets inside [...] or {{...}}",
        origin, error.mark.line + 1, error.msg, unseen));
  }
  YamlNode root = builder.take_root();
  if (root.is_null()) throw InputError(origin + ":1: the file is empty");
  return root;
}

}  // namespace tilesmith::jit
