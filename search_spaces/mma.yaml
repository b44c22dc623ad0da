name: mma
description: ldmatrix and mma.sync behind a ring of swizzled cp.async stages, for sm_75 and later.
operation: gemm
source: mma.cu
include: [common/tile_job.yaml, common/mma_order.yaml]
label: [TILE_M, TILE_N, TILE_K]
applies:
  - >-
    dtype in ["f16", "i8"] and device.arch >= 75 or dtype in ["bf16", "tf32"] and device.arch >= 80
    or dtype in ["e4m3", "e5m2"] and device.arch >= 89
  # An expert's part and a gate's second half start anywhere, so they must not start within a chunk.
  - not GROUPED_K or in_bytes == 2
  - not GROUPED_M or not trans_a or FLIP_A
  - not STACKED or n % 16 == 0 or (trans_b or FLIP_B) and scale_b != "block128"
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function,
           group_scales, grouped_k]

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
  ROWS_A: k if trans_a and not FLIP_A else ROWS_OF_A
  COLS_A: m if trans_a and not FLIP_A else k
  ROWS_B: n if trans_b or FLIP_B else k
  COLS_B: k if trans_b or FLIP_B else n
  PACK_A: FLIP_A or align_a < 16 or COLS_A % CHUNK != 0
  PACK_B: FLIP_B or align_b < 16 or COLS_B % CHUNK != 0
  PACKS: PACK_A or PACK_B
  LD_A: round_up(COLS_A, CHUNK * (8 if COLS_A > 32 * CHUNK else 1)) if PACK_A else lda
  LD_B: round_up(COLS_B, CHUNK * (8 if COLS_B > 32 * CHUNK else 1)) if PACK_B else ldb
  COPIES_A: 1 if stride_a == 0 else batch
  COPIES_B: 1 if stride_b == 0 else max(batch, experts)
  STRIDE_A: ROWS_A * LD_A if PACK_A and COPIES_A > 1 else stride_a
  STRIDE_B: ROWS_B * LD_B if PACK_B and COPIES_B > 1 else stride_b
  PACK_ROWS: 16 if in_bytes == 2 else 64
  PACK_COLS: 4096 / PACK_ROWS
  PACK_BLOCKS_A: COPIES_A * ceil_div(ROWS_A, PACK_ROWS) * ceil_div(COLS_A, PACK_COLS) if PACK_A else 0
  PACK_BLOCKS_B: COPIES_B * ceil_div(ROWS_B, PACK_ROWS) * ceil_div(COLS_B, PACK_COLS) if PACK_B else 0

  # The block.
  BLOCK_SCALED: block_scaled
  K_BYTES: TILE_K * in_bytes
  THREADS: TILE_M / WARP_M * (TILE_N / WARP_N) * 32
  STAGE_BYTES: (TILE_M + TILE_N) * K_BYTES
  STRIP_BYTES: THREADS * (WARP_N + 8) * 2
  SHARED_BYTES: STAGES * STAGE_BYTES + STRIP_BYTES if PERSISTENT else max(STAGES * STAGE_BYTES, STRIP_BYTES)
  HELD: STAGE_BYTES / THREADS / 4 if device.arch < 80 else 0  # Without cp.async, a stage waits in registers.
  OTHER_REGISTERS: 48 + BLOCK_SCALED * (WARP_M / 4 + WARP_N / 2)  # Beside the sums and two steps' fragments.
  GATHER_REGISTERS: GATHERS * (2 * ceil_div(TILE_M * K_BYTES, 16 * THREADS) + BLOCK_SCALED * WARP_M / 4)
  REGISTERS: WARP_M * WARP_N / 32 + (WARP_M + WARP_N) / 2 + HELD + GATHER_REGISTERS + OTHER_REGISTERS
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (min(REGISTERS, 256) * THREADS)
  BLOCKS_BY_SHARED: device.shared_memory_per_sm / (SHARED_BYTES + RESERVED_SHARED_BYTES)
  RESIDENT: max(1, min(BLOCKS_BY_REGISTERS, BLOCKS_BY_SHARED, device.max_threads_per_sm / THREADS))
  MIN_BLOCKS: min(4, RESIDENT)

  # A model of the time. The clocks are those of one k block of one tile: in the tensor cores, in
  # shared memory, from the L2, and waiting for memory.
  START_NS: 2000
  NS_PER_8_CLOCKS: 5
  MMA_BYTES_PER_CLOCK: 2600  # Products times the bytes of an input, of all four tensor cores.
  SHARED_BYTES_PER_CLOCK: 128
  L2_BYTES_PER_CLOCK: 32
  STORED_PER_CLOCK: 24 if PERSISTENT else 12
  LATENCY_CLOCKS: 1200       # Of a load from memory.
  BARRIER_CLOCKS: 40
  SPLIT_FOURS_PER_NS: 60
  MATRICES: experts if GROUPED_K else batch  # Of D.
  DEPTH: ceil_div(k, experts) if GROUPED_K else k
  TILE_BLOCKS: ceil_div(DEPTH, TILE_K * SPLIT_K)
  AT_ONCE: max(1, min(TILES_PER_SM, RESIDENT))
  MMA_CLOCKS: TILE_M * TILE_N * K_BYTES / MMA_BYTES_PER_CLOCK * 4 / min(4, THREADS / 32 * AT_ONCE)
  SHARED_CLOCKS: (THREADS / 32 * (WARP_M + WARP_N) * K_BYTES + STAGE_BYTES) / SHARED_BYTES_PER_CLOCK
  BLOCK_CLOCKS: >-
    max(MMA_CLOCKS + SHARED_CLOCKS / 4, SHARED_CLOCKS, STAGE_BYTES / L2_BYTES_PER_CLOCK,
        LATENCY_CLOCKS / (STAGES - 1) / AT_ONCE) + BARRIER_CLOCKS / AT_ONCE
  MEMORY_NS: >-
    ((COPIES_A * m + (BUSY_EXPERTS if GROUPED_M else COPIES_B) * n) * k * in_bytes
     + MATRICES * m * COLS_OF_D * out_bytes)
    / (device.memory_bandwidth_gbs * 9 / 10)
  SM_NS: TILES_PER_SM * (TILE_BLOCKS * BLOCK_CLOCKS + TILE_M * TILE_N / STORED_PER_CLOCK) * NS_PER_8_CLOCKS / 8
  PACK_BYTES: (PACK_BLOCKS_A + PACK_BLOCKS_B) * PACK_ROWS * PACK_COLS * in_bytes
  PACK_NS: START_NS + 2 * PACK_BYTES / device.memory_bandwidth_gbs if PACKS else 0

constraints:
  # A k block has two to eight steps of 32 bytes: one is read while another is multiplied.
  - K_BYTES >= 64 and K_BYTES <= 256
  # A k block has whole groups of scales.
  - not BLOCK_SCALED or TILE_K >= 128
  # Whole warps cover the tile.
  - WARP_M <= TILE_M and WARP_N <= TILE_N
  # An SM has the registers for a block.
  - THREADS <= 512 and BLOCKS_BY_REGISTERS >= 1 and HELD <= 32
  # One round of copies takes at least a row of a tile.
  - THREADS * CHUNK >= max(TILE_M, TILE_N)
  # A warp's columns of a gate's second half lie within one block of scales.
  - not STACKED or scale_b != "block128" or n % WARP_N == 0
  # A persistent block does not look past a spare tile.
  - not PERSISTENT or not GROUPED_M
  # The ring fits.
  - SHARED_BYTES <= device.shared_memory_per_block

focus:
  # A tile half the size would not cover the problem too, and a k block is no longer than k.
  - TILE_M < 2 * max(MANY_ROWS, 16) and TILE_N < 2 * max(n, 16)
  - K_BYTES == (128 if BLOCK_SCALED else 64) or TILE_K <= DEPTH
  # Enough threads that each copies at most 16 chunks of a stage.
  - STAGE_BYTES <= THREADS * 256
  # More stages hide nothing without cp.async, or where k does not fill them.
  - STAGES == 2 or device.arch >= 80 and DEPTH > TILE_K * (STAGES - 2)
  # A split pays only for a long k and too few tiles to fill the card.
  - not SPLITS or k >= 256 * SPLIT_K and TILES * SPLIT_K <= 3 * device.sm_count
  # Persistence and the order of the tiles matter only where there are several waves.
  - not PERSISTENT or not SPLITS and TILES_PER_SM > RESIDENT
  - GROUP == 8 or TILES_M > 1 and TILES_PER_SM > RESIDENT

estimate: START_NS + PACK_NS + SPLIT_NS + max(SM_NS, MEMORY_NS) + min(SM_NS, MEMORY_NS) / 8

default:
  TILE_M: >-
    (64 if block_scaled and (GROUPED_M or GATHERS or GATED) else 128)
    if min(MANY_ROWS, n) > 64 and MATRICES * m * n >= 64 * 128 * device.sm_count
    else 16 if MANY_ROWS <= 16 else 32
  TILE_N: 128 if TILE_M >= 64 else 64 if n > 32 else 32
  TILE_K: 128 if block_scaled else (64 if TILE_M == 128 or k <= 32 else 128) / in_bytes
  WARP_M: max(16, TILE_M / 2)
  WARP_N: 16 if TILE_M == 16 else min(TILE_N / 2, 32 if block_scaled else 64)
  STAGES: 2 if device.arch < 80 or k <= 64 else 3 if block_scaled else 4
  GROUP: 8
  SPLIT_K: >-
    1 if invariant or k < 2048 or experts > 0 or batch * ceil_div(m, TILE_M) * ceil_div(n, TILE_N) >= device.sm_count
    else 4 if batch * ceil_div(m, TILE_M) * ceil_div(n, TILE_N) * 4 <= device.sm_count else 2

workspace:
  packed_a: {when: PACK_A, bytes: COPIES_A * ROWS_A * LD_A * in_bytes}
  packed_b: {when: PACK_B, bytes: COPIES_B * ROWS_B * LD_B * in_bytes}

launch:
  - when: PACKS
    kernel: repack
    grid: [PACK_BLOCKS_A + PACK_BLOCKS_B]
    block: [128]
    dependent_launch: true
    args:
      - {source: matrices_a, workspace: packed_a, ld: int64(LD_A), transposed: FLIP_A, blocks: PACK_BLOCKS_A}
      - {source: matrices_b, workspace: packed_b, ld: int64(LD_B), transposed: FLIP_B, blocks: PACK_BLOCKS_B}

  - kernel: multiply
    grid: ["min(TILES, RESIDENT * device.sm_count) if PERSISTENT else TILES", SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args:
      - first: {data: packed_a if PACK_A else a, ld: int64(LD_A), rows: ROWS_A, cols: COLS_A}
        stride: int64(STRIDE_A)
      - first: {data: packed_b if PACK_B else b, ld: int64(LD_B), rows: ROWS_B, cols: COLS_B}
        stride: int64(STRIDE_B)
      - epilogue
      - tile_jobs
      - split
      - TILES
      - {data: scale_a_ptr, lines: ROWS_OF_A, groups: k / 128}
      - {data: scale_b_ptr, lines: n, groups: k / 128}
