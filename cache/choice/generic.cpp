#include "cache/choice/generic.hpp"

#include <fmt/core.h>

#include "jit/base/embedded.hpp"

namespace tilesmith::cache {

// Each holds one file. CMakeLists.txt defines them.
std::span<const jit::EmbeddedFile> generic_ptx();
std::span<const jit::EmbeddedFile> generic_yaml();

namespace {

/// A line of `derived` that gives `value(choice)` for whichever choice the fact is.
template <typename Choice, typename Value>
std::string derive(const char* name, const char* fact, const Value& value) {
  std::string cases;
  for (std::size_t i = 0; i < names_of(Choice{}).size(); ++i)
    cases += fmt::format("{} if {} == '{}' else ", value(i), fact, names_of(Choice{})[i]);
  return fmt::format("  {}: ({}{})\n", name, cases, value(0));  // The last is never reached.
}

std::string launch_plan() {
  const auto number = [](std::size_t i) { return i; };
  const auto sums = [](std::size_t i) { return fmt::format("'{}'", name_of(jit::kTypes[i].sums)); };
  return std::string(generic_yaml().front().text) + derive<jit::DType>("SUMS", "dtype", sums) +
         derive<jit::DType>("A_TYPE", "dtype", number) +
         derive<jit::DType>("B_TYPE", "b_dtype", number) +
         derive<jit::DType>("OUT_TYPE", "out_dtype", number) +
         derive<jit::Activation>("ACTIVATION", "activation", number) +
         derive<jit::Gate>("GATE", "gate", number) +
         derive<jit::Scale>("SCALE_A", "scale_a", number) +
         derive<jit::Scale>("SCALE_B", "scale_b", number);
}

}  // namespace

const jit::Kernel& generic_kernel() {
  static const jit::Kernel kernel{jit::strategy_from_text(launch_plan(), "generic.yaml"),
                                  {},
                                  "",
                                  std::make_shared<const std::string>(generic_ptx().front().text)};
  return kernel;
}

}  // namespace tilesmith::cache
