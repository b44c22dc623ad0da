// Random checkpoints, and the weights that they stand for, in memory of the host or the device.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "jit/problem/packing.hpp"
#include "tilesmith/quantise.hpp"

namespace tilesmith::cache::testing {

// NOLINTNEXTLINE(performance-no-int-to-ptr,misc-misplaced-const)
inline const tilesmith_stream kOnHost = TILESMITH_ON_HOST;

using Bytes = std::vector<std::uint8_t>;

/// Codes, scales, zero points and indices.
struct HostArrays : std::array<Bytes, 4> {
  /// Not zeros, which would hide an entry that is never written.
  explicit HostArrays(const WeightBytes& bytes)
      : array{Bytes(bytes.codes, 0xA5), Bytes(bytes.scales, 0xA5), Bytes(bytes.zeros, 0xA5),
              Bytes(bytes.indices, 0xA5)} {}

  [[nodiscard]] WeightArrays pointers() {
    return {at(0).data(), at(1).data(), at(2).data(),
            reinterpret_cast<std::int32_t*>(at(3).data())};
  }
};

template <typename T>
T element(const Bytes& bytes, std::int64_t index) {
  T value{};
  std::memcpy(static_cast<void*>(&value), &bytes.at(index * sizeof(T)), sizeof(T));
  return value;
}

struct WeightCase {
  std::string name;
  tilesmith_weight_format format;
  tilesmith_dtype b_dtype;
  tilesmith_scale scale_b;
  bool zero_b = false;
  bool g_idx = false;
  tilesmith_dtype dtype = TILESMITH_F16;

  friend void PrintTo(const WeightCase& test, std::ostream* out) { *out << test.name; }
};

inline std::vector<WeightCase> weight_cases() {
  constexpr auto kCompressed = TILESMITH_COMPRESSED_TENSORS;
  constexpr auto kGroup128 = TILESMITH_SCALE_GROUP128;
  return {
      {"Gptq", TILESMITH_GPTQ, TILESMITH_I4, kGroup128, true, true},
      {"GptqRows", TILESMITH_GPTQ, TILESMITH_I4, TILESMITH_SCALE_ROW, true, true},
      {"GptqV2", TILESMITH_GPTQ_V2, TILESMITH_I4, TILESMITH_SCALE_GROUP32, true},
      {"Awq", TILESMITH_AWQ, TILESMITH_I4, TILESMITH_SCALE_GROUP64, true},
      {"Compressed", kCompressed, TILESMITH_I4, kGroup128},
      {"CompressedWithAll", kCompressed, TILESMITH_I4, TILESMITH_SCALE_GROUP32, true, true},
      {"CompressedI8", kCompressed, TILESMITH_I8, TILESMITH_SCALE_ROW},
      {"Mxfp4", TILESMITH_MXFP4, TILESMITH_E2M1, TILESMITH_SCALE_GROUP32},
      {"PlainI4", TILESMITH_PLAIN, TILESMITH_I4, kGroup128, true},
      {"PlainI8", TILESMITH_PLAIN, TILESMITH_I8, TILESMITH_SCALE_NONE},
      {"PlainE4m3", TILESMITH_PLAIN, TILESMITH_E4M3, TILESMITH_SCALE_TENSOR},
      {"Fp8Groups", TILESMITH_PLAIN, TILESMITH_E4M3, kGroup128, false, false, TILESMITH_E4M3},
      {"Fp8Blocks", TILESMITH_PLAIN, TILESMITH_E4M3, TILESMITH_SCALE_BLOCK128, false, false,
       TILESMITH_E4M3},
  };
}

/// Its scales are small powers of two in f16 or e8m0, so that sums of small integers are exact.
struct Checkpoint {
  Checkpoint(const WeightCase& test, std::int64_t n, std::int64_t k)
      : weight(weight_of(test, n, k)), arrays(weight.checkpoint_bytes()) {
    std::mt19937 random(1);
    auto& [codes, scales, zeros, g_idx] = static_cast<std::array<Bytes, 4>&>(arrays);
    const bool plain_i4 = test.format == TILESMITH_PLAIN && test.b_dtype == TILESMITH_I4;
    for (std::uint8_t& byte : codes) {
      byte = plain_i4 ? random() % 16 : random();
      if (test.b_dtype == TILESMITH_E4M3) byte = 0x38 + byte % 16 + (byte & 0x80);  // 1 to 3.75.
    }
    for (std::uint8_t& byte : zeros) byte = plain_i4 ? random() % 17 : random();
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const std::uint8_t f16_byte = i % 2 == 0 ? 0 : (13 + random() % 3) << 2;
      scales[i] = test.b_dtype == TILESMITH_E2M1 ? 125 + random() % 3 : f16_byte;
    }
    std::vector<std::int32_t> groups(k);
    for (std::int32_t i = 0; i < k; ++i) groups[i] = static_cast<int>(jit::group_of(scale(), i));
    std::ranges::shuffle(groups, random);
    if (test.g_idx) std::memcpy(g_idx.data(), groups.data(), g_idx.size());
  }

  [[nodiscard]] jit::Scale scale() const { return static_cast<jit::Scale>(weight.scale_b); }

  /// As the format's own library would read it.
  [[nodiscard]] float value(std::int64_t column, std::int64_t depth) const {
    const std::int64_t group =
        weight.g_idx != 0 ? element<std::int32_t>(arrays[3], depth) : jit::group_of(scale(), depth);
    return (code(column, depth) - zero(column, group)) * factor(column, group);
  }

  Weight weight;
  HostArrays arrays;

 private:
  static Weight weight_of(const WeightCase& test, std::int64_t n, std::int64_t k) {
    Weight made(test.format, n, k, test.dtype, test.b_dtype, test.scale_b);
    made.zero_b = test.zero_b ? 1 : 0;
    made.g_idx = test.g_idx ? 1 : 0;
    if (test.b_dtype != TILESMITH_E2M1) made.scale_dtype = TILESMITH_F16;
    return made;
  }

  static unsigned nibble(const Bytes& bytes, std::int64_t word, std::int64_t place) {
    return element<std::uint32_t>(bytes, word) >> 4 * place & 15;
  }

  static std::int64_t awq_place(std::int64_t column) {
    constexpr std::array kOrder{0, 2, 4, 6, 1, 3, 5, 7};
    return std::ranges::find(kOrder, column % 8) - kOrder.begin();
  }

  [[nodiscard]] bool is_gptq() const {
    return weight.format == TILESMITH_GPTQ || weight.format == TILESMITH_GPTQ_V2;
  }

  [[nodiscard]] float code(std::int64_t column, std::int64_t depth) const {
    const Bytes& codes = arrays[0];
    const std::int64_t n = weight.n, at = column * weight.k + depth;
    const bool plain = weight.format == TILESMITH_PLAIN;
    if (weight.b_dtype == TILESMITH_E4M3) return float{element<__nv_fp8_e4m3>(codes, at)};
    if (weight.b_dtype == TILESMITH_I8)
      return static_cast<float>(plain ? element<std::int8_t>(codes, at) : codes[at] - 128);
    const unsigned bits = plain       ? codes[at]
                          : is_gptq() ? nibble(codes, depth / 8 * n + column, depth % 8)
                          : weight.format == TILESMITH_AWQ
                              ? nibble(codes, (depth * n + column) / 8, awq_place(column))
                              : nibble(codes, at / 8, depth % 8);
    return weight.b_dtype == TILESMITH_E2M1 ? jit::e2m1_value(bits) : static_cast<float>(bits);
  }

  [[nodiscard]] float zero(std::int64_t column, std::int64_t group) const {
    if (weight.zero_b == 0) return weight.b_dtype == TILESMITH_I4 ? 8 : 0;
    const Bytes& zeros = arrays[2];
    const std::int64_t groups = jit::group_count(scale(), weight.k);
    if (weight.format == TILESMITH_PLAIN) return zeros[column * groups + group];
    if (weight.format == TILESMITH_COMPRESSED_TENSORS)
      return static_cast<float>(nibble(zeros, column / 8 * groups + group, column % 8));
    const std::uint32_t word = element<std::uint32_t>(zeros, (group * weight.n + column) / 8) +
                               (weight.format == TILESMITH_GPTQ ? 0x11111111 : 0);
    return static_cast<float>(word >> 4 * (is_gptq() ? column % 8 : awq_place(column)) & 15);
  }

  [[nodiscard]] float factor(std::int64_t column, std::int64_t group) const {
    if (scale() == jit::Scale::none) return 1;
    if (scale() == jit::Scale::tensor) column = 0;
    if (scale() == jit::Scale::block128) column /= 128;
    const std::int64_t at = is_gptq() || weight.format == TILESMITH_AWQ
                                ? group * weight.n + column
                                : column * jit::group_count(scale(), weight.k) + group;
    if (weight.b_dtype == TILESMITH_E2M1) return std::ldexp(1.F, arrays[1][at] - 127);
    return __half2float(element<__half>(arrays[1], at));
  }
};

/// Every 16-bit pattern that is a number, in order, and
/// then random ones.
inline std::vector<std::uint16_t> every_activation(tilesmith_dtype dtype, std::int64_t elements) {
  const std::uint16_t exponent = dtype == TILESMITH_F16 ? 0x7C00 : 0x7F80;
  std::mt19937 random(1);
  std::vector<std::uint16_t> bits(elements);
  for (std::int64_t i = 0; i < elements; ++i) {
    bits[i] = i <= UINT16_MAX ? i : random();
    if ((bits[i] & exponent) == exponent) bits[i] = 0;
  }
  return bits;
}

}  // namespace tilesmith::cache::testing
