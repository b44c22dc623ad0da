// sum = a + b, element by element. `sum` may be `a` or `b`.
#include "packet.cuh"

using tilesmith::Accumulator;
using tilesmith::Input;
using Packet = tilesmith::Packet<Input, VECTOR>;

__device__ inline Input added(Input x, Input y) {
  return static_cast<Input>(static_cast<Accumulator>(x) + static_cast<Accumulator>(y));
}

// The elements are taken as lines of `across` tiles; a tile is BLOCK_X packets wide and
// BLOCK_Y * UNROLL lines high. The grid has one dimension, because y ends at 65,535.
extern "C" __global__ void __launch_bounds__(BLOCK_X* BLOCK_Y)
    add(const Input* a, const Input* b, Input* sum, long long elements, unsigned across) {
  const long long packets = elements / VECTOR;
  const long long width = 1LL * across * BLOCK_X;
  const long long line = 1LL * (blockIdx.x / across) * (BLOCK_Y * UNROLL) + threadIdx.y;
  const long long first = line * width + 1LL * (blockIdx.x % across) * BLOCK_X + threadIdx.x;

  // All loads come before the first store, so that they are in flight together.
  Packet x[UNROLL], y[UNROLL];
#pragma unroll
  for (int i = 0; i < UNROLL; ++i) {
    const long long at = first + i * BLOCK_Y * width;
    if (at < packets) {
      x[i].load(a + at * VECTOR);
      y[i].load(b + at * VECTOR);
    }
  }
#pragma unroll
  for (int i = 0; i < UNROLL; ++i) {
    const long long at = first + i * BLOCK_Y * width;
#pragma unroll
    for (int j = 0; j < VECTOR; ++j) x[i].items[j] = added(x[i].items[j], y[i].items[j]);
    if (at < packets) x[i].store(sum + at * VECTOR);
  }

  // What does not fill a packet.
  const long long rest = packets * VECTOR + threadIdx.y * BLOCK_X + threadIdx.x;
  if (blockIdx.x == 0 && rest < elements) sum[rest] = added(a[rest], b[rest]);
}

extern "C" __global__ void add_reference(const Input* a, const Input* b, Input* sum,
                                         long long elements) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= elements) return;
  sum[i] = static_cast<Input>(static_cast<Accumulator>(a[i]) + static_cast<Accumulator>(b[i]));
}
