// to[col][row] = from[row][col]. A tile passes through shared memory, so that both its reads and
// its writes run along rows.
#include "packet.cuh"

using Element = tilesmith::Bits<sizeof(tilesmith::Input)>;

// One more bank in each row spreads a column of the tile over the banks.
constexpr int kPadding = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
constexpr int kLoads = TILE_ROWS * TILE_COLS / (LOAD * THREADS);
constexpr int kStores = TILE_ROWS * TILE_COLS / (STORE * THREADS);
static_assert(kLoads * LOAD * THREADS == TILE_ROWS * TILE_COLS);
static_assert(kStores * STORE * THREADS == TILE_ROWS * TILE_COLS);

// LOAD divides cols and STORE divides rows, so a packet is inside the matrix or outside it. The
// grid has one dimension, because y ends at 65,535: `run` tiles follow one another, down or across.
extern "C" __global__ void __launch_bounds__(THREADS)
    transpose(const Element* __restrict__ from, Element* __restrict__ to, long long rows,
              long long cols, unsigned run) {
  __shared__ Element tile[TILE_ROWS][TILE_COLS + kPadding];
  const long long top = 1LL * TILE_ROWS * (DOWN ? blockIdx.x % run : blockIdx.x / run);
  const long long left = 1LL * TILE_COLS * (DOWN ? blockIdx.x / run : blockIdx.x % run);

  // All loads come before the first store, so that they are in flight together.
  tilesmith::Packet<Element, LOAD> loaded[kLoads];
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const unsigned at = (i * THREADS + threadIdx.x) * LOAD;
    const long long row = top + at / TILE_COLS, col = left + at % TILE_COLS;
    if (row < rows && col < cols) loaded[i].load(from + row * cols + col);
  }
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const unsigned at = (i * THREADS + threadIdx.x) * LOAD;
#pragma unroll
    for (int j = 0; j < LOAD; ++j) tile[at / TILE_COLS][at % TILE_COLS + j] = loaded[i].items[j];
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kStores; ++i) {
    const unsigned at = (i * THREADS + threadIdx.x) * STORE;
    tilesmith::Packet<Element, STORE> packet;
#pragma unroll
    for (int j = 0; j < STORE; ++j) packet.items[j] = tile[at % TILE_ROWS + j][at / TILE_ROWS];
    const long long row = top + at % TILE_ROWS, col = left + at / TILE_ROWS;
    if (row < rows && col < cols) packet.store(to + col * rows + row);
  }
}

extern "C" __global__ void transpose_reference(const Element* from, Element* to, long long rows,
                                               long long cols) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows * cols) to[i % cols * rows + i / cols] = from[i];
}
