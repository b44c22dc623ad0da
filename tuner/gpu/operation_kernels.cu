#include "tuner/gpu/element.hpp"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/operation_kernels.hpp"

namespace tilesmith::tuner {
namespace {

__global__ void bound(Matrix expected, double absolute, double relative, std::uint64_t poison,
                      std::byte* low, std::byte* high, Mismatches* poisoned) {
  const int bytes = expected.element_bytes;
  Mismatches found;
  for (std::int64_t i = first_item(); i < expected.cols; i += item_step()) {
    const std::uint64_t bits = load_bits(expected.data, bytes, i);
    if (bits == poison && found.count++ == 0) found.inverted_first = ~static_cast<Counter>(i);
    const double value = decode_element(bits, expected.dtype);
    const double slack = absolute + relative * fabs(value);
    const bool exact = is_integer(expected.dtype) || !isfinite(value) || slack == 0;
    store_bits(low, bytes, i, exact ? bits : encode_element(value - slack, expected.dtype));
    store_bits(high, bytes, i, exact ? bits : encode_element(value + slack, expected.dtype));
  }
  if (found.count == 0) return;
  atomicAdd(&poisoned->count, found.count);
  atomicMax(&poisoned->inverted_first, found.inverted_first);
}

__global__ void copy(const uint4* from, uint4* to, std::int64_t count) {
  if (first_item() < count) to[first_item()] = from[first_item()];
}

}  // namespace

void bound_elements(const Matrix& expected, double absolute, double relative, std::byte* low,
                    std::byte* high, Mismatches* poisoned, cudaStream_t stream) {
  const std::uint64_t poison =
      (0x0101010101010101ULL * poison_byte(expected.dtype)) >> (64 - 8 * expected.element_bytes);
  launch_blocks(bound, blocks_for(expected.cols), stream, expected, absolute, relative, poison, low,
                high, poisoned);
}

void copy_by_kernel(const std::byte* from, std::byte* to, std::int64_t bytes, cudaStream_t stream) {
  launch_blocks(copy, ceil_div(bytes / 16, kBlockThreads), stream,
                reinterpret_cast<const uint4*>(from), reinterpret_cast<uint4*>(to), bytes / 16);
}

}  // namespace tilesmith::tuner
