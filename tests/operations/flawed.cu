extern "C" __global__ void flawed(float* x, float* y, float* copy, int n, char* scratch) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n && FLAW != 8) return;  // 8 is right while n is a multiple of the block.
  const bool last = i == n - 1;
  y[i] += 2 * x[i];
  if (FLAW != 2 || !last) copy[i] = x[i];
  if (!last) return;
  if (FLAW == 1) copy[i] = __int_as_float(__float_as_int(x[i]) ^ 1);
  if (FLAW == 3) copy[n] = 0;
  if (FLAW == 4) y[-1] = 0;
  if (FLAW == 5) x[i] += 1;
  if (FLAW == 6) scratch[256] = 0;
  if (FLAW == 7) y[i] += 0 * x[n];
}

extern "C" __global__ void plain(const float* x, float* y, float* copy, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= (FLAW == 9 ? n - 1 : n)) return;
  y[i] += 2 * x[i];
  copy[i] = x[i];
}
