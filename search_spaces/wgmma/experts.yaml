# Experts, gathered rows and gates.
include: common/routing.yaml

derived:
  GROUPED: experts > 0
  MATRICES: experts if GROUPED else batch
  MOST_EXPERTS: 0 if not GROUPED else 128 if experts <= 128 else 512 if experts <= 512 else 1024

  # The host never sees the routing. It goes by a likely one: some experts have no rows, and a busy
  # one has twice the mean.
  ACTIVE_EXPERTS: max(1, experts * m / max(1, m + experts * 2 / 3))
  SIZE_M: min(m, 2 * m / ACTIVE_EXPERTS + 4) if GROUPED_M else m
  SIZE_K: ceil_div(k, experts) if GROUPED_K else k
  SIZE_X: n if SWAP else SIZE_M
  SIZE_Y: SIZE_M if SWAP else n
  USED_X: min(COPIES_X, ACTIVE_EXPERTS) if GROUPED_M else COPIES_X
  USED_Y: min(COPIES_Y, ACTIVE_EXPERTS) if GROUPED_M else COPIES_Y
  TILE_ROWS: TILE_Y * CLUSTER_Y if SWAP else TILE_X * CLUSTER_X
  ROW_TILES: max(ACTIVE_EXPERTS, m / TILE_ROWS + ACTIVE_EXPERTS / 2)
  # An expert's last tile is multiplied in part, where the tensor cores' time counts.
  ROW_STEP: 256 if not GROUPED_M or PACKED_B or SWAP and TILE_Y <= 32 else round_up(TILE_Y / 4, 16) if SWAP else 64
  MOST_TILES: (m / TILE_ROWS + min(m, experts)) * (TILES_X if SWAP else TILES_Y)

  # A gate halves a tile's side of B. Stacked halves are loaded as two runs of columns.
  OUT_X: TILE_X / 2 if GATED and SWAP else TILE_X
  OUT_Y: TILE_Y / 2 if GATED and not SWAP else TILE_Y
  HALVES_X: 2 if STACKED and SWAP else 1
  HALVES_Y: 2 if STACKED and not SWAP else 1
  WHOLE_BOXES_X: STACKED if SWAP else GROUPED_M or GATHERS
  WHOLE_BOXES_Y: GROUPED_M or GATHERS if SWAP else STACKED

constraints:
  # The kernel counts the experts' tiles as it starts, in 32 bits, and does not split them.
  - not GROUPED or not HAS_TAIL and CLUSTER_K == 1 and MOST_TILES < 1000000000
  # Direct loads know a single run of lines of a single matrix.
  - not DIRECT_X or not GROUPED and not GATHERS and not (GATED and SWAP)
  # Each block gathers its own rows, and a copying thread keeps the indices of an eighth of them.
  - not GATHERS or (CLUSTER_X if SWAP else CLUSTER_Y) == 1 and CONSUMERS < 3 and (TILE_Y if SWAP else TILE_X) <= 128
  # A thread has both of the sums that a gate joins: in two row blocks, or in two halves of one.
  - not GATED or (ROW_BLOCKS % 2 == 0 if SWAP else TILE_Y % 16 == 0 and CLUSTER_K == 1) and not HAS_TAIL
  # A warp can choose neighbouring rows for its two row blocks only where it unpacks them itself.
  - not INTERLEAVED or not SWAP or PACKED_B
  # Across k, each stacked half is whole panels.
  - HALVES_Y == 1 or not MN_MAJOR_Y or TILE_Y % 128 == 0
