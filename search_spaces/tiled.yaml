name: tiled
description: Shared-memory, warp and register tiles, without tensor cores.
operation: gemm
source: tiled.cu
include: common/split_k.yaml
label: [TILE_M, TILE_N, TILE_K]
applies:
  - dtype in ["f32", "f32_emulated", "f64", "i32"]
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

parameters:
  TILE_M: [16, 32, 64, 128, 256]
  TILE_N: [16, 32, 64, 128, 256]
  TILE_K: [8, 16, 32]
  THREAD_M: [4, 8, 16]
  THREAD_N: [4, 8, 16]
  LANES_M: [4, 8]         # A warp's lanes along m; the rest lie along n.
  MIN_BLOCKS: [1, 2, 3, 4]  # Blocks that an SM must hold: it caps the registers.
  GROUP: [1, 8, 16]       # Tiles along m that are numbered together.
  SPLIT_K: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 22, 32, 64]

derived:
  CHUNK: 16 / in_bytes
  ALIGNED_A: align_a == 16
  ALIGNED_B: align_b == 16

  # The block.
  THREADS: TILE_M * TILE_N / (THREAD_M * THREAD_N)
  PITCHES: TILE_M + TILE_N + CHUNK * ((not trans_a) + trans_b)
  SHARED_BYTES: 2 * TILE_K * PITCHES * in_bytes
  STAGED: ceil_div((TILE_M + TILE_N) * TILE_K, THREADS)  # A thread's elements of the next tiles.
  OTHER_REGISTERS: 14
  REGISTERS: (THREAD_M * THREAD_N + 2 * (THREAD_M + THREAD_N) + STAGED) * in_bytes / 4 + OTHER_REGISTERS
  REGISTER_CAP: min(255, device.registers_per_sm / (THREADS * MIN_BLOCKS))
  RESIDENT: max(MIN_BLOCKS, min(4, device.registers_per_sm / (THREADS * min(256, REGISTERS * 5 / 4))))

  # A model of the time: the instructions that one warp issues for one k block, and the clocks that
  # an SM takes for one k block of all its tiles.
  START_NS: 2000
  LOOP_ISSUES: 60
  BARRIER_CLOCKS: 100
  LATENCY_CLOCKS: 700  # Of a load from memory.
  SPLIT_FOURS_PER_NS: 120
  WARPS_PER_SM: min(TILES_PER_SM, RESIDENT) * THREADS / 32
  NS_PER_40_CLOCKS: 25 if WARPS_PER_SM < 8 else 22  # Few warps leave gaps between instructions.
  ISSUES: TILE_K * (THREAD_M * THREAD_N + 3 * (THREAD_M + THREAD_N) / CHUNK) + 2 * STAGED + LOOP_ISSUES
  BLOCK_CLOCKS: >-
    max(ISSUES * THREADS / 128 * in_bytes / 4 * TILES_PER_SM,
        max(ISSUES + BARRIER_CLOCKS, LATENCY_CLOCKS) * ceil_div(TILES_PER_SM, RESIDENT))

constraints:
  # Whole warps cover the tile.
  - TILE_M % (THREAD_M * LANES_M) == 0 and TILE_N % (THREAD_N * 32 / LANES_M) == 0
  - THREADS >= 32 and THREADS <= 512
  # One round of loads takes at least a row of a tile.
  - THREADS * CHUNK >= max(TILE_M, TILE_N)
  # An SM has the registers, the threads and the shared memory for MIN_BLOCKS.
  - REGISTERS <= REGISTER_CAP
  - THREADS * MIN_BLOCKS <= device.max_threads_per_sm
  - SHARED_BYTES <= device.shared_memory_per_block
  - (SHARED_BYTES + RESERVED_SHARED_BYTES) * MIN_BLOCKS <= device.shared_memory_per_sm or MIN_BLOCKS == 1
  # A split stores four neighbouring sums at a time, and a thread's chunks of f64 have only two.
  - not SPLITS or CHUNK == 4
  # This bounds the workspace where a winner serves larger problems.
  - not SPLITS or TILES_PER_SM <= 16

focus:
  # A tile half the size would not cover the problem too.
  - TILE_M < 2 * max(m, 16) and TILE_N < 2 * max(n, 16)
  # The unrolled loop stays short.
  - TILE_K * THREAD_M * THREAD_N <= 2048
  # A cap that leaves every register changes nothing.
  - MIN_BLOCKS == 1 or REGISTER_CAP < 255
  # The order of the tiles matters little when all run at once.
  - GROUP == 8 or TILES_PER_SM > MIN_BLOCKS
  # A split must fill the last wave better.
  - >-
    not SPLITS or k >= 128 * SPLIT_K and TILES_PER_SM <= 4 * RESIDENT
    and 10 * TILES * SPLIT_K >= 8 * TILES_PER_SM * device.sm_count
    and 20 * TILES_PER_SM < 19 * SPLIT_K * round_up(ceil_div(TILES, device.sm_count), RESIDENT)

estimate: START_NS + SPLIT_NS + K_BLOCKS * BLOCK_CLOCKS * NS_PER_40_CLOCKS / 40

default:
  TILE_M: 128 if m * n >= 128 * 128 * device.sm_count else 32
  TILE_N: 64 if TILE_M == 32 or in_bytes == 8 else 128
  TILE_K: 8 if TILE_M == 128 else 16
  THREAD_M: 8 if TILE_M == 128 else 4
  THREAD_N: 8 if TILE_N == 128 else 4
  LANES_M: 4
  MIN_BLOCKS: 2 if TILE_N == 128 else 1
  GROUP: 8

launch:
  - kernel: multiply
    grid: [TILES, SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args: [matrices_a, matrices_b, epilogue, band_order, split]
