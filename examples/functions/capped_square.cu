// A squared ReLU with a soft cap at 30.
__device__ float epilogue(float x) {
  const float square = x > 0 ? x * x : 0;
  return __fdividef(30 * square, 30 + square);
}
