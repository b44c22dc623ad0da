# Which block computes what. Tiles are those of a whole cluster.
include: common/band_order.yaml

derived:
  K_BLOCKS: ceil_div(SIZE_K, TILE_K)
  SHARERS: CLUSTER_X * CLUSTER_Y
  MULTICASTS: SHARERS > 1
  CLUSTER: SHARERS * CLUSTER_K
  TILES_X: ceil_div(SIZE_X, TILE_X * CLUSTER_X)
  TILES_Y: ceil_div(SIZE_Y, TILE_Y * CLUSTER_Y)
  # With experts that divide the rows this is a guess, and the kernel counts them itself.
  TILES: ROW_TILES * (TILES_X if SWAP else TILES_Y) if GROUPED_M else TILES_X * TILES_Y * MATRICES
  # A cluster stays inside one group of 16 or 18 SMs, so large ones leave some SMs unused.
  SMS: device.sm_count * (100 if CLUSTER <= 2 else 89 if CLUSTER == 3 else 91 if CLUSTER % 4 == 0 else 80) / 100
  SLOTS: max(1, SMS / CLUSTER)
  # The tail: `Schedule` in common/scheduler.cuh explains the span and the piece.
  HAS_TAIL: TAIL != "whole"
  TAIL_TILES: TILES % SLOTS if HAS_TAIL and k > 0 else 0
  WHOLE_TILES: TILES - TAIL_TILES
  PIECE: >-
    1 if TAIL_TILES == 0
    else ceil_div(K_BLOCKS, SLOTS / TAIL_TILES) if TAIL == "split"
    else ceil_div(K_BLOCKS * TAIL_TILES, SLOTS)
  SPAN: round_up(K_BLOCKS, PIECE) if TAIL == "split" else K_BLOCKS
  TAIL_WORKERS: ceil_div(TAIL_TILES * SPAN, PIECE)
  WAVES: ceil_div(WHOLE_TILES, SLOTS)
  WORKERS: >-
    WHOLE_TILES if STORE == "cluster"
    else min(SLOTS, MOST_TILES) if GROUPED_M
    else ceil_div(WHOLE_TILES, max(1, WAVES)) if TAIL_TILES == 0
    else SLOTS if WHOLE_TILES > 0
    else TAIL_WORKERS
  STAGES: >-
    ROOM_FOR_STAGES if GROUPED
    else min(ROOM_FOR_STAGES, max(2, PRODUCERS, ceil_div(K_BLOCKS, CLUSTER_K) * (WAVES + HAS_TAIL)))
  # The threads that add up one quad of the tail.
  REDUCE_WAYS: 8 if SPAN >= 32 * PIECE else 2 if SPAN > 8 * PIECE else 1
  REDUCE_THREADS: 128 if REDUCE_WAYS == 1 else 256

constraints:
  # The kernel counts in 32 bits.
  - (TAIL_TILES + 1) * SPAN < 1000000000

workspace:
  partials:
    when: TAIL_TILES > 0
    bytes: (TAIL_WORKERS + TAIL_TILES) * SHARERS * TILE_X * TILE_Y * 4

structs:
  plan:
    order: band_order
    workers: WORKERS
    k_blocks: K_BLOCKS
    whole_tiles: WHOLE_TILES
    tail_tiles: TAIL_TILES
    span: SPAN
    share: PIECE
