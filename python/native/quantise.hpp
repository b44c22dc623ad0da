// quantise.h's calls on arrays, whose sizes and places they check. Host memory is worked on there.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "python/native/matrix.hpp"
#include "tilesmith/quantise.h"

namespace tilesmith::python {

/// The fields of `tilesmith._packed.Descriptor`.
using Descriptor = std::array<std::int64_t, 11>;
/// Codes, scales, zero points and indices.
using WeightArrays = std::array<std::optional<Array>, 4>;

/// TILESMITH_ON_HOST for an array on the CPU.
tilesmith_stream stream_for(const Array& array, std::uintptr_t stream);

tilesmith_weight weight_of(const Descriptor& descriptor);

std::array<std::size_t, 4> packed_bytes(const Descriptor& descriptor);

/// Throws unless the array is contiguous and has that many bytes. An absent one has none.
void check_bytes(const char* name, const Array& array, std::size_t bytes);

Descriptor pack(const Descriptor& descriptor, const WeightArrays& checkpoint,
                const WeightArrays& packed, std::uintptr_t stream);
void unpack(const Descriptor& descriptor, const WeightArrays& packed,
            const WeightArrays& checkpoint, std::uintptr_t stream);

// The caller has made these results, in the sizes that quantise.h gives.
void gather(const Descriptor& descriptor, const Array& permutation, const Array& a,
            std::uintptr_t gathered, std::uintptr_t stream);
void quantise(const Array& a, std::uintptr_t codes, std::uintptr_t scales, std::uintptr_t stream);

}  // namespace tilesmith::python
