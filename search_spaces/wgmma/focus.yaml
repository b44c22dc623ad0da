# What is worth trying. None of this limits which problems a winner may serve.
derived:
  BRIEF: max(MEMORY_NS, MATH_NS) <= 3000             # Its start and end are most of its time.
  STREAMS: MEMORY_NS > MATH_NS and MEMORY_NS > 3000  # Bound by the memory.
  SMALL: MATH_NS < 10000
  HOT: MATH_NS >= 100000                             # Bound by the card's power.
  ONE_WAVE: CLUSTER_K == 1 and not HAS_TAIL and TILES <= SLOTS and SHARE == 1
  SEVERAL_WAVES: (ACTIVE_EXPERTS if GROUPED_M else MATRICES) * ceil_div(SIZE_X, TILE_X) * ceil_div(SIZE_Y, TILE_Y) > device.sm_count

focus:
  # A tile is no larger than the problem, and not so narrow that X is read for nothing.
  - TILE_X < SIZE_X + 64 and TILE_Y < SIZE_Y + 16
  - TILE_Y >= min(SIZE_Y, 8 if UNDERFILLED else 16 if BRIEF else 32)
  # Each width is a compile, so an odd one must save a tile and fill the card.
  - TILE_Y % 16 == 0 or TILE_Y >= SIZE_Y or not BRIEF and ceil_div(SIZE_Y, TILE_Y) < ceil_div(SIZE_Y, max(1, TILE_Y - 8))
  - TILE_Y % 16 == 0 or TILE_Y >= SIZE_Y or not HAS_TAIL and ROUNDS <= 2 and 10 * TILES * CLUSTER >= 9 * ROUNDS * SMS or UNDERFILLED and ONE_WAVE
  - TILE_Y % 16 == 0 or TILE_Y > 32 or not BUFFERED
  # Much arithmetic needs large tiles, unless small ones make exactly one wave.
  - SMALL or TILE_X * TILE_Y >= 8192 and (CONSUMERS > 1 or STREAMS) or ONE_WAVE
  # A deep k block spares a small tile's producer, but costs a large one its stages.
  - TILE_K == LINE or TILE_K <= k and STAGE_BYTES <= 64 * KIB + SCALE_BYTES
  # Few rows use up packed weights as fast as a shallow k block is filled.
  - not PACKED_B or TILE_K > LINE or TILE_Y >= 64 or k <= LINE
  # One consumer cannot keep a large tile busy, and three share only 192 rows evenly.
  - CONSUMERS > 1 or TILE_X <= 128 and SUMS <= 128
  - CONSUMERS != 3 or TILE_X == 192
  # Turns and deferred stores hide a store behind the next tile, so there must be one.
  - SEVERAL_WAVES or not ALTERNATE
  # In its turn, a consumer of fp8 stops to add its sums. Only a short k makes up for that.
  - not FP8 or not ALTERNATE or SIZE_K <= 2048
  # In few waves, a routing with one busier expert would add a whole wave. So a tile leaves room.
  - not GROUPED_M or TILES > 3 * SLOTS or TILE_ROWS >= SIZE_M or SIZE_M > 128
  # Direct loads save the repacking, which counts only where the operand is read about once.
  - not DIRECT_X or RAGGED_X and PRODUCERS > 1 and SMALL
  # A second producer pays where a stage is multiplied faster than it is filled.
  - >-
    DIRECT_X or PRODUCERS == 1 or PACKED_B and TILE_Y < 64
    or TILE_X + TILE_Y < 192 and (TILE_Y >= 48 or UNDERFILLED) and TILE_K == LINE and k >= 8 * TILE_K * CLUSTER_K
  - SEVERAL_WAVES or STORE not in ["deferred", "late"]
  # Stores from registers start sooner, but move fewer bytes a clock.
  - STORE != "registers" or SMALL

  # Splitting k pays for a long k and few tiles.
  - not HAS_TAIL or k >= 1024 and not ALTERNATE
  - STORE != "cluster" or k >= 128 * CLUSTER_K and K_BLOCKS >= CLUSTER_K and TILES * CLUSTER <= 4 * device.sm_count
  # Every block of a cluster has some of the problem, and enough of Y to share.
  - TILE_X * (CLUSTER_X - 1) < SIZE_X and TILE_Y * (CLUSTER_Y - 1) < SIZE_Y
  - (CLUSTER_X == 1 or TILE_Y >= 32) and (SHARERS <= 2 or CLUSTER_K == 1)
  # At the power limit traffic costs clock speed. Rivals that take turns share that cost, so their
  # times hide it.
  - not HOT or STREAMS or TILE_X * TILE_Y >= 75 * (TILE_X / CLUSTER_Y + TILE_Y / CLUSTER_X)
  # Large clusters leave SMs unused, in every wave.
  - CLUSTER <= 2 or TILES <= SLOTS or CLUSTER_K > 1 and TILES <= 2 * SLOTS
  # A tail must shorten the last wave by a fifth.
  - not HAS_TAIL or TAIL_TILES > 0 and 5 * PIECE <= 4 * K_BLOCKS and SHARERS <= 2
  # The model gives it a chance.
  - BODY_NS <= max(MEMORY_NS, MATH_NS) * (19 if not HOT else 16 if FP8 else 14) * (3 if GROUPED else 2) / 20 + 3000 + UNSPLIT_NS
  # Half-size blocks may pair up on some SMs and leave the rest idle. That is worth it only where
  # whole ones would need a second wave of clusters. Direct loads have a use for the other half, as L1.
  - SHARE == 1 or DIRECT_X or MIN_BLOCKS == 2 and STORE == "cluster" and TILES > SLOTS
  # More buffers than rounds are idle, and a block's last tile borrows the stages instead.
  - >-
    STORE_BUFFERS == 1 or TMA_STORE and (STORE_BUFFERS - 1) * 128 < TILE_X / 64 / TEAM * TILE_Y * out_bytes
    and (WAVES > 1 or HAS_TAIL or not LENDS_STAGES)
  # Two stages cannot hide the memory's latency.
  - ROOM_FOR_STAGES >= min(3, K_BLOCKS)

  # The rest varies only where it can matter.
  - GROUP == 8 or TILES_Y > 1 and GROUP < 2 * TILES_X and (GROUP == 1 if STREAMS else GROUP < 8 or WAVES > 1)
  # A prefetch of more than the first stages delays those. Direct loads also fetch that far ahead.
  - PREFETCH == max(128, TILE_K) or PREFETCH <= k and (DIRECT_X or PACKED_B and STREAMS or PREFETCH == 2 * max(128, TILE_K) and SMALL)
  # Only the strategy's own later kernels can use an early release.
  - RELEASE == 0 or RELEASE != 512 and (PACKS or HAS_TAIL)
  - PROMOTION == 128 or STREAMS
