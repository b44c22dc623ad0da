// From packed weights to the 16-row operand of mma.sync and wgmma, in registers. docs/quantised.md
// has the stored orders. The strategy includes common/packed.yaml, and needs sm_80.
#pragma once

#include "common/matrix.cuh"

namespace tilesmith {

enum class Code { i4, e2m1, i8, e4m3 };
constexpr Code kCode = Code::B_TYPE;
constexpr int kCodeBits = kCode == Code::i4 || kCode == Code::e2m1 ? 4 : 8;
constexpr int kGroupK = B_GROUP;  // 0 where the scales belong to the epilogue.
constexpr bool kHasZeros = ZERO_B;
constexpr int kUnitK = 256 / kCodeBits;  // A unit is 16 bytes for each lane of a warp.

/// Two values of A's type in one register.
struct Pair {
#ifdef TILESMITH_INPUT_BF16
#define TS_PAIR "bf16x2"
  static constexpr int kMantissaBits = 7, kBias = 127;
#else
#define TS_PAIR "f16x2"
  static constexpr int kMantissaBits = 10, kBias = 15;
#endif
  static constexpr u32 kBoth = 0x10001, kSigns = 0x8000 * kBoth;

  static constexpr u32 power_of_two(int exponent) {
    return (kBias + exponent << kMantissaBits) * kBoth;
  }
  /// The last bit of its mantissa counts 1, so a small integer can be added to it with an or.
  static constexpr u32 counter() { return power_of_two(kMantissaBits); }

  __device__ static u32 fma(u32 a, u32 b, u32 c) {
    asm("fma.rn." TS_PAIR " %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
  }
  __device__ static u32 plus(u32 a, u32 b) { return fma(a, power_of_two(0), b); }
  __device__ static u32 times(u32 a, u32 b) { return fma(a, b, kSigns); }
#undef TS_PAIR
};

/// (bits & mask) | others. With two constants, the compiler would take two instructions.
__device__ inline u32 masked_into(u32 bits, u32 mask, u32 others) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(others));
  return bits;
}

__device__ inline u32 shifted_left(u32 bits, int places) {
  return places >= 0 ? bits << places : bits >> -places;
}

/// Two small floats that start at bit `first` of each half. With its exponent and mantissa in their
/// places, a code is a value of A's type but for the exponent's bias, also if it is subnormal.
template <int kExponentBits, int kMantissaBits>
__device__ u32 widened_floats(u32 bits, int first) {
  constexpr int kWidth = kExponentBits + kMantissaBits, kTo = Pair::kMantissaBits - kMantissaBits;
  const u32 signs = shifted_left(bits, 15 - kWidth - first) & Pair::kSigns;
  const u32 small =
      masked_into(shifted_left(bits, kTo - first), ((1 << kWidth) - 1 << kTo) * Pair::kBoth, signs);
  return Pair::times(small, Pair::power_of_two(Pair::kBias - ((1 << kExponentBits - 1) - 1)));
}

/// The `pair`th two e2m1 codes of a word. In bf16, one product puts a copy of a code where its sign
/// belongs and another where the rest does; in f16 those copies would overlap.
__device__ inline u32 widened_e2m1(u32 word, int pair) {
  if constexpr (Pair::kMantissaBits > 7) return widened_floats<2, 1>(word, 4 * pair);
  constexpr int kTo = Pair::kMantissaBits - 1;
  const int first = pair % 2 * 4;
  const u32 codes = word >> pair / 2 * 8 & (15 << first) * Pair::kBoth;
  const u32 small = codes * (0x1000 + (1 << kTo) >> first) & (0x8000 | 7 << kTo) * Pair::kBoth;
  return Pair::times(small, Pair::power_of_two(Pair::kBias - 1));
}

/// Two e8m0 scales. A code is the exponent of a bf16 or an f32, but 0 stands for a subnormal, and
/// 255 for NaN.
__device__ inline u32 widened_e8m0(u16 codes) {
  if constexpr (Pair::kBias == 127) {
    const u32 both = __byte_perm(codes, 0, 0x4140) << Pair::kMantissaBits;
    return Pair::fma(both, 0, __vmaxu2(both, 0x40 * Pair::kBoth));  // Infinity times 0 is NaN.
  }
  const auto value = [](u32 code) {
    return __uint_as_float(code << 23 | u32{(code + 1 & 254) == 0} << 22);
  };
  return rounded_pair<false>(value(codes & 255), value(codes >> 8));
}

/// The scales and zero points of kStrips strips for kDepth of k, in shared memory. Each element has
/// those of two columns, eight apart.
template <int kStrips, int kDepth>
struct alignas(16) GroupTile {
  static constexpr int kGroups = kGroupK == 0 ? 1 : ceil_div(kDepth, kGroupK);
  using Scales = Vector<unsigned char, kCode == Code::e2m1 ? 2 : 4>;

  Scales scales[kStrips][kGroups][8];
  u16 zeros[kStrips][kGroups][8];

  /// kThreads threads start the copies, with zeros beyond the weights.
  template <int kThreads>
  __device__ void load(const ScaleTable& all_scales, const ScaleTable& all_zeros, u32 column, u32 k,
                       u32 thread) {
    const u32 group = kGroupK == 0 ? 0 : k / max(kGroupK, 1);
    if constexpr (kGroupK > 0) copy<kThreads>(scales, all_scales, column / 16, group, thread);
    if constexpr (kHasZeros) copy<kThreads>(zeros, all_zeros, column / 16, group, thread);
  }

 private:
  template <int kThreads, class T>
  __device__ static void copy(T (&to)[kStrips][kGroups][8], const ScaleTable& from, u32 first_strip,
                              u32 first_group, u32 thread) {
    constexpr u32 kPerGroup = 8 * sizeof(T) / 16, kPerStrip = kGroups * kPerGroup;
    const u32 per_strip = from.groups * kPerGroup;
#pragma unroll
    for (u32 round = 0; round < kStrips * kPerStrip; round += kThreads) {
      const u32 i = round + thread;
      if (i >= kStrips * kPerStrip) break;
      const u32 strip = first_strip + i / kPerStrip, at = first_group * kPerGroup + i % kPerStrip;
      copy_async_or_zero(reinterpret_cast<uint4*>(to) + i,
                         static_cast<const uint4*>(from.data) + u64{strip} * per_strip + at,
                         16 * strip < from.lines && at < per_strip);
    }
  }
};

/// What one lane holds of kDepth of k of one strip.
template <int kDepth>
class StripPart {
 public:
  /// `units` are the strip's codes in shared memory, which start at the same k as `groups` does.
  /// This part starts at `k` of that, a multiple of kDepth.
  template <class Groups>
  __device__ void read(const uint4* units, const Groups& groups, u32 strip, u32 k) {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < kDepth / kUnitK; ++i)
      reinterpret_cast<uint4*>(words_)[i] = units[(k / kUnitK + i) * 32 + lane];
    const u32 first = kGroupK == 0 ? 0 : k / max(kGroupK, 1);
    const auto scales_of = [&](u32 i) { return &groups.scales[strip][first + i][lane / 4]; };
    u32 widened = 0;
#pragma unroll
    for (int i = 0; i < kGroups; ++i) {
      if constexpr (kCode == Code::e2m1) {
        // Four lanes need the same scales, so each widens those of every fourth group.
        if (i % 4 == 0)
          widened =
              widened_e8m0(*reinterpret_cast<const u16*>(scales_of((i + lane % 4) % kGroups)));
        scales_[i] = __shfl_sync(~0u, widened, i % 4, 4);
      } else if constexpr (kGroupK > 0) {
        scales_[i] = *reinterpret_cast<const u32*>(scales_of(i));
      }
      zeros_[i] = kHasZeros ? groups.zeros[strip][first + i][lane / 4] : 0x0808;
    }
  }

  /// The weights of the 16 k from 16 `step` on, each rounded once.
  __device__ void unpack(u32 (&fragment)[4], int step) const {
    const int group = kGroupK == 0 ? 0 : 16 * step / max(kGroupK, 1);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      fragment[i] = unscaled(step, i, group);
      if constexpr (kGroupK > 0) fragment[i] = Pair::times(fragment[i], scale(group, i % 2));
    }
  }

 private:
  static constexpr int kGroups = GroupTile<1, kDepth>::kGroups;

  /// Exact in A's type.
  __device__ u32 unscaled(int step, int pair, int group) const {
    if constexpr (kCode == Code::i4) {
      const u32 counted = masked_into(words_[step] >> 4 * pair, 15 * Pair::kBoth, Pair::counter());
      const u32 minus_zero =
          __byte_perm(zeros_[group], Pair::counter() | Pair::kSigns, pair % 2 ? 0x5151 : 0x5050);
      return Pair::plus(counted, minus_zero);
    } else if constexpr (kCode == Code::e2m1) {
      return widened_e2m1(words_[step], pair);
    } else {
      const u32 bytes = __byte_perm(words_[2 * step + pair / 2], 0, pair % 2 ? 0x4342 : 0x4140);
      constexpr u32 kLow = 0x7f * Pair::kBoth, kHigh = 0x80 * Pair::kBoth;
      if constexpr (kCode == Code::i8) {
        return Pair::plus(masked_into(bytes, kLow, Pair::counter()),
                          masked_into(bytes, kHigh, Pair::counter() | Pair::kSigns));
      } else {
        const u32 nans = ((bytes & kLow) + Pair::kBoth & kHigh) * 0xff;
        return widened_floats<4, 3>(bytes, 0) | nans;
      }
    }
  }

  __device__ u32 scale(int group, int half) const {
    return __byte_perm(scales_[group], 0, half ? 0x3232 : 0x1010);
  }

  alignas(16) u32 words_[kDepth / kUnitK * 4];
  u32 scales_[kGroups], zeros_[kGroups];
};

}  // namespace tilesmith
