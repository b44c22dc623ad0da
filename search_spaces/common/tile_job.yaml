# The host's side of common/tile_job.cuh: split_k.yaml's tiles, with all that routing.yaml describes.
include: [split_k.yaml, routing.yaml]
supports: [experts, gather, scale_d, gate]

derived:
  # How many of B's matrices have rows, and how many rows one has. Routing is uneven.
  BUSY_EXPERTS: max(1, min(experts, m)) if GROUPED_M else 1
  MEAN_ROWS: ceil_div(m, BUSY_EXPERTS)
  MANY_ROWS: min(m, 2 * MEAN_ROWS)

constraints:
  # `add_splits` does not look for an element's expert.
  - not SPLITS or experts == 0

structs:
  tile_jobs: {order: band_order, offsets: expert_offsets, m: m}
