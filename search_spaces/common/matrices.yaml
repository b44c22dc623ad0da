# The operands as they are stored: `Matrices` of common/matrix.cuh.
structs:
  matrices_a:
    first: {data: a, ld: lda, rows: k if trans_a else a_rows if a_rows > 0 else m, cols: m if trans_a else k}
    stride: stride_a
  matrices_b:
    first: {data: b, ld: ldb, rows: n if trans_b else k, cols: k if trans_b else n}
    stride: stride_b
