// Exceptions over quantise.h, which documents each call. C++17.
#pragma once

#include <cstdint>

#include "tilesmith/quantise.h"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith {

using WeightArrays = tilesmith_weight_arrays;
using WeightBytes = tilesmith_weight_bytes;

/// Without zero points or g_idx.
struct Weight : tilesmith_weight {
  Weight(tilesmith_weight_format stored_as, std::int64_t outputs, std::int64_t inputs,
         tilesmith_dtype activations, tilesmith_dtype codes, tilesmith_scale scales)
      : tilesmith_weight(
            tilesmith_weight_init(stored_as, outputs, inputs, activations, codes, scales)) {}

  [[nodiscard]] WeightBytes checkpoint_bytes() const {
    WeightBytes bytes{};
    detail::check(tilesmith_weight_sizes(this, &bytes, nullptr));
    return bytes;
  }

  [[nodiscard]] WeightBytes packed_bytes() const {
    WeightBytes bytes{};
    detail::check(tilesmith_weight_sizes(this, nullptr, &bytes));
    return bytes;
  }
};

/// It does not own the arrays.
struct PackedWeight {
  tilesmith_weight weight;
  WeightArrays arrays;

  [[nodiscard]] Problem problem(std::int64_t m) const {
    Problem made(m, 0, 0, TILESMITH_DTYPE_DEFAULT);
    detail::check(tilesmith_weight_fill(&weight, nullptr, &made, nullptr));
    return made;
  }

  /// If the weight is `permuted`, `a` is what `gather` wrote.
  [[nodiscard]] Operands operands(const void* a, void* d) const {
    Problem unused(0, 0, 0, TILESMITH_DTYPE_DEFAULT);
    Operands made(a, nullptr, d);
    detail::check(tilesmith_weight_fill(&weight, &arrays, &unused, &made));
    return made;
  }

  void gather(std::int64_t m, const void* a, std::int64_t lda, void* gathered,
              tilesmith_stream stream = nullptr) const {
    detail::check(tilesmith_gather_activations(&weight, &arrays, m, a, lda, gathered, stream));
  }

  void unpack(const WeightArrays& checkpoint, tilesmith_stream stream = nullptr) const {
    detail::check(tilesmith_unpack(&weight, &arrays, &checkpoint, stream));
  }
};

inline PackedWeight pack(tilesmith_weight weight, const WeightArrays& checkpoint,
                         const WeightArrays& packed, tilesmith_stream stream = nullptr) {
  detail::check(tilesmith_pack(&weight, &checkpoint, &packed, stream));
  return {weight, packed};
}

inline void quantise_activations(std::int64_t m, std::int64_t k, tilesmith_dtype dtype,
                                 const void* a, std::int64_t lda, void* codes, float* scales,
                                 tilesmith_stream stream = nullptr) {
  detail::check(tilesmith_quantise_activations(m, k, dtype, a, lda, codes, scales, stream));
}

}  // namespace tilesmith
