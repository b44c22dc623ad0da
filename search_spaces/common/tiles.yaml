# D as tiles of TILE_M x TILE_N, numbered in bands of GROUP. The strategy gives those three.
include: [band_order.yaml, matrices.yaml]

derived:
  RESERVED_SHARED_BYTES: 1024  # The driver takes this of an SM for each block.
  BATCHED: batch > 1 or grouped_k
  # At most, each expert with rows leaves all but one row of a tile unused.
  TILES_M: (m + min(experts, m) * (TILE_M - 1)) / TILE_M if experts > 0 and not grouped_k else ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  TILES_X: TILES_M
  TILES_Y: TILES_N
  TILES: TILES_M * TILES_N * (experts if grouped_k else batch)
