# yaml-language-server: $schema=../../search_spaces/strategy.schema.json
name: staged
source: staged.cu
applies:
  - dtype == "f32" and out_dtype == "f32" and layout == "nn"
parameters:
  TILE: [8, 16, 32, 64]
constraints:
  - TILE * TILE <= device.max_threads_per_block
launch:
  kernel: multiply
  grid: ["ceil_div(n, TILE)", "ceil_div(m, TILE)"]
  block: [TILE, TILE]
  args: [a, b, d, m, n, k]
