name: sliced
description: Small tiles whose k is split between groups of threads, for few rows and small problems.
operation: gemm
source: sliced.cu
include: common/split_k.yaml
label: [TILE_M, TILE_N, TILE_K]
applies:
  - dtype in ["f32", "f32_emulated", "i32"]
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

parameters:
  TILE_M: [4, 8, 16, 32, 64, 96, 128]
  TILE_N: [8, 16, 32, 48, 64, 96, 128, 144]
  THREAD_M: [4, 8]
  THREAD_N: [4, 8, 12]
  SLICES: [1, 2, 4, 8, 16, 32, 64]  # Groups of threads that share the tile's k.
  TILE_K: [16, 32, 64, 128, 256]
  STAGES: [2, 3, 4]
  GROUP: [8, 1]                     # Tiles along m that are numbered together.
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16, 32, 64]

derived:
  CHUNKED_A: align_a == 16 and (m if trans_a else k) % 4 == 0
  CHUNKED_B: align_b == 16 and (k if trans_b else n) % 4 == 0

  # The block. The slices' sums lie over the ring.
  THREADS: TILE_M / THREAD_M * (TILE_N / THREAD_N) * SLICES
  PADDING: 4  # Elements after each row of a tile, and after each slice.
  ELEMENTS_A: TILE_K * (TILE_M + PADDING) if trans_a else TILE_M * (TILE_K + PADDING)
  ELEMENTS_B: TILE_N * (TILE_K + PADDING) if trans_b else TILE_K * (TILE_N + PADDING)
  SLICE_ELEMENTS: TILE_M * (TILE_N + PADDING) + PADDING
  SHARED_BYTES: in_bytes * max(STAGES * (ELEMENTS_A + ELEMENTS_B), SLICES * SLICE_ELEMENTS)

  # A model of the time: the instructions that one warp issues for one k block, and the clocks that
  # the block takes.
  START_NS: 1500
  NS_PER_100_CLOCKS: 55
  LOOP_ISSUES: 60
  BARRIER_CLOCKS: 100
  LOADED_PER_CLOCK: 8
  LATENCY_CLOCKS: 1500  # Of a load from memory.
  SPLIT_FOURS_PER_NS: 60
  COPIES: (TILE_M * (1 if CHUNKED_A else 4) + TILE_N * (1 if CHUNKED_B else 4)) * TILE_K / THREADS
  ISSUES: TILE_K / SLICES * (THREAD_M * THREAD_N + THREAD_M + THREAD_N) + COPIES + LOOP_ISSUES
  BLOCK_CLOCKS: >-
    max(ISSUES * ceil_div(THREADS, 128) + BARRIER_CLOCKS,
        (TILE_M + TILE_N) * TILE_K / LOADED_PER_CLOCK, LATENCY_CLOCKS / (STAGES - 1))
  TILE_CLOCKS: K_BLOCKS * BLOCK_CLOCKS + SLICES * TILE_M * TILE_N / 16

constraints:
  # Whole threads cover the tile, and whole warps make the block.
  - TILE_M % THREAD_M == 0 and TILE_N % THREAD_N == 0
  - THREADS % 32 == 0 and THREADS <= 512
  # An SM has the registers for the sums and four k of each operand.
  - (THREAD_M * THREAD_N + 4 * (THREAD_M + THREAD_N)) * THREADS <= device.registers_per_sm
  # A slice takes four k at a time, in an unrolled loop that must stay short.
  - TILE_K % (4 * SLICES) == 0 and TILE_K / SLICES * THREAD_M * THREAD_N <= 2048
  # One round of copies takes at least a row of each tile.
  - THREADS * (4 if CHUNKED_A else 1) >= (TILE_M if trans_a else TILE_K)
  - THREADS * (4 if CHUNKED_B else 1) >= (TILE_K if trans_b else TILE_N)
  # The ring fits.
  - SHARED_BYTES <= device.shared_memory_per_block

focus:
  # A tile half the size would not cover the problem too.
  - TILE_M < 2 * max(m, 4) and TILE_N < 2 * max(n, 8)
  # Many waves of small tiles read the operands too often.
  - TILES_PER_SM <= 4 or TILE_M * TILE_N >= min(m, 64) * min(n, 128)
  # A warp for each of an SM's four schedulers, unless the tile is tiny.
  - THREADS >= 128 or TILE_M * TILE_N <= 256
  # Neither a k block nor the ring is much longer than k. Without cp.async, more stages hide nothing.
  - TILE_K < 2 * max(k, 16)
  - STAGES == 2 or device.arch >= 80 and k > TILE_K * (STAGES - 1)
  # One row of tiles has only one order.
  - GROUP == 8 or TILES_M > 1
  # A split pays only for a long k, on SMs that would be idle.
  - not SPLITS or k >= 256 * SPLIT_K and TILES * SPLIT_K <= device.sm_count

estimate: START_NS + SPLIT_NS + TILES_PER_SM * TILE_CLOCKS * NS_PER_100_CLOCKS / 100

default:
  TILE_M: 8 if m <= 8 else 16 if m <= 16 else 32
  TILE_N: 32
  THREAD_M: 4
  THREAD_N: 4
  SLICES: 128 / TILE_M
  TILE_K: 64
  STAGES: 3
  GROUP: 8

launch:
  - kernel: multiply
    grid: [TILES, SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args: [matrices_a, matrices_b, epilogue, band_order, split]
