# The multiplying kernel, and the one that adds up a tail.
derived:
  WARP_ROWS: 16  # Without SWAP, each warp sends its own.
  LENDS_STAGES: STAGES * STAGE_BYTES >= OUT_X / 64 * ceil_div(OUT_Y, ROUND_Y) * BUFFER_BYTES

tensor_maps:
  map_d:
    when: TMA_STORE
    of: d
    dims: [COLS_OF_D, m, MATRICES]
    strides: [ldd, stride_d]
    box: [ROUND_Y, ROUND_Y if SWAP else WARP_ROWS, 1]
    swizzle: ROUND_Y * out_bytes
  map_d_rest:
    when: TMA_STORE and REST_Y > 0
    of: d
    dims: [COLS_OF_D, m, MATRICES]
    strides: [ldd, stride_d]
    box: [ROUND_Y if SWAP else REST_Y, REST_Y if SWAP else WARP_ROWS, 1]
    swizzle: ROUND_Y * out_bytes

launch:
  - kernel: multiply
    grid: [WORKERS * CLUSTER]
    block: [THREADS]
    cluster: [CLUSTER]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args:
      - plan: plan
        settings:
          cluster_x: CLUSTER_X
          cluster_y: CLUSTER_Y
          stages: STAGES
          store_buffers: BUFFERS
          prefetch_blocks: 0 if GROUPED_K else PREFETCH / TILE_K
          releases: RELEASE >= 0
          release_lead: max(RELEASE, 0) / TILE_K
          streams_x: STREAMS_X
          streams_y: STREAMS_Y
          has_rest_x: REST_ROWS_X > 0
          has_rest_y: REST_ROWS_Y + REST_COLS_Y > 0
          lends_stages: LENDS_STAGES
        x: matrices_x
        y: matrices_y
        epilogue: epilogue
        partials: partials
        scales: scale_tables
        routing: {offsets: expert_offsets, evens_waves: STREAMS}
      - x: {whole: map_codes if PACKED_B else map_x, rest: map_x_rest}
        y: {whole: map_y, rest: map_y_rest}
        d: {whole: map_d, rest: map_d_rest}

  - when: TAIL_TILES > 0
    kernel: reduce_partials
    grid: [TILE_X * TILE_Y / 4 * REDUCE_WAYS / REDUCE_THREADS, SHARERS, TAIL_TILES]
    block: [REDUCE_THREADS / REDUCE_WAYS, REDUCE_WAYS]
    dependent_launch: true
    args: [partials, epilogue, plan, CLUSTER_X]
