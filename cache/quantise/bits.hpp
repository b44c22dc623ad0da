// Floating-point numbers as their bits, for code that runs on the host and on the device.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>

#include "jit/problem/packing.hpp"

namespace tilesmith::cache {

TILESMITH_HOST_DEVICE inline std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// `type` is f32, or f16 or bf16 in the low half.
TILESMITH_HOST_DEVICE inline float value_of(std::uint32_t bits, jit::DType type = jit::DType::f32) {
  if (type == jit::DType::f16) return __half2float(__half_raw{static_cast<std::uint16_t>(bits)});
  if (type == jit::DType::bf16) bits <<= 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// The inverse of `value_of`, for a value that the type holds.
TILESMITH_HOST_DEVICE inline std::uint32_t bits_of(float value, jit::DType type) {
  if (type == jit::DType::f16) return __half_raw(__float2half_rn(value)).x;
  return type == jit::DType::bf16 ? bits_of(value) >> 16 : bits_of(value);
}

/// Each hexadecimal digit of `choice` picks a byte: 0 to 3 of `low`, or 4 to 7 of `high`.
TILESMITH_HOST_DEVICE inline std::uint32_t picked_bytes(std::uint32_t low, std::uint32_t high,
                                                        std::uint32_t choice) {
#ifdef __CUDA_ARCH__
  return __byte_perm(low, high, choice);
#else
  const std::uint64_t both = std::uint64_t{high} << 32 | low;
  std::uint32_t picked = 0;
  for (int i = 0; i < 4; ++i) picked |= (both >> (choice >> 4 * i & 7) * 8 & 255) << 8 * i;
  return picked;
#endif
}

}  // namespace tilesmith::cache
