// What one thread does to activations. queue.hpp says what a job is.
#pragma once

#include <cmath>
#include <cstdint>

#include "cache/quantise/bits.hpp"

namespace tilesmith::cache {

/// Moved by one instruction.
template <int kCount>
struct alignas(4 * kCount) Words {
  std::uint32_t at[kCount];
};

/// Reorders the columns of a matrix of 16-bit elements. A thread writes eight.
struct Gather {
  static constexpr const char* kKernel = "gather";
  std::int64_t m = 0, k = 0, lda = 0;
  const std::uint16_t* a = nullptr;
  const Words<4>* permutation = nullptr;
  Words<4>* gathered = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t lines() const { return m; }
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t width() const { return k / 8; }

  TILESMITH_HOST_DEVICE void operator()(std::int64_t row, unsigned place) const {
    const std::uint16_t* const from = a + row * lda;
    const auto pair = [from](std::uint32_t first, std::uint32_t second) {
      return from[first] | std::uint32_t{from[second]} << 16;
    };
    const Words<4> low = permutation[2 * place], high = permutation[2 * place + 1];
    gathered[row * width() + place] = {{pair(low.at[0], low.at[1]), pair(low.at[2], low.at[3]),
                                        pair(high.at[0], high.at[1]),
                                        pair(high.at[2], high.at[3])}};
  }
};

inline constexpr float kLargestE4m3 = 448;

/// In the low byte, the nearest e4m3 to a magnitude below 464, with ties to even. The conversion
/// instruction is not in the PTX that every card runs, and the toolkit's stand-in goes through f64.
TILESMITH_HOST_DEVICE inline std::uint32_t e4m3_of(float magnitude) {
  constexpr float kLeastNormal = 0x1p-6F;
  const float binade = value_of(bits_of(fmaxf(magnitude, kLeastNormal)) & 0x7F800000U);
  // Beside 2^20 binades, an f32's last place is the e4m3's. So the sum's low bits count its steps,
  // and the sum's exponent adds eight for each binade. The factor's small part cancels that
  // exponent's bias.
  constexpr int kBias = 256 - (127 - 6 + 20) * 8 % 256;
  const std::uint32_t sum = bits_of(fmaf(binade, 0x1p20F + kBias * 0x1p-3F, magnitude));
  return sum + (sum >> 20);
}

/// f16 or bf16 to e4m3, with a scale for each 128 of a row. The threads of a group each `load`
/// their share, agree on the largest magnitude, and `store`.
template <jit::DType kType>
struct Quantise {
  static constexpr const char* kKernel =
      kType == jit::DType::f16 ? "quantise_f16" : "quantise_bf16";
  static constexpr int kGroup = jit::group_size(jit::Scale::group128);
  static constexpr int kGroupThreads = 8;
  static constexpr int kPacketElements = 8;
  static constexpr int kPackets = kGroup / kGroupThreads / kPacketElements;
  /// Keeps both a scale and its inverse normal numbers, even for a group of zeros.
  static constexpr float kLeastMagnitude = 0x1p-100F;

  struct Share {
    Words<4> packets[kPackets];
    /// The bits of the largest magnitude. Compared as integers, a NaN is larger than any number,
    /// so it reaches the scale.
    std::uint32_t largest;
  };

  std::int64_t m = 0, k = 0, lda = 0;
  const Words<4>* a = nullptr;
  Words<2>* codes = nullptr;
  float* scales = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t lines() const { return m; }
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t width() const {
    return k / kGroup * kGroupThreads;
  }

  [[nodiscard]] TILESMITH_HOST_DEVICE Share load(std::int64_t row, unsigned place) const {
    Share share{};
    std::uint32_t largest = 0;  // In the high half.
    for (int i = 0; i < kPackets; ++i) {
      share.packets[i] = a[packet_index(row, lda, place, i)];
      for (const std::uint32_t pair : share.packets[i].at) {
        const std::uint32_t high = pair & 0x7FFF7FFFU, low = high << 16;
        largest = high > largest ? high : largest;
        largest = low > largest ? low : largest;
      }
    }
    share.largest = largest >> 16;
    return share;
  }

  TILESMITH_HOST_DEVICE void store(std::int64_t row, unsigned place, const Share& share,
                                   std::uint32_t group_largest) const {
    const float found = value_of(group_largest, kType);
    const float largest = found < kLeastMagnitude ? kLeastMagnitude : found;
    const float inverse = kLargestE4m3 / largest;
    for (int i = 0; i < kPackets; ++i) {
      const auto& pairs = share.packets[i].at;
      codes[packet_index(row, k, place, i)] = {
          {four_codes(pairs[0], pairs[1], inverse), four_codes(pairs[2], pairs[3], inverse)}};
    }
    if (place % kGroupThreads != 0) return;
    scales[jit::block_scale_index(jit::Scale::group128, row, place / kGroupThreads, m,
                                  k / kGroup)] = largest / kLargestE4m3;
  }

 private:
  /// Neighbouring threads take neighbouring packets.
  TILESMITH_HOST_DEVICE static std::int64_t packet_index(std::int64_t row, std::int64_t ld,
                                                         unsigned place, int packet) {
    return row * (ld / kPacketElements) +
           (place / kGroupThreads * kPackets * kGroupThreads + place % kGroupThreads) +
           std::int64_t{packet} * kGroupThreads;
  }

  TILESMITH_HOST_DEVICE static std::uint32_t four_codes(std::uint32_t first, std::uint32_t second,
                                                        float inverse) {
    const auto code = [inverse](std::uint32_t element) {
      return e4m3_of(fabsf(value_of(element, kType)) * inverse);
    };
    const auto two_codes = [&](std::uint32_t pair) {
      return picked_bytes(code(pair), code(pair >> 16), 0x0040);
    };
    const std::uint32_t signs = picked_bytes(first, second, 0x7531) & 0x80808080U;
    return picked_bytes(two_codes(first), two_codes(second), 0x5410) | signs;
  }
};

}  // namespace tilesmith::cache
