// Warpgroup matrix instructions.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

// What differs between the input types. Only 16-bit operands can be MN-major.
#if defined(TILESMITH_INPUT_F16)
#define TS_TYPES "k16.f32.f16.f16"
#elif defined(TILESMITH_INPUT_BF16) || defined(TILESMITH_INPUT_F32_EMULATED)  // As its parts.
#define TS_TYPES "k16.f32.bf16.bf16"
#elif defined(TILESMITH_INPUT_TF32)
#define TS_TYPES "k8.f32.tf32.tf32"
#elif defined(TILESMITH_INPUT_E4M3)
#define TS_TYPES "k32.f32.e4m3.e4m3"
#elif defined(TILESMITH_INPUT_E5M2)
#define TS_TYPES "k32.f32.e5m2.e5m2"
#elif defined(TILESMITH_INPUT_I8)
#define TS_TYPES "k32.s32.s8.s8"
#else
#error "wgmma has no instruction for this input type"
#endif

#if defined(TILESMITH_INPUT_F16) || defined(TILESMITH_INPUT_BF16) || \
    defined(TILESMITH_INPUT_F32_EMULATED)
#define TS_OPTIONS(major_x, major_y) ", 1, 1, %" #major_x ", %" #major_y
#elif defined(TILESMITH_INPUT_I8)
#define TS_OPTIONS(major_x, major_y) ""
#else
#define TS_OPTIONS(major_x, major_y) ", 1, 1"
#endif

#ifdef TILESMITH_INPUT_I8
#define TS_SUM "+r"
#else
#define TS_SUM "+f"
#endif

/// The k of one instruction on elements of `Input`.
[[maybe_unused]] constexpr int kWgmmaK = 32 / sizeof(Input);

/// Describes an operand in shared memory whose rows are kRowBytes (32, 64 or 128) long and
/// swizzled over that width. `panel_bytes` separates the boxes of an MN-major operand.
template <int kRowBytes>
__device__ inline u64 matrix_descriptor(u32 address, u32 panel_bytes) {
  constexpr u64 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  constexpr u64 kEightRows = 8 * kRowBytes / 16;
  return (address & 0x3ffff) / 16 | panel_bytes / 16 << 16 | kEightRows << 32 | kSwizzle << 62;
}

/// The same operand, `units` of 16 bytes further on.
__device__ inline u64 moved(u64 descriptor, u32 units) {
  return descriptor >> 32 << 32 | static_cast<u32>(descriptor) + units;
}

__device__ inline void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kPending>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// The compiler takes wgmma to be finished when issued. This keeps later reads behind the wait.
template <int N>
__device__ inline void pin_registers(Accumulator (&sums)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) asm volatile("" : TS_SUM(sums[i])::"memory");
}

/// Moves registers between warpgroups.
template <int kRegisters>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Stores four 8 x 8 matrices of 16-bit pairs. Lane i gives the address of row i % 8 of matrix i
/// / 8.
template <bool kTransposed>
__device__ inline void store_matrices(u32 address, const u32 (&pairs)[4]) {
  if constexpr (kTransposed) {
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
        "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
        : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  }
}

/// Both elements of a pair, rounded to the 16-bit output type.
__device__ inline u32 pack_pair(float low, float high) {
#ifdef TILESMITH_OUTPUT_BF16
  return rounded_pair<true>(low, high);
#else
  return rounded_pair<false>(low, high);
#endif
}

// An instruction names each of its sums, so every width needs its own text. TS_UP_TO_n lists the
// sums of width n after the first four.
// clang-format off
#define TS_UP_TO_8(F)
#define TS_UP_TO_16(F) TS_UP_TO_8(F) F(4, 5, 6, 7)
#define TS_UP_TO_24(F) TS_UP_TO_16(F) F(8, 9, 10, 11)
#define TS_UP_TO_32(F) TS_UP_TO_24(F) F(12, 13, 14, 15)
#define TS_UP_TO_40(F) TS_UP_TO_32(F) F(16, 17, 18, 19)
#define TS_UP_TO_48(F) TS_UP_TO_40(F) F(20, 21, 22, 23)
#define TS_UP_TO_56(F) TS_UP_TO_48(F) F(24, 25, 26, 27)
#define TS_UP_TO_64(F) TS_UP_TO_56(F) F(28, 29, 30, 31)
#define TS_UP_TO_72(F) TS_UP_TO_64(F) F(32, 33, 34, 35)
#define TS_UP_TO_80(F) TS_UP_TO_72(F) F(36, 37, 38, 39)
#define TS_UP_TO_88(F) TS_UP_TO_80(F) F(40, 41, 42, 43)
#define TS_UP_TO_96(F) TS_UP_TO_88(F) F(44, 45, 46, 47)
#define TS_UP_TO_104(F) TS_UP_TO_96(F) F(48, 49, 50, 51)
#define TS_UP_TO_112(F) TS_UP_TO_104(F) F(52, 53, 54, 55)
#define TS_UP_TO_120(F) TS_UP_TO_112(F) F(56, 57, 58, 59)
#define TS_UP_TO_128(F) TS_UP_TO_120(F) F(60, 61, 62, 63)
#define TS_UP_TO_136(F) TS_UP_TO_128(F) F(64, 65, 66, 67)
#define TS_UP_TO_144(F) TS_UP_TO_136(F) F(68, 69, 70, 71)
#define TS_UP_TO_152(F) TS_UP_TO_144(F) F(72, 73, 74, 75)
#define TS_UP_TO_160(F) TS_UP_TO_152(F) F(76, 77, 78, 79)
#define TS_UP_TO_168(F) TS_UP_TO_160(F) F(80, 81, 82, 83)
#define TS_UP_TO_176(F) TS_UP_TO_168(F) F(84, 85, 86, 87)
#define TS_UP_TO_184(F) TS_UP_TO_176(F) F(88, 89, 90, 91)
#define TS_UP_TO_192(F) TS_UP_TO_184(F) F(92, 93, 94, 95)
#define TS_UP_TO_200(F) TS_UP_TO_192(F) F(96, 97, 98, 99)
#define TS_UP_TO_208(F) TS_UP_TO_200(F) F(100, 101, 102, 103)
#define TS_UP_TO_216(F) TS_UP_TO_208(F) F(104, 105, 106, 107)
#define TS_UP_TO_224(F) TS_UP_TO_216(F) F(108, 109, 110, 111)
#define TS_UP_TO_232(F) TS_UP_TO_224(F) F(112, 113, 114, 115)
#define TS_UP_TO_240(F) TS_UP_TO_232(F) F(116, 117, 118, 119)
#define TS_UP_TO_248(F) TS_UP_TO_240(F) F(120, 121, 122, 123)
#define TS_UP_TO_256(F) TS_UP_TO_248(F) F(124, 125, 126, 127)
#define TS_NAMES(a, b, c, d) ", %" #a ", %" #b ", %" #c ", %" #d
#define TS_SUMS(a, b, c, d) , TS_SUM(sums[a]), TS_SUM(sums[b]), TS_SUM(sums[c]), TS_SUM(sums[d])

/// wgmma<kMnMajorX, kMnMajorY>(sums, x, y, add): sums = X (64 x k) Y (k x width) + (add ? sums : 0).
/// Sum i of lane l in warp w is at x = 16 w + l / 4 + 8 (i / 2 % 2), y = 8 (i / 4) + 2 (l % 4) + i % 2.
#if !PACKED_B
#define TS_DEFINE_WGMMA(width, at_x, at_y, at_add, at_major_x, at_major_y)                      \
  template <bool kMnMajorX, bool kMnMajorY>                                                     \
  __device__ inline void wgmma(Accumulator (&sums)[width / 2], u64 x, u64 y, bool add) {        \
    asm volatile("{ .reg .pred add; setp.ne.u32 add, %" #at_add ", 0;\n"                        \
                 "wgmma.mma_async.sync.aligned.m64n" #width TS_TYPES                            \
                 " {%0, %1, %2, %3" TS_UP_TO_##width(TS_NAMES) "}, %" #at_x ", %" #at_y         \
                 ", add" TS_OPTIONS(at_major_x, at_major_y) "; }"                               \
                 : TS_SUM(sums[0]), TS_SUM(sums[1]), TS_SUM(sums[2]), TS_SUM(sums[3])           \
                   TS_UP_TO_##width(TS_SUMS)                                                    \
                 : "l"(x), "l"(y), "r"(u32{add}), "n"(int{kMnMajorX}), "n"(int{kMnMajorY}));    \
  }
#else
/// For packed weights, wgmma(sums, x, y) always adds, and takes X from registers as mma.sync would.
#define TS_DEFINE_WGMMA(width, x0, x1, x2, x3, at_y)                                            \
  __device__ inline void wgmma(Accumulator (&sums)[width / 2], const u32 (&x)[4], u64 y) {      \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width TS_TYPES                            \
                 " {%0, %1, %2, %3" TS_UP_TO_##width(TS_NAMES) "},"                             \
                 " {%" #x0 ", %" #x1 ", %" #x2 ", %" #x3 "}, %" #at_y ", 1, 1, 1, 0;"           \
                 : TS_SUM(sums[0]), TS_SUM(sums[1]), TS_SUM(sums[2]), TS_SUM(sums[3])           \
                   TS_UP_TO_##width(TS_SUMS)                                                    \
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "l"(y));                         \
  }
#endif
TS_DEFINE_WGMMA(8, 4, 5, 6, 7, 8)
TS_DEFINE_WGMMA(16, 8, 9, 10, 11, 12)
TS_DEFINE_WGMMA(24, 12, 13, 14, 15, 16)
TS_DEFINE_WGMMA(32, 16, 17, 18, 19, 20)
TS_DEFINE_WGMMA(40, 20, 21, 22, 23, 24)
TS_DEFINE_WGMMA(48, 24, 25, 26, 27, 28)
TS_DEFINE_WGMMA(56, 28, 29, 30, 31, 32)
TS_DEFINE_WGMMA(64, 32, 33, 34, 35, 36)
TS_DEFINE_WGMMA(72, 36, 37, 38, 39, 40)
TS_DEFINE_WGMMA(80, 40, 41, 42, 43, 44)
TS_DEFINE_WGMMA(88, 44, 45, 46, 47, 48)
TS_DEFINE_WGMMA(96, 48, 49, 50, 51, 52)
TS_DEFINE_WGMMA(104, 52, 53, 54, 55, 56)
TS_DEFINE_WGMMA(112, 56, 57, 58, 59, 60)
TS_DEFINE_WGMMA(120, 60, 61, 62, 63, 64)
TS_DEFINE_WGMMA(128, 64, 65, 66, 67, 68)
TS_DEFINE_WGMMA(136, 68, 69, 70, 71, 72)
TS_DEFINE_WGMMA(144, 72, 73, 74, 75, 76)
TS_DEFINE_WGMMA(152, 76, 77, 78, 79, 80)
TS_DEFINE_WGMMA(160, 80, 81, 82, 83, 84)
TS_DEFINE_WGMMA(168, 84, 85, 86, 87, 88)
TS_DEFINE_WGMMA(176, 88, 89, 90, 91, 92)
TS_DEFINE_WGMMA(184, 92, 93, 94, 95, 96)
TS_DEFINE_WGMMA(192, 96, 97, 98, 99, 100)
TS_DEFINE_WGMMA(200, 100, 101, 102, 103, 104)
TS_DEFINE_WGMMA(208, 104, 105, 106, 107, 108)
TS_DEFINE_WGMMA(216, 108, 109, 110, 111, 112)
TS_DEFINE_WGMMA(224, 112, 113, 114, 115, 116)
TS_DEFINE_WGMMA(232, 116, 117, 118, 119, 120)
TS_DEFINE_WGMMA(240, 120, 121, 122, 123, 124)
TS_DEFINE_WGMMA(248, 124, 125, 126, 127, 128)
TS_DEFINE_WGMMA(256, 128, 129, 130, 131, 132)
// clang-format on

}  // namespace tilesmith
