name: mma
description: ldmatrix and mma.sync behind a ring of swizzled cp.async stages, for sm_75 and later.
operation: gemm
source: mma.cu
applies:
  - >-
    dtype in ["f16", "i8"] and device.arch >= 75 or dtype in ["bf16", "tf32"] and device.arch >= 80
    or dtype in ["e4m3", "e5m2"] and device.arch >= 89
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

parameters:
  TILE_M: [16, 32, 64, 128, 256]
  TILE_N: [16, 32, 64, 128, 256]
  TILE_K: [16, 32, 64, 128, 256]
  WARP_M: [16, 32, 64]
  WARP_N: [16, 32, 64]
  STAGES: [2, 3, 4, 5, 6]
  PERSISTENT: [false, true]
  GROUP: [1, 8, 16]  # Tiles along m that are numbered together.
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16, 32, 64]

derived:
  # The kernel reads aligned rows of whole 16-byte chunks, and across k only 16-bit types. Any other
  # operand is repacked.
  CHUNK: 16 / in_bytes
  FLIP_A: trans_a and in_bytes != 2
  FLIP_B: not trans_b and in_bytes != 2
  ROWS_A: k if trans_a and not FLIP_A else m
  COLS_A: m if trans_a and not FLIP_A else k
  ROWS_B: n if trans_b or FLIP_B else k
  COLS_B: k if trans_b or FLIP_B else n
  PACK_A: FLIP_A or align_a < 16 or COLS_A % CHUNK != 0
  PACK_B: FLIP_B or align_b < 16 or COLS_B % CHUNK != 0
  PACKS: PACK_A or PACK_B
  LD_A: round_up(COLS_A, CHUNK * (8 if COLS_A > 32 * CHUNK else 1)) if PACK_A else lda
  LD_B: round_up(COLS_B, CHUNK * (8 if COLS_B > 32 * CHUNK else 1)) if PACK_B else ldb
  COPIES_A: 1 if stride_a == 0 else batch
  COPIES_B: 1 if stride_b == 0 else batch
  STRIDE_A: ROWS_A * LD_A if PACK_A and COPIES_A > 1 else stride_a
  STRIDE_B: ROWS_B * LD_B if PACK_B and COPIES_B > 1 else stride_b
  PACK_ROWS: 16 if in_bytes == 2 else 64
  PACK_COLS: 4096 / PACK_ROWS
  PACK_BLOCKS_A: COPIES_A * ceil_div(ROWS_A, PACK_ROWS) * ceil_div(COLS_A, PACK_COLS) if PACK_A else 0
  PACK_BLOCKS_B: COPIES_B * ceil_div(ROWS_B, PACK_ROWS) * ceil_div(COLS_B, PACK_COLS) if PACK_B else 0

  # The block.
  K_BYTES: TILE_K * in_bytes
  THREADS: TILE_M / WARP_M * (TILE_N / WARP_N) * 32
  STAGE_BYTES: (TILE_M + TILE_N) * K_BYTES
  STRIP_BYTES: THREADS * (WARP_N + 8) * 2
  SHARED_BYTES: STAGES * STAGE_BYTES + STRIP_BYTES if PERSISTENT else max(STAGES * STAGE_BYTES, STRIP_BYTES)
  HELD: STAGE_BYTES / THREADS / 4 if device.arch < 80 else 0
  REGISTERS: WARP_M * WARP_N / 32 + (WARP_M + WARP_N) / 2 + HELD + 48
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (min(REGISTERS, 256) * THREADS)
  RESIDENT: >-
    max(1, min(BLOCKS_BY_REGISTERS, device.shared_memory_per_sm / (SHARED_BYTES + 1024),
               device.max_threads_per_sm / THREADS))
  MIN_BLOCKS: min(4, RESIDENT)

  # The grid.
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES: TILES_M * TILES_N * batch
  TILES_PER_SM: ceil_div(TILES * SPLIT_K, device.sm_count)
  BATCHED: batch > 1
  SPLITS: SPLIT_K > 1
  K_BLOCKS: ceil_div(k, TILE_K * SPLIT_K)
  FOURS: batch * m * ceil_div(n, 4)
  SPLIT_NS: 1500 + FOURS * SPLIT_K / 60 if SPLITS else 0

  # Clocks for one k block of one tile: in the tensor cores, in shared memory, from the L2, and
  # waiting for memory.
  AT_ONCE: max(1, min(TILES_PER_SM, RESIDENT))
  MMA_CLOCKS: TILE_M * TILE_N * K_BYTES / 2600 * 4 / min(4, THREADS / 32 * AT_ONCE)
  SHARED_CLOCKS: (THREADS / 32 * (WARP_M + WARP_N) * K_BYTES + STAGE_BYTES) / 128
  BLOCK_CLOCKS: >-
    max(MMA_CLOCKS + SHARED_CLOCKS / 4, SHARED_CLOCKS, STAGE_BYTES / 32,
        1200 / (STAGES - 1) / AT_ONCE) + 40 / AT_ONCE
  MEMORY_NS: >-
    ((COPIES_A * m + COPIES_B * n) * k * in_bytes + batch * m * n * out_bytes)
    / (device.memory_bandwidth_gbs * 9 / 10)
  SM_NS: TILES_PER_SM * (K_BLOCKS * BLOCK_CLOCKS + TILE_M * TILE_N / (24 if PERSISTENT else 12)) * 10 / 16
  PACK_NS: 2000 + (PACK_BLOCKS_A + PACK_BLOCKS_B) * 8192 * in_bytes / device.memory_bandwidth_gbs if PACKS else 0

constraints:
  - K_BYTES >= 64 and K_BYTES <= 256
  - WARP_M <= TILE_M and WARP_N <= TILE_N
  - THREADS <= 512 and BLOCKS_BY_REGISTERS >= 1 and HELD <= 32
  - THREADS * CHUNK >= max(TILE_M, TILE_N)
  - SHARED_BYTES <= device.shared_memory_per_block
  - TILES < 2000000000
  - not SPLITS or (SPLIT_K - 1) * K_BLOCKS * TILE_K < k and FOURS < 1000000000

focus:
  - TILE_M < 2 * max(m, 16) and TILE_N < 2 * max(n, 16)
  - K_BYTES == 64 or TILE_K <= k
  - STAGE_BYTES <= THREADS * 256
  - STAGES == 2 or device.arch >= 80 and k > TILE_K * (STAGES - 2)
  - not SPLITS or k >= 256 * SPLIT_K and TILES * SPLIT_K <= 3 * device.sm_count
  - not PERSISTENT or not SPLITS and TILES_PER_SM > RESIDENT
  - GROUP == 8 or TILES_M > 1 and TILES_PER_SM > RESIDENT

estimate: 2000 + PACK_NS + SPLIT_NS + max(SM_NS, MEMORY_NS) + min(SM_NS, MEMORY_NS) / 8

default:
  TILE_M: 128 if min(m, n) > 64 and batch * m * n >= 64 * 128 * device.sm_count else 16 if m <= 16 else 32
  TILE_N: 128 if TILE_M == 128 else 64 if n > 32 else 32
  TILE_K: (64 if TILE_M == 128 or k <= 32 else 128) / in_bytes
  WARP_M: max(16, TILE_M / 2)
  WARP_N: TILE_N / 2 if TILE_M > 16 else 16
  STAGES: 4 if device.arch >= 80 and k > 64 else 2
  GROUP: 8
  SPLIT_K: >-
    1 if k < 2048 or batch * ceil_div(m, TILE_M) * ceil_div(n, TILE_N) >= device.sm_count
    else 4 if batch * ceil_div(m, TILE_M) * ceil_div(n, TILE_N) * 4 <= device.sm_count else 2

workspace:
  packed_a: {when: PACK_A, bytes: COPIES_A * ROWS_A * LD_A * in_bytes}
  packed_b: {when: PACK_B, bytes: COPIES_B * ROWS_B * LD_B * in_bytes}
  partials: {when: SPLITS, bytes: FOURS * SPLIT_K * 16}

launch:
  - when: PACKS
    kernel: repack
    grid: [PACK_BLOCKS_A + PACK_BLOCKS_B]
    block: [128]
    dependent_launch: true
    args:
      - [[[a, lda, k if trans_a else m, m if trans_a else k], stride_a], packed_a, int64(LD_A), FLIP_A, PACK_BLOCKS_A]
      - [[[b, ldb, n if trans_b else k, k if trans_b else n], stride_b], packed_b, int64(LD_B), FLIP_B, PACK_BLOCKS_B]

  - kernel: multiply
    grid: ["min(TILES, RESIDENT * device.sm_count) if PERSISTENT else TILES", SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args:
      - [[packed_a if PACK_A else a, int64(LD_A), ROWS_A, COLS_A], int64(STRIDE_A)]
      - [[packed_b if PACK_B else b, int64(LD_B), ROWS_B, COLS_B], int64(STRIDE_B)]
      - &epilogue [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias,
         scale_a_ptr, scale_b_ptr, stride_c, stride_d]
      - [TILES_M, TILES_N, GROUP]
      - [partials, k, K_BLOCKS * TILE_K if SPLITS else k]
      - TILES

  - when: SPLITS
    kernel: add_splits
    grid: ["ceil_div(FOURS, 128)"]
    block: [128]
    dependent_launch: true
    args: [partials, *epilogue, SPLIT_K, FOURS]
