#include "jit/strategy/fragments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "jit/base/embedded.hpp"
#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/base/limits.hpp"

namespace tilesmith::jit {

/// One file, from cmake/preparse_yaml.cpp.
std::span<const EmbeddedFile> preparsed_files();

namespace {

void read_preparsed(YamlNode& node, const char*& at, const std::string& origin) {
  const auto field = [&] { return std::exchange(at, at + std::strlen(at) + 1); };
  const char* head = field();
  node.kind = static_cast<YamlNode::Kind>(head[0] - '0');
  node.quoted = head[1] == '1';
  node.place = origin + field();
  node.key_place = origin + field();
  node.key = field();
  node.text = field();
  node.children.resize(std::stoul(head + 2));
  for (YamlNode& child : node.children) read_preparsed(child, at, origin);
}

/// yaml-cpp would take a third of an application's first call, so the build parses the built-in
/// files. They are known by their text, which also finds the copies that caches hold.
YamlNode tree_of(const YamlFile& file, YamlOf content = YamlOf::strategy) {
  const std::string_view trees = preparsed_files()[0].text;
  const std::string hash = hash_hex(file.text);
  const std::size_t start = trees.find(hash);
  if (start == std::string_view::npos) return parse_yaml(file.text, file.location.path, content);
  const char* at = &trees[start + hash.size()];
  YamlNode root;
  read_preparsed(root, at, file.location.path);
  return root;
}

// The keys that several files may add to.
constexpr std::array<std::string_view, 5> kLists{"applies", "supports", "constraints", "focus",
                                                 "launch"};
constexpr std::array<std::string_view, 6> kMaps{"parameters", "derived",     "default",
                                                "workspace",  "tensor_maps", "structs"};

[[noreturn]] void fail_twice(const YamlNode& entry, const std::string& first_place) {
  entry.fail_at_key(
      fmt::format("'{}' is also given at {}; keep one of the two", entry.key, first_place));
}

void merge(YamlNode& into, const YamlNode& more) {
  if (std::ranges::count(kLists, more.key) > 0) {
    if (into.kind != YamlNode::Kind::list) into.children = std::vector{into};
    into.kind = YamlNode::Kind::list;
    into.children.insert(into.children.end(), more.items().begin(), more.items().end());
    return;
  }
  if (std::ranges::count(kMaps, more.key) == 0) fail_twice(more, into.key_place);
  std::unordered_map<std::string_view, const YamlNode*> earlier;
  for (const YamlNode& entry : into.entries()) earlier[entry.key] = &entry;
  for (const YamlNode& entry : more.entries()) {
    if (earlier.contains(entry.key)) fail_twice(entry, earlier[entry.key]->key_place);
  }
  into.children.insert(into.children.end(), more.children.begin(), more.children.end());
}

class Composer {
 public:
  explicit Composer(const FragmentReader& read) : read_(read) {}

  Composition run(const YamlFile& file, YamlOf content) {
    keep(file);
    result_.root = tree_of(file, content);
    follow(YamlNode(result_.root["include"]), file.location);
    return std::move(result_);
  }

 private:
  void keep(const YamlFile& file) {
    result_.files.push_back(file);
    bytes_ += file.text.size();
    if (bytes_ <= limits::kStrategyBytes) return;
    throw InputError(fmt::format("{}: larger than the limit of {} KiB{}",
                                 result_.files[0].location.path.string(),
                                 limits::kStrategyBytes / limits::kKiB,
                                 result_.files.size() > 1 ? ", with its fragments" : ""));
  }

  void follow(const YamlNode& names, const Location& from) {
    for (const YamlNode& name : names.items()) {
      if (result_.files.size() > limits::kFragments) {
        name.fail(fmt::format("more than {} includes in one strategy", limits::kFragments));
      }
      const YamlFile file = read_(name, from);
      keep(file);
      const std::string path = file.location.path.string();
      if (finished_.contains(path)) continue;
      if (!started_.insert(path).second) {
        name.fail(fmt::format("'{}' includes itself, directly or through others", name.text));
      }
      const YamlNode fragment = tree_of(file);
      for (const YamlNode& section : fragment.entries()) add(section);
      follow(fragment["include"], file.location);
      finished_.insert(path);
    }
  }

  void add(const YamlNode& section) {
    if (section.key == "name" || section.key == "source") {
      section.fail_at_key(
          fmt::format("a fragment has no '{}'; include only parts of a strategy, not a whole one",
                      section.key));
    }
    if (section.is_null() || section.key == "include" || section.key == "description") return;
    std::vector<YamlNode>& sections = result_.root.children;
    const auto earlier = std::ranges::find(sections, section.key, &YamlNode::key);
    if (earlier == sections.end()) {
      sections.push_back(section);
    } else if (earlier->is_null()) {
      *earlier = section;
    } else {
      merge(*earlier, section);
    }
  }

  const FragmentReader& read_;
  Composition result_;
  std::set<std::string> started_, finished_;
  std::size_t bytes_ = 0;
};

}  // namespace

YamlFile read_fragment(const YamlNode& name, const Location& from) {
  auto found = find_source(name.scalar(), from, kFragmentFolder);
  if (!found) {
    name.fail(fmt::format(
        "the fragment '{}' is neither beside this file nor built in; check its name", name.text));
  }
  if (!found->builtin) found->path = std::filesystem::canonical(found->path);
  return {*found, text_of(*found, limits::kStrategyBytes)};
}

Composition compose(const YamlFile& file, const FragmentReader& read, YamlOf content) {
  return Composer(read).run(file, content);
}

}  // namespace tilesmith::jit
