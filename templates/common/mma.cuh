// A warp's tensor-core instructions on 16 x 8 sums and 32 bytes of k, for every type up to 32 bits.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// Four 8 x 16-byte matrices. Lanes 8 i to 8 i + 7 give the rows of the ith.
template <bool kTransposed>
__device__ inline void load_matrices(u32 (&words)[4], u32 address) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
}

#define TS_MMA(shape_and_types, kind, sums, a, b)                                 \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

#if defined(TILESMITH_INPUT_E4M3)
#define TS_FP8 "e4m3"
#elif defined(TILESMITH_INPUT_E5M2)
#define TS_FP8 "e5m2"
#endif

#ifdef TS_FP8
__device__ inline u32 widened_pair(u32 four, int pair) {
  u32 halves;
  asm("cvt.rn.f16x2." TS_FP8 "x2 %0, %1;"
      : "=r"(halves)
      : "h"(static_cast<u16>(four >> 16 * pair)));
  return halves;
}
#endif

#ifdef TILESMITH_INPUT_TF32
/// The tensor cores would cut off an f32's low bits. The compiler rounds each fragment only once.
__device__ inline u32 nearest_tf32(u32 bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}
#endif

/// sums += a b. With g = lane / 4 and t = lane % 4, sums[i] is at row g + 8 (i / 2) and column
/// 2 t + i % 2; a[i] is of row g + 8 (i % 2) and half i / 2 of k, and b[i] of half i.
__device__ inline void mma(Accumulator (&sums)[4], const u32 (&a)[4], const u32 (&b)[2]) {
#if defined(TILESMITH_INPUT_F16) && TILESMITH_ARCH < 80
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
  }
#elif defined(TILESMITH_INPUT_F16)
  TS_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, a, b);
#elif defined(TILESMITH_INPUT_BF16) || defined(TILESMITH_INPUT_F32_EMULATED)  // As its parts.
  TS_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", sums, a, b);
#elif defined(TILESMITH_INPUT_TF32)
  const u32 near_a[] = {nearest_tf32(a[0]), nearest_tf32(a[1]), nearest_tf32(a[2]),
                        nearest_tf32(a[3])};
  const u32 near_b[] = {nearest_tf32(b[0]), nearest_tf32(b[1])};
  TS_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", sums, near_a, near_b);
#elif defined(TILESMITH_INPUT_I8) && TILESMITH_ARCH < 80
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])
                 : "r"(a[i]), "r"(b[i / 2]));
  }
#elif defined(TILESMITH_INPUT_I8)
  TS_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", sums, a, b);
#elif __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
  // The tensor cores keep about 14 bits of an fp8 sum, so it is added up in true f32.
  float run[4] = {};
  TS_MMA("m16n8k32.row.col.f32." TS_FP8 "." TS_FP8 ".f32", "+f", run, a, b);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += run[i];
#else
  // Older toolkits lack the fp8 instruction. Every fp8 value is an f16.
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const u32 wide_a[] = {widened_pair(a[2 * half], 0), widened_pair(a[2 * half + 1], 0),
                          widened_pair(a[2 * half], 1), widened_pair(a[2 * half + 1], 1)};
    const u32 wide_b[] = {widened_pair(b[half], 0), widened_pair(b[half], 1)};
    TS_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, wide_a, wide_b);
  }
#endif
}

#undef TS_MMA
#undef TS_FP8

}  // namespace tilesmith
