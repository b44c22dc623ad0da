// The table of element types, and the other choices that a problem names. The generic kernel and
// the Python module include this without linking anything, so it is C++17 and all inline.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilesmith::jit {

// tilesmith.h's constants follow these, so each grows only at its end.
enum class DType {
  f16,
  bf16,
  f32,
  tf32,
  f64,
  e4m3,
  e5m2,
  i8,
  i32,
  i4,
  e2m1,
  u8,
  e8m0,
  f32_emulated
};
enum class Layout { nn, nt, tn, tt };
enum class Activation { none, relu, gelu, gelu_tanh, silu };
/// Of the first of two values, which then multiplies the second. With `function`, the user's
/// function takes both.
enum class Gate { none, silu, gelu, gelu_tanh, function };
/// Factors on the GPU: one in all; one for each row of op(A) or column of op(B); one for so many of
/// k in each of those; or one for 128 of k in 128 of those. packing.hpp has their orders.
enum class Scale { none, tensor, row, group32, group64, group128, block128 };

struct TypeInfo {
  std::string_view name;
  int bits;
  DType sums;      ///< The type of its sums.
  DType result;    ///< D's, unless the problem names another.
  DType family;    ///< One configuration runs alike on all the types of a family.
  int first_arch;  ///< With tensor cores for it; 0 if every supported card is as good.
  int exact;       ///< It holds every integer up to this.
  std::string_view cuda_name, cuda_header;
  std::string_view array_name;  ///< In NumPy, CuPy and PyTorch.
  int dlpack_code;
  int cublas_code;               ///< Its `cudaDataType`, or -1.
  std::string_view cublas_name;  ///< That constant's, without "CUDA_".
  std::array<std::string_view, 3> aliases;
  bool only_stored = false;  ///< It holds packed weights, or their scales or zero points.
};

// clang-format off
inline constexpr std::array kTypes{
  TypeInfo{"f16",  16, DType::f32, DType::f16,  DType::f16,  0,  2048,    "__half",        "cuda_fp16.h", "float16",       2,  2,  "R_16F",     {"fp16", "half"}},
  TypeInfo{"bf16", 16, DType::f32, DType::bf16, DType::f16,  80, 256,     "__nv_bfloat16", "cuda_bf16.h", "bfloat16",      4,  14, "R_16BF",    {}},
  TypeInfo{"f32",  32, DType::f32, DType::f32,  DType::f32,  0,  1 << 24, "float",         "",            "float32",       2,  0,  "R_32F",     {"fp32", "float", "single"}},
  TypeInfo{"tf32", 32, DType::f32, DType::f32,  DType::tf32, 80, 2048,    "float",         "",            "",              -1, 0,  "R_32F",     {"tfloat32"}},
  TypeInfo{"f64",  64, DType::f64, DType::f64,  DType::f64,  0,  1 << 30, "double",        "",            "float64",       2,  1,  "R_64F",     {"fp64", "double"}},
  TypeInfo{"e4m3", 8,  DType::f32, DType::bf16, DType::e4m3, 89, 16,      "__nv_fp8_e4m3", "cuda_fp8.h",  "float8_e4m3fn", 10, 28, "R_8F_E4M3", {"fp8_e4m3"}},
  TypeInfo{"e5m2", 8,  DType::f32, DType::bf16, DType::e4m3, 89, 8,       "__nv_fp8_e5m2", "cuda_fp8.h",  "float8_e5m2",   12, 29, "R_8F_E5M2", {"fp8_e5m2"}},
  TypeInfo{"i8",   8,  DType::i32, DType::i32,  DType::i8,   0,  127,     "signed char",   "",            "int8",          0,  3,  "R_8I",      {}},
  TypeInfo{"i32",  32, DType::i32, DType::i32,  DType::i32,  0,  1 << 30, "int",           "",            "int32",         0,  10, "R_32I",     {"int"}},
  TypeInfo{"i4",   4,  DType::f32, DType::f32,  DType::i4,   0,  15,      "unsigned char", "",            "",              -1, -1, "",          {"int4"},     true},
  TypeInfo{"e2m1", 4,  DType::f32, DType::f32,  DType::e2m1, 0,  4,       "unsigned char", "",            "",              -1, -1, "",          {"fp4_e2m1"}, true},
  TypeInfo{"u8",   8,  DType::i32, DType::i32,  DType::u8,   0,  255,     "unsigned char", "",            "",              -1, -1, "",          {},           true},
  TypeInfo{"e8m0", 8,  DType::f32, DType::f32,  DType::e8m0, 0,  0,       "unsigned char", "",            "",              -1, -1, "",          {},           true},
  TypeInfo{"f32_emulated", 32, DType::f32, DType::f32, DType::f32_emulated, 0, 1 << 24, "float", "", "",            -1, 0,  "R_32F",     {"fp32_emulated"}},
};
// clang-format on

constexpr const TypeInfo& info_of(DType dtype) {
  return kTypes.at(static_cast<std::size_t>(dtype));
}
constexpr DType default_out_dtype(DType dtype) { return info_of(dtype).result; }
constexpr DType accumulator_dtype(DType dtype) { return info_of(dtype).sums; }
constexpr bool is_integer(DType dtype) { return accumulator_dtype(dtype) == DType::i32; }
/// The type of the array that holds it: tf32 and f32_emulated are ways to multiply f32.
constexpr DType stored_dtype(DType dtype) {
  return dtype == DType::tf32 || dtype == DType::f32_emulated ? DType::f32 : dtype;
}
constexpr bool is_fp8(DType dtype) { return info_of(dtype).family == DType::e4m3; }

/// Of that many elements, rounded up.
constexpr std::int64_t bytes_of(DType dtype, std::int64_t elements) {
  const int bits = info_of(dtype).bits;
  return bits % 8 == 0 ? elements * (bits / 8) : (elements * bits + 7) / 8;
}
constexpr int size_bytes(DType dtype) { return static_cast<int>(bytes_of(dtype, 1)); }

inline constexpr auto kTypeNames = [] {
  std::array<std::string_view, kTypes.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = kTypes[i].name;
  return names;
}();
inline constexpr std::array<std::string_view, 4> kLayoutNames{"nn", "nt", "tn", "tt"};
inline constexpr std::array<std::string_view, 5> kActivationNames{"none", "relu", "gelu",
                                                                  "gelu_tanh", "silu"};
inline constexpr std::array<std::string_view, 5> kGateNames{"none", "silu", "gelu", "gelu_tanh",
                                                            "function"};
inline constexpr std::array<std::string_view, 7> kScaleNames{
    "none", "tensor", "row", "group32", "group64", "group128", "block128"};

/// The names of all the values of the argument's type.
constexpr const auto& names_of(DType) { return kTypeNames; }
constexpr const auto& names_of(Layout) { return kLayoutNames; }
constexpr const auto& names_of(Activation) { return kActivationNames; }
constexpr const auto& names_of(Gate) { return kGateNames; }
constexpr const auto& names_of(Scale) { return kScaleNames; }
constexpr std::string_view noun_of(DType) { return "type"; }
constexpr std::string_view noun_of(Layout) { return "layout"; }
constexpr std::string_view noun_of(Activation) { return "activation"; }
constexpr std::string_view noun_of(Gate) { return "gate"; }
constexpr std::string_view noun_of(Scale) { return "scale"; }

template <typename Choice, typename = decltype(names_of(Choice{}))>
constexpr std::string_view name_of(Choice choice) {
  return names_of(choice).at(static_cast<std::size_t>(choice));
}

}  // namespace tilesmith::jit
