name: dmma
description: f64 on the tensor cores, behind a ring of cp.async stages.
operation: gemm
source: dmma.cu
applies:
  - dtype == "f64" and out_dtype == "f64" and device.arch >= 80
supports: [alpha_beta, strides, device_scalars]

parameters:
  TILE_M: [16, 32, 64, 128]
  TILE_N: [32, 64, 128]
  TILE_K: [16, 32]
  WARP_M: [16, 32, 64]
  WARP_N: [16, 32, 64]
  STAGES: [2, 3, 4]
  GROUP: [1, 8, 16]  # Tiles along m that are numbered together.

derived:
  ALIGNED_A: align_a == 16
  ALIGNED_B: align_b == 16
  THREADS: TILE_M / WARP_M * (TILE_N / WARP_N) * 32
  ELEMENTS_A: TILE_K * (TILE_M + 4) if trans_a else TILE_M * (TILE_K + 4)
  ELEMENTS_B: TILE_N * (TILE_K + 4) if trans_b else TILE_K * (TILE_N + 4)
  SHARED_BYTES: 8 * STAGES * (ELEMENTS_A + ELEMENTS_B)
  REGISTERS: WARP_M * WARP_N / 16 + WARP_N / 2 + 44
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (REGISTERS * THREADS)
  MIN_BLOCKS: max(1, min(3, BLOCKS_BY_REGISTERS, device.shared_memory_per_sm / (SHARED_BYTES + 1024)))
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES_PER_SM: ceil_div(TILES_M * TILES_N, device.sm_count)
  # Clocks for one k block of one tile.
  MMA_CLOCKS: TILE_M * TILE_N * TILE_K / 32 / min(4, THREADS / 32 * min(TILES_PER_SM, MIN_BLOCKS))
  SHARED_CLOCKS: (THREADS / 32 * (WARP_M + WARP_N) + TILE_M + TILE_N) * TILE_K / 16
  BLOCK_CLOCKS: max(MMA_CLOCKS + SHARED_CLOCKS / 4, 900 / (STAGES - 1)) + 200 / MIN_BLOCKS

constraints:
  - WARP_M <= TILE_M and WARP_N <= TILE_N and WARP_M * WARP_N <= 2048
  - THREADS <= 512 and BLOCKS_BY_REGISTERS >= 1
  - THREADS >= max(TILE_M, TILE_N)
  - SHARED_BYTES <= device.shared_memory_per_block

focus:
  - TILE_M < 2 * max(m, 16) and TILE_N < 2 * max(n, 32)
  - GROUP == 8 or TILES_PER_SM > MIN_BLOCKS

estimate: 2000 + TILES_PER_SM * ceil_div(k, TILE_K) * BLOCK_CLOCKS * 11 / 20

default:
  TILE_M: 64 if m * n >= 64 * 64 * device.sm_count else 32
  TILE_N: TILE_M
  TILE_K: 16
  WARP_M: TILE_M / 2
  WARP_N: TILE_N / 2
  STAGES: 3
  GROUP: 8

launch:
  kernel: multiply
  grid: [TILES_M * TILES_N]
  block: [THREADS]
  shared_memory: SHARED_BYTES
  dependent_launch: true
  args:
    - [a, lda, k if trans_a else m, m if trans_a else k]
    - [b, ldb, n if trans_b else k, k if trans_b else n]
    - [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr]
    - [TILES_M, TILES_N, GROUP]
    - ceil_div(k, TILE_K)
