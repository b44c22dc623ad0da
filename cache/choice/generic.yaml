# The launch plan of generic.cu.
name: generic
operation: gemm
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, b_dtype,
           group_scales, zero_b]
structs:
  A: [a, lda, stride_a, A_TYPE, trans_a]
  B: [b, ldb, stride_b, B_TYPE, trans_b]
  C: [c, ldc, stride_c, OUT_TYPE, 0]
  D: [d, ldd, stride_d, OUT_TYPE, 0]
  SIZES: [int64(m), int64(n), int64(k), int64(batch)]
  EPILOGUE: [bias, [scale_a_ptr, SCALE_A], [scale_b_ptr, SCALE_B], alpha_ptr, beta_ptr, alpha, beta, ACTIVATION]
launch:
  - when: SUMS == "f32" and not QUANTISED
    kernel: generic_f32
    grid: [BLOCKS]
    block: [256]
    args: &args [A, B, C, D, SIZES, EPILOGUE]
  - {when: SUMS == "f64", kernel: generic_f64, grid: [BLOCKS], block: [256], args: *args}
  - {when: SUMS == "i32" and out_dtype != "f32", kernel: generic_i32, grid: [BLOCKS], block: [256], args: *args}
  - {when: SUMS == "i32" and out_dtype == "f32", kernel: generic_i32_to_f32, grid: [BLOCKS], block: [256], args: *args}
  - when: QUANTISED
    kernel: generic_quantised
    grid: [BLOCKS]
    block: [256]
    args: [A, B, C, D, SIZES, EPILOGUE, [b_bits if packed_b else 0, zero_b_ptr]]
# generic.cpp appends SUMS and the numbers of the types, the activation and the scales.
derived:
  QUANTISED: packed_b or block_scaled
  BLOCKS: min(ceil_div(batch * m * n, 256), 1048576)
