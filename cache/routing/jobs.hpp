// What the threads of routing.h's kernels do, in code that the host runs too.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

#include "cache/quantise/activation_jobs.hpp"

namespace tilesmith::cache {

/// A counting sort. There is a bucket for each expert, and a last one for choices that are none.
struct SortTokens {
  static constexpr const char* kKernel = "sort_tokens";
  static constexpr unsigned kMostWarps = 32;
  static constexpr unsigned kLoadsInFlight = 8;  ///< Of each thread.

  std::uint32_t m = 0, top_k = 0, experts = 0;
  jit::DType type = jit::DType::f32;
  const std::int64_t* choices = nullptr;
  const void* weights = nullptr;
  std::int32_t* offsets = nullptr;
  std::int32_t* a_indices = nullptr;
  float* scale_d = nullptr;
  std::int32_t* places = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::uint32_t bucket_of(std::uint32_t choice) const {
    const auto expert = static_cast<std::uint64_t>(choices[choice]);
    return expert < experts ? static_cast<std::uint32_t>(expert) : experts;
  }

  TILESMITH_HOST_DEVICE void place(std::uint32_t choice, std::uint32_t bucket,
                                   std::uint32_t row) const {
    const bool served = bucket < experts;
    const std::uint32_t bits = type == jit::DType::f32
                                   ? static_cast<const std::uint32_t*>(weights)[choice]
                                   : static_cast<const std::uint16_t*>(weights)[choice];
    a_indices[row] = served ? static_cast<std::int32_t>(choice / top_k) : -1;
    places[choice] = served ? static_cast<std::int32_t>(row) : -1;
    scale_d[row] = served ? value_of(bits, type) : 0;
  }
};

/// A job as in quantise/queue.hpp. A thread sums 16 bytes of one token's rows.
template <jit::DType kType>
struct CombineRows {
  static constexpr const char* kKernel = kType == jit::DType::f16    ? "combine_f16"
                                         : kType == jit::DType::bf16 ? "combine_bf16"
                                                                     : "combine_f32";
  static constexpr int kInWord = kType == jit::DType::f32 ? 1 : 2;
  static constexpr int kElements = 4 * kInWord;
  static constexpr int kLoadsInFlight = 8;

  std::int64_t tokens = 0, top_k = 0, n = 0;
  const Words<4>* rows = nullptr;
  const std::int32_t* places = nullptr;
  Words<4>* sums = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t lines() const { return tokens; }
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t width() const { return n / kElements; }

  TILESMITH_HOST_DEVICE void operator()(std::int64_t token, unsigned packet) const {
    float totals[kElements]{};
    for (std::int64_t first = 0; first < top_k; first += kLoadsInFlight) {
      std::uint32_t own[kLoadsInFlight];
      for (int i = 0; i < kLoadsInFlight; ++i)
        own[i] = first + i < top_k ? places[token * top_k + first + i] : -1;
      Words<4> loaded[kLoadsInFlight]{};
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (own[i] < tokens * top_k) loaded[i] = rows[own[i] * width() + packet];
      }
      for (const Words<4>& words : loaded) {
        for (int j = 0; j < kElements; ++j)
          totals[j] += value_of(words.at[j / kInWord] >> (j % kInWord * 16), kType);
      }
    }
    Words<4> result{};
    for (int j = 0; j < kElements; ++j)
      result.at[j / kInWord] |= rounded(totals[j]) << (j % kInWord * 16);
    sums[token * width() + packet] = result;
  }

 private:
  TILESMITH_HOST_DEVICE static std::uint32_t rounded(float value) {
    if constexpr (kType == jit::DType::bf16) return __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
    return bits_of(value, kType);
  }
};

}  // namespace tilesmith::cache
