# The launch plan of generic.cu.
name: generic
operation: gemm
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, b_dtype,
           group_scales, zero_b, experts, grouped_k, gather, scale_d, gate]
structs:
  A: [a, lda, stride_a, A_TYPE, trans_a]
  B: [b, ldb, stride_b, B_TYPE, trans_b]
  C: [c, ldc, stride_c, OUT_TYPE, 0]
  D: [d, ldd, stride_d, OUT_TYPE, 0]
  SIZES: [int64(m), int64(n), int64(k), int64(OUTPUTS), int64(a_rows if a_rows > 0 else m)]
  ROUTING: [offsets_ptr, a_indices_ptr, experts, grouped_k]
  EPILOGUE: [bias, [scale_a_ptr, SCALE_A], [scale_b_ptr, SCALE_B], alpha_ptr, beta_ptr, alpha, beta,
             ACTIVATION, GATE, interleaved, scale_d_ptr]
launch:
  - when: SUMS == "f32" and not QUANTISED
    kernel: generic_f32
    grid: [BLOCKS]
    block: [256]
    args: &args [A, B, C, D, SIZES, ROUTING, EPILOGUE]
  - {when: SUMS == "f64", kernel: generic_f64, grid: [BLOCKS], block: [256], args: *args}
  - {when: SUMS == "i32" and out_dtype != "f32", kernel: generic_i32, grid: [BLOCKS], block: [256], args: *args}
  - {when: SUMS == "i32" and out_dtype == "f32", kernel: generic_i32_to_f32, grid: [BLOCKS], block: [256], args: *args}
  - when: QUANTISED
    kernel: generic_quantised
    grid: [BLOCKS]
    block: [256]
    args: [A, B, C, D, SIZES, ROUTING, EPILOGUE, [b_bits if packed_b else 0, zero_b_ptr]]
# generic.cpp appends SUMS and the numbers of the types, the activation, the gate and the scales.
derived:
  QUANTISED: packed_b or block_scaled
  OUTPUTS: experts if grouped_k else batch
  BLOCKS: min(ceil_div(OUTPUTS * m * n, 256), 1048576)
