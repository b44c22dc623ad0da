name: sliced
description: Small tiles whose k is split between groups of threads, for few rows and small problems.
operation: gemm
source: sliced.cu
applies:
  - dtype in ["f32", "i32"]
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
  THREADS: TILE_M / THREAD_M * (TILE_N / THREAD_N) * SLICES
  ELEMENTS_A: TILE_K * (TILE_M + 4) if trans_a else TILE_M * (TILE_K + 4)
  ELEMENTS_B: TILE_N * (TILE_K + 4) if trans_b else TILE_K * (TILE_N + 4)
  SHARED_BYTES: 4 * max(STAGES * (ELEMENTS_A + ELEMENTS_B), SLICES * (TILE_M * (TILE_N + 4) + 4))
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES: TILES_M * TILES_N * batch
  TILES_PER_SM: ceil_div(TILES * SPLIT_K, device.sm_count)
  BATCHED: batch > 1
  SPLITS: SPLIT_K > 1
  K_BLOCKS: ceil_div(k, TILE_K * SPLIT_K)
  FOURS: batch * m * ceil_div(n, 4)
  SPLIT_NS: 1500 + FOURS * SPLIT_K / 60 if SPLITS else 0
  # Instructions that one warp issues for one k block, and the clocks that the block takes.
  COPIES: (TILE_M * (1 if CHUNKED_A else 4) + TILE_N * (1 if CHUNKED_B else 4)) * TILE_K / THREADS
  ISSUES: TILE_K / SLICES * (THREAD_M * THREAD_N + THREAD_M + THREAD_N) + COPIES + 60
  BLOCK_CLOCKS: >-
    max(ISSUES * ceil_div(THREADS, 128) + 100, (TILE_M + TILE_N) * TILE_K / 8, 1500 / (STAGES - 1))

constraints:
  - TILE_M % THREAD_M == 0 and TILE_N % THREAD_N == 0
  - THREADS % 32 == 0 and THREADS <= 512
  - (THREAD_M * THREAD_N + 4 * (THREAD_M + THREAD_N)) * THREADS <= device.registers_per_sm
  - TILE_K % (4 * SLICES) == 0 and TILE_K / SLICES * THREAD_M * THREAD_N <= 2048
  - THREADS * (4 if CHUNKED_A else 1) >= (TILE_M if trans_a else TILE_K)
  - THREADS * (4 if CHUNKED_B else 1) >= (TILE_K if trans_b else TILE_N)
  - SHARED_BYTES <= device.shared_memory_per_block
  - not SPLITS or (SPLIT_K - 1) * K_BLOCKS * TILE_K < k and FOURS < 1000000000

focus:
  - TILE_M < 2 * max(m, 4) and TILE_N < 2 * max(n, 8)
  - TILES_PER_SM <= 4 or TILE_M * TILE_N >= min(m, 64) * min(n, 128)
  - THREADS >= 128 or TILE_M * TILE_N <= 256
  - TILE_K < 2 * max(k, 16)
  - STAGES == 2 or device.arch >= 80 and k > TILE_K * (STAGES - 1)
  - GROUP == 8 or TILES_M > 1
  - not SPLITS or k >= 256 * SPLIT_K and TILES * SPLIT_K <= 1 * device.sm_count

estimate: >-
  1500 + SPLIT_NS + TILES_PER_SM * (K_BLOCKS * BLOCK_CLOCKS + SLICES * TILE_M * TILE_N / 16) * 11 / 20

default:
  TILE_M: 8 if m <= 8 else 16 if m <= 16 else 32
  TILE_N: 32
  THREAD_M: 4
  THREAD_N: 4
  SLICES: 128 / TILE_M
  TILE_K: 64
  STAGES: 3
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
