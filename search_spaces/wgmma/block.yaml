# A block's warps, registers and shared memory, and which blocks are valid.
derived:
  # The way to D.
  BUFFERED: STORE in ["staged", "deferred", "late"]
  # TMA writes whole units of 16 bytes, even past the end of a row.
  TMA_STORE: BUFFERED and align_d == 16 and COLS_OF_D * out_bytes % 16 == 0
  STORES_PAIRS: not SWAP and (not BUFFERED or TAIL != "whole") and align_d >= 2 * out_bytes and COLS_OF_D % 2 == 0
  ROUND_Y: min(64, 128 / out_bytes)
  REST_Y: OUT_Y % ROUND_Y

  # Registers: each thread's sums, and all that it holds of its tile.
  FP8: dtype in ["e4m3", "e5m2"]
  TEAM: 1 if ALTERNATE else CONSUMERS
  SUMS: TILE_X / 64 / TEAM * TILE_Y / 2
  HELD: SUMS + (STORE == "deferred") * SUMS / (4 if GATED else 2) + FP8 * RUNS * TILE_Y / 2 + UNPACKING_REGISTERS
  # A second run of fp8 needs the registers, and a stage that has two.
  RUNS: 2 if FP8 and CONSUMERS < 3 and STORE != "deferred" and SUMS + TILE_Y <= 192 and SUMS * TILE_K > 64 * TILE_Y else 1
  MOVES_REGISTERS: not DIRECT_X and (CONSUMERS == 2 and HELD > 112 or CONSUMERS == 3 and HELD > 64)
  COPY_WARPS: 2 if GATHERS else 1 if SCALE_BYTES > 0 else 0
  THREADS: 128 * CONSUMERS + (128 * PRODUCERS if DIRECT_X else 128 if MOVES_REGISTERS else 32 * (PRODUCERS + COPY_WARPS))
  MIN_BLOCKS: 2 if not DIRECT_X and not GATHERS and (CONSUMERS == 1 and HELD <= 112 or CONSUMERS == 2 and HELD <= 48 + 8 * PACKED_B) else 1

  # Shared memory. wgmma/shared_memory.cuh asserts these sizes.
  KIB: 1024
  DRIVER_BYTES: KIB  # Of an SM, for each block.
  HEAD_BYTES: KIB + 8 * MOST_EXPERTS  # The barriers, and where the experts' shares end.
  BUFFER_BYTES: 8 * KIB
  STAGE_BYTES: (TILE_X * BITS_X / 8 + PADDED_Y * in_bytes) * TILE_K + SCALE_BYTES
  INBOX_BYTES: TILE_X * round_up(TILE_Y, 8 * CLUSTER_K) * 4 if STORE == "cluster" else 0
  OWN_INBOX: INBOX_BYTES <= 16 * KIB  # A larger one would cost stages, and takes their place instead.
  BUFFERS: STORE_BUFFERS if BUFFERED else 0
  SHARED_BYTES: min(device.shared_memory_per_block, device.shared_memory_per_sm / SHARE / KIB * KIB - DRIVER_BYTES)
  MOST_STAGES: max(1, min(16, device.shared_memory_per_block / STAGE_BYTES))
  FITTING_STAGES: >-
    min(MOST_STAGES,
        (SHARED_BYTES - HEAD_BYTES - CONSUMERS * BUFFERS * BUFFER_BYTES - OWN_INBOX * INBOX_BYTES) / STAGE_BYTES)
  # Teams may free their stages out of order. A producer could then mistake one lap for another, unless
  # it always fills the same stages.
  ROOM_FOR_STAGES: FITTING_STAGES - ALTERNATE * (FITTING_STAGES % PRODUCERS)

constraints:
  # The integer instruction has only these widths.
  - TILE_Y % 16 == 0 or dtype != "i8" or TILE_Y < 32
  # A k block is one to four rows of the swizzle.
  - TILE_K >= LINE and TILE_K <= 4 * LINE
  # fp8 holds a second set of sums.
  - not FP8 or HELD <= (120 if CONSUMERS == 3 else 192)
  # Direct loads shift pairs of bytes, out of a single matrix.
  - not DIRECT_X or in_bytes == 2 and not BATCHED
  # Turns pass between two teams, and each consumer takes whole blocks of 64 rows.
  - CONSUMERS == 2 or not ALTERNATE
  - TILE_X % (64 * TEAM) == 0
  # The sums fit in the registers.
  - SUMS <= (96 if CONSUMERS == 3 else 192)
  # Two warps keep TMA busy. Warpgroups that load directly need 48 registers of their own.
  - DIRECT_X or PRODUCERS <= 2
  - not DIRECT_X or THREADS <= 640 and SUMS + 48 <= device.registers_per_sm / THREADS
  # A deferred tile waits as 16-bit pairs beside the next one's sums.
  - STORE != "deferred" or out_bytes == 2 and not ALTERNATE and not DIRECT_X and HELD <= (192 if CONSUMERS < 3 else 120)
  # A late tile leaves by row blocks, each behind a run of the consumer's next tile.
  - STORE != "late" or FP8 and k > 0 and not ALTERNATE and not HAS_TAIL and not GROUPED and not GATED
  # A box's rows are whole units of 16 bytes.
  - not BUFFERED or OUT_Y * out_bytes % 16 == 0
  # Storing from registers finishes a whole row block at once, which takes as many again.
  - STORE != "registers" or SUMS <= 64
  # A cluster that splits k has one tile, and adds it up itself.
  - STORE != "cluster" or not ALTERNATE and not HAS_TAIL
  - (CLUSTER_K > 1) == (STORE == "cluster")
  # Every sm_90 card can place such a cluster.
  - CLUSTER <= 8
  # Only TMA multicasts, and each sharer loads whole groups of 8 rows.
  - SHARERS == 1 or not DIRECT_X
  - MN_MAJOR_Y or TILE_Y % (8 * CLUSTER_X * HALVES_Y) == 0
  # The inbox and the ring fit.
  - HEAD_BYTES + INBOX_BYTES <= SHARED_BYTES
  - ROOM_FOR_STAGES >= max(2, PRODUCERS)
