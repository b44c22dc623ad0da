// One element of any type, as bits and as a double, on the host and on the GPU.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "jit/problem/packing.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::tuner {

template <typename To, typename From>
__host__ __device__ To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

__host__ __device__ inline std::uint64_t load_bits(const std::byte* data, int element_bytes,
                                                   std::int64_t at) {
  if (element_bytes == 1) return reinterpret_cast<const std::uint8_t*>(data)[at];
  if (element_bytes == 2) return reinterpret_cast<const std::uint16_t*>(data)[at];
  if (element_bytes == 4) return reinterpret_cast<const std::uint32_t*>(data)[at];
  return reinterpret_cast<const std::uint64_t*>(data)[at];
}

__host__ __device__ inline void store_bits(std::byte* data, int element_bytes, std::int64_t at,
                                           std::uint64_t bits) {
  if (element_bytes == 1) reinterpret_cast<std::uint8_t*>(data)[at] = bits;
  if (element_bytes == 2) reinterpret_cast<std::uint16_t*>(data)[at] = bits;
  if (element_bytes == 4) reinterpret_cast<std::uint32_t*>(data)[at] = bits;
  if (element_bytes == 8) reinterpret_cast<std::uint64_t*>(data)[at] = bits;
}

__host__ __device__ inline double decode_element(std::uint64_t bits, jit::DType dtype) {
  const auto byte = static_cast<std::uint8_t>(bits);
  switch (dtype) {
    case jit::DType::f16:
      return __half2float(same_bits<__half>(static_cast<std::uint16_t>(bits)));
    case jit::DType::bf16:
      return same_bits<float>(static_cast<std::uint32_t>(bits << 16));
    case jit::DType::f32:
    case jit::DType::tf32:
    case jit::DType::f32_emulated:
      return same_bits<float>(static_cast<std::uint32_t>(bits));
    case jit::DType::f64:
      return same_bits<double>(bits);
    case jit::DType::e4m3:
      return __half2float(__half(__nv_cvt_fp8_to_halfraw(byte, __NV_E4M3)));
    case jit::DType::e5m2:
      return __half2float(__half(__nv_cvt_fp8_to_halfraw(byte, __NV_E5M2)));
    case jit::DType::i8:
      return static_cast<std::int8_t>(byte);
    case jit::DType::i4:  // The code, before its zero point.
    case jit::DType::u8:
      return byte;
    case jit::DType::e2m1:
      return jit::e2m1_value(byte);
    case jit::DType::e8m0:
      return same_bits<float>(jit::e8m0_as_f32_bits(byte));
    case jit::DType::i32:
      break;
  }
  return static_cast<std::int32_t>(bits);
}

/// Floats round once, to the nearest even; 8-bit floats saturate. Integers wrap, as sums do.
/// e2m1 and e8m0 round towards zero, and e8m0 has no sign.
__host__ __device__ inline std::uint64_t encode_element(double value, jit::DType dtype) {
  switch (dtype) {
    case jit::DType::f16:
      return same_bits<std::uint16_t>(__double2half(value));
    case jit::DType::bf16:
      return same_bits<std::uint16_t>(__double2bfloat16(value));
    case jit::DType::f32:
    case jit::DType::tf32:
    case jit::DType::f32_emulated:
      return same_bits<std::uint32_t>(static_cast<float>(value));
    case jit::DType::f64:
      return same_bits<std::uint64_t>(value);
    case jit::DType::e4m3:
      return __nv_cvt_double_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
    case jit::DType::e5m2:
      return __nv_cvt_double_to_fp8(value, __NV_SATFINITE, __NV_E5M2);
    case jit::DType::i8:
    case jit::DType::u8:
      return static_cast<std::uint8_t>(static_cast<std::int64_t>(value));
    case jit::DType::i4:
      return static_cast<std::int64_t>(value) & 15;
    case jit::DType::e2m1: {
      unsigned code = 7;
      while (jit::e2m1_value(code) > (value < 0 ? -value : value)) --code;
      return value < 0 ? code | 8 : code;
    }
    case jit::DType::e8m0:
      return same_bits<std::uint32_t>(static_cast<float>(value)) >> 23 & 0xFF;
    case jit::DType::i32:
      break;
  }
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
}

}  // namespace tilesmith::tuner
