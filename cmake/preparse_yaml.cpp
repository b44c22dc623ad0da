// preparse_yaml OUTPUT FILE...: writes the files' trees for `tree_of` in
// jit/strategy/fragments.cpp. Each follows the hash of its text. Its fields end in a zero byte, and
// its places name no file.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <span>

#include "jit/base/hash.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/text_file.hpp"
#include "jit/base/yaml.hpp"

using namespace tilesmith;

void write_tree(const jit::YamlNode& node, std::ostream& out) {
  out << static_cast<int>(node.kind) << node.quoted << node.children.size() << '\0';
  for (const std::string& place : {node.place, node.key_place}) {
    out << place.substr(std::min(place.rfind(':'), place.size())) << '\0';
  }
  out << node.key << '\0' << node.text << '\0';
  for (const jit::YamlNode& child : node.children) write_tree(child, out);
}

int main(int argc, char** argv) try {
  std::ofstream out(argv[1], std::ios::binary);
  for (const char* file : std::span(argv, argc).subspan(2)) {
    const std::string text = jit::read_text_file(file, limits::kStrategyBytes);
    write_tree(jit::parse_yaml(text, file), out << jit::hash_hex(text));
  }
  return out.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
