# The host's side of common/routing.cuh: experts, gathered rows, the rows' factors and gates. A
# strategy that includes this gets an `epilogue` that knows them.
derived:
  TILESMITH_ROUTING: true
  GROUPED_M: experts > 0 and not grouped_k
  GROUPED_K: grouped_k
  GATHERS: a_rows > 0
  SCALES_D: scale_d
  GATE: gate
  GATED: gate != "none"
  INTERLEAVED: interleaved
  STACKED: GATED and not interleaved
  ROWS_OF_A: a_rows if GATHERS else m
  COLS_OF_D: n / 2 if GATED else n

structs:
  expert_offsets: {ends: offsets_ptr, count: experts, limit: k if grouped_k else m}
  gather: {indices: a_indices_ptr, rows: a_rows}
  epilogue: [c, d, ldc, ldd, m, COLS_OF_D, alpha, beta, alpha_ptr, beta_ptr, bias, scale_a_ptr,
             scale_b_ptr, stride_c, stride_d, scale_d_ptr, gather]
