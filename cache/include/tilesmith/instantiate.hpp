// C++17 over instantiate.h: a template's arguments are written as types, at the call.
#pragma once

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "tilesmith/instantiate.h"
#include "tilesmith/tilesmith.hpp"

/// Makes the declarations here, and keeps their text as the string `name` for a kernel's source.
#define TILESMITH_SHARE(name, ...) \
  __VA_ARGS__                      \
  inline constexpr const char* name = #__VA_ARGS__ "\n"

namespace tilesmith {

/// A template argument that is not a type: `Value<4>` stands for 4.
template <auto>
struct Value {};

namespace detail {

/// `typeid` alone would drop const, volatile and references.
template <typename>
struct Exactly {};

/// The text between the outer brackets of a template's instance.
inline std::string argument_of(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) throw Error(TILESMITH_FAILED, "a type's name is too long to be demangled");
  std::string text = demangled.get();
  // Not C++, and a name in an unnamed namespace is found without it.
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (auto at = text.find(kUnnamed); at != std::string::npos; at = text.find(kUnnamed, at)) {
    text.erase(at, kUnnamed.size());
  }
  const std::size_t first = text.find('<') + 1;
  return text.substr(first, text.find_last_not_of(' ', text.size() - 2) + 1 - first);
}

template <typename T>
std::string spelling(Exactly<T> type) {
  return argument_of(typeid(type));
}

template <auto V>
std::string spelling(Exactly<Value<V>> /*value*/) {
  return argument_of(typeid(Value<V>));
}

}  // namespace detail

/// "scale<Outer<float>, 4>" for `name_expression<Outer<float>, Value<4>>("scale")`.
template <typename... Arguments>
std::string name_expression(std::string name) {
  if constexpr (sizeof...(Arguments) > 0) {
    const char* separator = "<";
    for (const std::string& text : {detail::spelling(detail::Exactly<Arguments>())...}) {
      name.append(std::exchange(separator, ", ")).append(text);
    }
    name += '>';
  }
  return name;
}

struct Dim3 : tilesmith_dim3 {
  Dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : tilesmith_dim3{along_x, along_y, along_z} {}
};

/// What nvcc takes between <<< and >>>.
struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
  tilesmith_stream stream = nullptr;
};

class Instance {
 public:
  explicit Instance(std::shared_ptr<const tilesmith_instance> instance)
      : instance_(std::move(instance)) {}

  /// Nothing is converted: each argument must have its parameter's type.
  template <typename... Arguments>
  void launch(const LaunchShape& shape, Arguments... arguments) const {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...),
                  "a kernel's arguments are copied byte by byte");
    const std::array<tilesmith_argument, sizeof...(Arguments)> list{
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is meant.
        {{static_cast<const void*>(std::addressof(arguments)), sizeof(Arguments)}...}};
    detail::check(tilesmith_instance_launch(get(), shape.grid, shape.block, shape.shared_bytes,
                                            shape.stream, list.data(), list.size()));
  }

  [[nodiscard]] const tilesmith_instance* get() const { return instance_.get(); }

 private:
  std::shared_ptr<const tilesmith_instance> instance_;
};

class Program {
 public:
  /// `headers` holds texts by the names that the source includes.
  explicit Program(const std::string& source,
                   const std::map<std::string, std::string>& headers = {},
                   const char* cache_directory = nullptr) {
    std::vector<tilesmith_header> list;
    list.reserve(headers.size());
    for (const auto& [name, text] : headers) list.push_back({name.c_str(), text.c_str()});
    tilesmith_program* program = nullptr;
    detail::check(tilesmith_program_create(source.c_str(), list.data(), list.size(),
                                           cache_directory, &program));
    program_.reset(program, tilesmith_program_destroy);
  }

  /// The instance keeps the program alive.
  template <typename... Arguments>
  [[nodiscard]] Instance instantiate(const std::string& name) const {
    const tilesmith_instance* instance = nullptr;
    detail::check(tilesmith_program_instantiate(get(), name_expression<Arguments...>(name).c_str(),
                                                &instance));
    return Instance({program_, instance});
  }

  /// Needs no GPU. Returns the kernel's mangled name.
  template <typename... Arguments>
  std::string compile(const std::string& name, int arch) const {
    const char* symbol = nullptr;
    detail::check(tilesmith_program_compile(get(), name_expression<Arguments...>(name).c_str(),
                                            arch, &symbol));
    return symbol;
  }

  [[nodiscard]] tilesmith_program* get() const { return program_.get(); }

 private:
  std::shared_ptr<tilesmith_program> program_;
};

}  // namespace tilesmith
