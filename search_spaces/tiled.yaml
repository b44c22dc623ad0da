name: tiled
description: Shared-memory, warp and register tiles, without tensor cores.
operation: gemm
source: tiled.cu
applies:
  - dtype in ["f32", "f64", "i32"]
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
  THREADS: TILE_M * TILE_N / (THREAD_M * THREAD_N)
  PITCHES: TILE_M + TILE_N + CHUNK * ((not trans_a) + trans_b)
  SHARED_BYTES: 2 * TILE_K * PITCHES * in_bytes
  STAGED: ceil_div((TILE_M + TILE_N) * TILE_K, THREADS)
  REGISTERS: (THREAD_M * THREAD_N + 2 * (THREAD_M + THREAD_N) + STAGED) * in_bytes / 4 + 14
  REGISTER_CAP: min(255, device.registers_per_sm / (THREADS * MIN_BLOCKS))
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES: TILES_M * TILES_N * batch
  TILES_PER_SM: ceil_div(TILES * SPLIT_K, device.sm_count)
  BATCHED: batch > 1
  SPLITS: SPLIT_K > 1
  K_BLOCKS: ceil_div(k, TILE_K * SPLIT_K)
  FOURS: batch * m * ceil_div(n, 4)
  SPLIT_NS: 1500 + FOURS * SPLIT_K / 120 if SPLITS else 0
  RESIDENT: max(MIN_BLOCKS, min(4, device.registers_per_sm / (THREADS * min(256, REGISTERS * 5 / 4))))
  WARPS_PER_SM: min(TILES_PER_SM, RESIDENT) * THREADS / 32
  # Instructions that one warp issues for one k block.
  ISSUES: TILE_K * (THREAD_M * THREAD_N + 3 * (THREAD_M + THREAD_N) / CHUNK) + 2 * STAGED + 60
  BLOCK_CLOCKS: >-
    max(ISSUES * THREADS / 128 * in_bytes / 4 * TILES_PER_SM,
        max(ISSUES + 100, 700) * ceil_div(TILES_PER_SM, RESIDENT))

constraints:
  - TILE_M % (THREAD_M * LANES_M) == 0 and TILE_N % (THREAD_N * 32 / LANES_M) == 0
  - THREADS >= 32 and THREADS <= 512
  - THREADS * CHUNK >= max(TILE_M, TILE_N)
  - REGISTERS <= REGISTER_CAP
  - THREADS * MIN_BLOCKS <= device.max_threads_per_sm
  - SHARED_BYTES <= device.shared_memory_per_block
  - (SHARED_BYTES + 1024) * MIN_BLOCKS <= device.shared_memory_per_sm or MIN_BLOCKS == 1
  - not SPLITS or in_bytes == 4 and (SPLIT_K - 1) * K_BLOCKS * TILE_K < k and FOURS < 1000000000
  # This bounds the workspace where a winner serves larger problems.
  - not SPLITS or TILES_PER_SM <= 16

focus:
  - TILE_M < 2 * max(m, 16) and TILE_N < 2 * max(n, 16)
  - TILE_K * THREAD_M * THREAD_N <= 2048
  - MIN_BLOCKS == 1 or REGISTER_CAP < 255
  - GROUP == 8 or TILES_PER_SM > MIN_BLOCKS
  # A split must fill the last wave better.
  - >-
    not SPLITS or k >= 128 * SPLIT_K and TILES_PER_SM <= 4 * RESIDENT
    and 10 * TILES * SPLIT_K >= 8 * TILES_PER_SM * device.sm_count
    and 20 * TILES_PER_SM < 19 * SPLIT_K * round_up(ceil_div(TILES, device.sm_count), RESIDENT)

estimate: 2000 + SPLIT_NS + K_BLOCKS * BLOCK_CLOCKS * (22 + (WARPS_PER_SM < 8) * 3) / 40

default:
  TILE_M: 128 if m * n >= 128 * 128 * device.sm_count else 32
  TILE_N: 64 if TILE_M == 32 or in_bytes == 8 else 128
  TILE_K: 8 if TILE_M == 128 else 16
  THREAD_M: 8 if TILE_M == 128 else 4
  THREAD_N: 8 if TILE_N == 128 else 4
  LANES_M: 4
  MIN_BLOCKS: 2 if TILE_N == 128 else 1
  GROUP: 8

workspace:
  partials: {when: SPLITS, bytes: FOURS * SPLIT_K * 16}

launch:
  - kernel: multiply
    grid: [TILES, SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args:
      - [[a, lda, k if trans_a else m, m if trans_a else k], stride_a]
      - [[b, ldb, n if trans_b else k, k if trans_b else n], stride_b]
      - &epilogue [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias,
         scale_a_ptr, scale_b_ptr, stride_c, stride_d]
      - [TILES_M, TILES_N, GROUP]
      - [partials, k, K_BLOCKS * TILE_K if SPLITS else k]

  - when: SPLITS
    kernel: add_splits
    grid: ["ceil_div(FOURS, 128)"]
    block: [128]
    dependent_launch: true
    args: [partials, *epilogue, SPLIT_K, FOURS]
