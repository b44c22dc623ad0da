# yaml-language-server: $schema=../../search_spaces/strategy.schema.json
name: naive
source: naive.cu
applies:
  - dtype == "f32" and out_dtype == "f32" and layout == "nn"
parameters:
  BLOCK_X: [16, 32, 64]
  BLOCK_Y: [4, 8, 16, 32]
constraints:
  - BLOCK_X * BLOCK_Y <= device.max_threads_per_block
launch:
  kernel: multiply
  grid: ["ceil_div(n, BLOCK_X)", "ceil_div(m, BLOCK_Y)"]
  block: [BLOCK_X, BLOCK_Y]
  args: [a, b, d, m, n, k]
