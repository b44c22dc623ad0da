name: dmma
description: f64 on the tensor cores, behind a ring of cp.async stages.
operation: gemm
source: dmma.cu
applies:
  - dtype == "f64" and device.arch >= 80
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

parameters:
  TILE_M: [16, 32, 64, 128]
  TILE_N: [32, 64, 128]
  TILE_K: [8, 16, 32]
  WARP_M: [16, 32, 64]
  WARP_N: [16, 32, 64]
  STEP_K: [4, 8]     # Of one instruction.
  STAGES: [2, 3, 4, 5]
  GROUP: [1, 8, 16]  # Tiles along m that are numbered together.
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16, 32, 64]

derived:
  CHUNKED_A: align_a == 16 and (m if trans_a else k) % 2 == 0
  CHUNKED_B: align_b == 16 and (k if trans_b else n) % 2 == 0
  THREADS: TILE_M / WARP_M * (TILE_N / WARP_N) * 32
  ELEMENTS_A: TILE_K * (TILE_M + 4) if trans_a else TILE_M * (TILE_K + 4)
  ELEMENTS_B: TILE_N * (TILE_K + 4) if trans_b else TILE_K * (TILE_N + 4)
  SHARED_BYTES: 8 * max(STAGES * (ELEMENTS_A + ELEMENTS_B), THREADS / 2 * (WARP_N + 8))
  REGISTERS: WARP_M * WARP_N / 16 + (WARP_M + WARP_N) * STEP_K / 8 + 28
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (REGISTERS * THREADS)
  MIN_BLOCKS: max(1, min(4, BLOCKS_BY_REGISTERS, device.shared_memory_per_sm / (SHARED_BYTES + 1024)))
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES: TILES_M * TILES_N * batch
  TILES_PER_SM: ceil_div(TILES * SPLIT_K, device.sm_count)
  BATCHED: batch > 1
  SPLITS: SPLIT_K > 1
  K_BLOCKS: ceil_div(k, TILE_K * SPLIT_K)
  FOURS: batch * m * ceil_div(n, 4)
  SPLIT_NS: 1500 + FOURS * SPLIT_K / 60 if SPLITS else 0
  # Clocks for one k block of one tile.
  MMA_CLOCKS: TILE_M * TILE_N * TILE_K / 32 / min(4, THREADS / 32 * min(TILES_PER_SM, MIN_BLOCKS))
  SHARED_CLOCKS: (THREADS / 32 * (WARP_M + WARP_N) + TILE_M + TILE_N) * TILE_K / 16
  BLOCK_CLOCKS: max(MMA_CLOCKS + SHARED_CLOCKS / 8, 900 / (STAGES - 1)) + 60 / MIN_BLOCKS

constraints:
  - WARP_M <= TILE_M and WARP_N <= TILE_N and WARP_M * WARP_N <= 2048 and TILE_K > STEP_K
  - THREADS <= 512 and BLOCKS_BY_REGISTERS >= 1
  - THREADS >= max(TILE_M, TILE_N)
  - SHARED_BYTES <= device.shared_memory_per_block
  - not SPLITS or (SPLIT_K - 1) * K_BLOCKS * TILE_K < k and FOURS < 1000000000

focus:
  - TILE_M < 2 * max(m, 16) and TILE_N < 2 * max(n, 32)
  - GROUP == 8 or TILES_PER_SM > MIN_BLOCKS
  - not SPLITS or k >= 256 * SPLIT_K and TILES * SPLIT_K <= 3 * device.sm_count

estimate: 2000 + SPLIT_NS + TILES_PER_SM * K_BLOCKS * BLOCK_CLOCKS * 11 / 20

default:
  TILE_M: 64 if m * n >= 64 * 64 * device.sm_count else 32
  TILE_N: TILE_M
  TILE_K: 16
  WARP_M: TILE_M / 2
  WARP_N: TILE_N / 2
  STEP_K: 4
  STAGES: 3
  GROUP: 8

workspace:
  partials: {when: SPLITS, bytes: FOURS * SPLIT_K * 32}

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
