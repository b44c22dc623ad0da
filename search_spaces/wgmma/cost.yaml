# A model of the time between ordinary kernels. Its constants are fitted to the trials of the shipped
# winners on an H100, except those of the late store, which are estimates.
derived:
  START_NS: 1900 + (CLUSTER > 1) * 200 + STAGE_BYTES / 256
  CLOCKS_PER_US: 1800

  # One row of the swizzle along k, in clocks of one SM: in the tensor cores, in shared memory, and
  # on the way from the L2. fp8 stops to add its sums, and a lone row block waits for its own.
  UNPACK_CLOCKS: TILE_X * (5 if b_dtype == "i4" else 8) / 4 if PACKED_B else 0
  MMA_CLOCKS: max(TILE_X * TILE_Y / 32, UNPACK_CLOCKS)
  STALLED_MMA_CLOCKS: MMA_CLOCKS * (100 + 34 * FP8 + 26 * (TEAM == 1 and TILE_X == 64)) / 100
  SHARED_CLOCKS: TILE_X / 64 * (8 * BITS_X / in_bytes + TILE_Y)
  STRADDLES: >-
    not RAGGED_X and LD_X % LINE != 0 or not RAGGED_Y and LD_Y % LINE != 0
    or MN_MAJOR_Y and TILE_Y % 32 != 0
  BUSY_SMS: device.sm_count if HAS_TAIL else min(TILES * CLUSTER, device.sm_count)
  DIRECT_SLOWDOWN: 6
  FETCHED_X: min(TILE_X, SIZE_X) * (DIRECT_SLOWDOWN if DIRECT_X else 1) * BITS_X / (8 * in_bytes)
  FETCHED_Y: min(TILE_Y, SIZE_Y)
  FETCHED: FETCHED_X / CLUSTER_Y + FETCHED_Y / CLUSTER_X
  # Without clusters, 16 consecutive blocks go to one group of SMs, where requests for a row merge.
  BAND: min(GROUP, TILES_X)
  NEAR_X: min(TILES_X, max(min(BAND, 16), ceil_div(16, TILES_Y)))
  NEAR_Y: min(TILES_Y, ceil_div(16, BAND))
  DISTINCT: (NEAR_X * FETCHED_X + NEAR_Y * FETCHED_Y) / min(16, NEAR_X * NEAR_Y)
  # In tenths of a clock: what one SM needs for its rows, and what the L2 does when all SMs ask. Rows
  # that straddle its lines cost most.
  SM_TENTHS: (FETCHED_X + FETCHED_Y) * 15
  L2_TENTHS: >-
    (FETCHED * 8 + DISTINCT * 31) * (3 if STRADDLES else 1) if CLUSTER == 1 and not HAS_TAIL
    else FETCHED * (53 if STRADDLES else 27 if SHARERS > 1 else 22 if CLUSTER == 1 else 33)
  LOAD_CLOCKS: max(SM_TENTHS, L2_TENTHS * BUSY_SMS / device.sm_count) / 10

  # An idle SM lends the others its power, so only part of the time goes by the busiest SM. The rest
  # goes by the work of all of them.
  BUSIEST_PERCENT: 44 if ROOM_FOR_STAGES > 3 else 49
  LEAST_STEP_CLOCKS: 200 if PRODUCERS == 1 else 70  # For filling a stage.
  STEP_CLOCKS: >-
    max(LEAST_STEP_CLOCKS,
        (max(STALLED_MMA_CLOCKS, SHARED_CLOCKS, LOAD_CLOCKS) + SHARED_CLOCKS + LOAD_CLOCKS / 10)
        * TILE_K / LINE * BUSIEST_PERCENT / 100)
  ROWS_PER_SM: TILES * SHARERS * K_BLOCKS * (TILE_K / LINE) / device.sm_count
  WORK_CLOCKS: ROWS_PER_SM * (MMA_CLOCKS * 36 + FETCHED * 10) / 100

  # A tile's way to D: a fixed part, and so many elements or bytes a clock.
  AREA: TILE_X * TILE_Y
  OUT_AREA: OUT_X * OUT_Y
  FINISH_CLOCKS: OUT_AREA / 17 if has_function or GATED or activation not in ["none", "relu"] else 0
  PASS_CLOCKS: >-
    AREA * 2 / 7 if STORE == "cluster"
    else OUT_AREA * out_bytes / 10 if STORE == "registers"
    else 265 + OUT_AREA / 11 if STORE == "deferred"
    else OUT_AREA * out_bytes / (40 if TMA_STORE else 16) if STORE == "late"
    else 265 + OUT_AREA * out_bytes / (26 if TMA_STORE else 14)
  STORE_CLOCKS: FINISH_CLOCKS + PASS_CLOCKS

  ROUNDS: ceil_div(WHOLE_TILES * CLUSTER, SMS)
  TILE_CLOCKS: ceil_div(K_BLOCKS, CLUSTER_K) * STEP_CLOCKS
  HIDDEN_CLOCKS: min(TILE_CLOCKS, STORE_CLOCKS) * 7 / 10 if ALTERNATE and ROUNDS > 1 else 0
  ROUNDS_CLOCKS: ROUNDS * (TILE_CLOCKS + STORE_CLOCKS - HIDDEN_CLOCKS) + ALTERNATE * STORE_CLOCKS
  TAIL_CLOCKS: 0 if TAIL_TILES == 0 else PIECE * STEP_CLOCKS
  SM_NS: (ROUNDS_CLOCKS + TAIL_CLOCKS + WORK_CLOCKS) / (CLOCKS_PER_US / 200) * 5

  # What no configuration beats.
  BYTES_X: SIZE_X * (SIZE_K * BITS_X / 8)
  BYTES_Y: SIZE_Y * SIZE_K * in_bytes
  MEMORY_BYTES_PER_NS: device.memory_bandwidth_gbs * 9 / 10
  STORED_X: LINES_X * (k * BITS_X / 8)
  STORED_Y: LINES_Y * k * in_bytes
  OUT_BYTES: (experts if GROUPED_K else batch) * m * COLS_OF_D * out_bytes
  MEMORY_NS: (USED_X * STORED_X + USED_Y * STORED_Y + OUT_BYTES) / MEMORY_BYTES_PER_NS
  PRODUCT_BYTES_PER_NS: 200  # For 32 products of each SM, times the bytes of an input.
  MATH_NS: batch * m * n / (device.sm_count * 32) * k * in_bytes / PRODUCT_BYTES_PER_NS

  # What does not stay in half the L2 is read again: Y for each band of tiles, and a band's X for each
  # wave along it.
  READS_OF_Y: ceil_div(TILES_X, max(BAND, SLOTS / TILES_Y)) if 2 * BYTES_Y > device.l2_bytes else 1
  READS_OF_X: ceil_div(TILES_Y * BAND, SLOTS) if 2 * (BYTES_X / TILES_X) * BAND > device.l2_bytes else 1
  REREAD_NS: (READS_OF_X - 1) * (BYTES_X / MEMORY_BYTES_PER_NS) + (READS_OF_Y - 1) * (BYTES_Y / MEMORY_BYTES_PER_NS)
  TRAFFIC_NS: (MEMORY_NS + REREAD_NS * 4 / 5) * (96 if READ_ONCE_X or READ_ONCE_Y else 105) / 100

  # A thin operand that is stored across k comes in short rows, which all SMs ask for at once. Each
  # costs about a nanosecond, and more in a box that is much too wide.
  THIN_X: 2 * LINE / CLUSTER_Y if MN_MAJOR_X and SIZE_X < 32 else 0
  THIN_Y: (1 + (TILE_Y > 2 * SIZE_Y)) * LINE / CLUSTER_X if MN_MAJOR_Y and SIZE_Y < 32 else 0
  THIN_NS: ROWS_PER_SM * (THIN_X + THIN_Y)

  # The kernels before and after.
  PACK_START_NS: 2400
  PACK_BYTES: PACK_X * COPIES_X * STORED_X + PACK_Y * COPIES_Y * STORED_Y
  PACK_NS: PACK_START_NS + 2 * PACK_BYTES / device.memory_bandwidth_gbs if PACKS else 0
  REDUCE_START_NS: 2000
  PARTIAL_SUMS_PER_NS: 475
  PARTIAL_SUMS: (TAIL_WORKERS + TAIL_TILES * (TAIL == "stream")) * SHARERS * AREA
  REDUCE_NS: 0 if TAIL_TILES == 0 else REDUCE_START_NS + PARTIAL_SUMS / PARTIAL_SUMS_PER_NS

  # The SMs and the memory overlap least well where they take equally long.
  LONGER_NS: max(SM_NS, TRAFFIC_NS, 1)
  SHORTER_NS: min(SM_NS, TRAFFIC_NS)
  BODY_NS: LONGER_NS + SHORTER_NS * (24 * SHORTER_NS / LONGER_NS) / 100 + REDUCE_NS

estimate: >-
  START_NS + PACK_NS + BODY_NS + THIN_NS
  + (PREFETCH == 0) * 150 + (STORE_BUFFERS == 1 and ROUNDS > 1) * STORE_CLOCKS / 8
