# y += 2 x and copy = x, with one flaw for each value of FLAW but 0.
name: flawed
source: flawed.cu
operation: twice
sizes: {n: 4096}
buffers:
  x: {role: in, type: f32, elements: n}
  y: {role: inout, type: f32, elements: n}
  copy: {role: out, type: f32, elements: n}
reference: {kernel: plain, grid: "ceil_div(n, 128)", block: 128, args: [x, y, copy, n]}
parameters:
  FLAW: {from: 0, to: 9}
workspace:
  scratch: {bytes: 256}
launch: {kernel: flawed, grid: "ceil_div(n, 128)", block: 128, args: [x, y, copy, n, scratch]}
