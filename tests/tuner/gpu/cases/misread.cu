// Written from the words of docs/quantised.md, so that it also checks the verifier's own orders.
using namespace tilesmith;

enum Flaw {
  no_flaw,
  rounded_weights,  // No flaw either: it is the other way to scale.
  swapped_nibbles,
  swapped_pairs,
  swapped_groups,
  swapped_columns,
  swapped_zeros,
  no_zero,
  zero_in_four_bits,
  one_wrong_code,
  unsigned_codes,
  flushed_subnormals,
  swapped_groups_of_a,
  first_block_only,
};
constexpr Flaw kFlaw = FLAW;

// Before its zero point and its scale.
__device__ float weight_at(const unsigned char* b, int col, int depth, int k) {
  constexpr int kUnitDepth = 256 / BITS;
  const int lane = 4 * (col % 8) + depth % 8 / 2;
  const int pair = (2 * (depth % 16 / 8) + col % 16 / 8) ^ (kFlaw == swapped_pairs ? 2 : 0);
  const unsigned char* step = b + col / 16 * 2 * k * BITS + depth / kUnitDepth * 512 + lane * 16 +
                              depth % kUnitDepth / 16 * BITS;
  if (BITS == 8) {
    const unsigned char* byte = step + 2 * pair + depth % 2;
    const float value = static_cast<float>(*reinterpret_cast<const TILESMITH_INPUT_B*>(byte));
    if (kFlaw == unsigned_codes) return *byte;
    return kFlaw == flushed_subnormals && fabsf(value) < 0x1p-6F ? 0 : value;
  }
  const int nibble = (pair + 4 * (depth % 2)) ^ (kFlaw == swapped_nibbles ? 1 : 0);
  int code = *reinterpret_cast<const unsigned*>(step) >> 4 * nibble & 15;
  if (kFlaw == one_wrong_code && code == 15 && nibble == 2) code = 14;
  const float sizes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
  return I4 ? code : code < 8 ? sizes[code] : -sizes[code - 8];
}

__device__ int group_place(int col, int group, int groups) {
  return ((col / 16 * groups + group) * 8 + col % 8) * 2 + col % 16 / 8;
}

// The neighbour, where there is one.
__device__ int swapped_if(bool flawed, int group, int groups) {
  return flawed && (group ^ 1) < groups ? group ^ 1 : group;
}

__device__ float block_scale(const void* scales, Scale kind, int line, int lines, int group,
                             int groups) {
  const int block = kFlaw == first_block_only ? 0 : line / 128;
  return static_cast<const float*>(
      scales)[kind == Scale::block128 ? block * groups + group : group * lines + line];
}

__device__ float group_scale(const void* scales, int col, int group, int groups) {
  if (GROUP == 0) return 1;
  const int at = group_place(kFlaw == swapped_columns ? col ^ 8 : col, group, groups);
  if (BITS == 4 && !I4) return ldexpf(1, static_cast<const unsigned char*>(scales)[at] - 127);
  return static_cast<float>(static_cast<const Input*>(scales)[at]);
}

extern "C" __global__ void misread_gemm(const Input* a, const unsigned char* b, Output* d,
                                        const void* scale_a, const void* scale_b,
                                        const unsigned char* zero_b, int m, int n, int k) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= m * n) return;
  const int row = at / n, col = at % n;
  const int length = GROUP == 0 ? k : GROUP, groups = k / length;
  float sum = 0;
  for (int group = 0; group < groups; ++group) {
    const int of_b = swapped_if(kFlaw == swapped_groups, group, groups);
    const int of_a = swapped_if(kFlaw == swapped_groups_of_a, group, groups);
    const float scale = PACKED ? group_scale(scale_b, col, of_b, groups)
                               : block_scale(scale_a, kScaleA, row, m, of_a, groups) *
                                     block_scale(scale_b, kScaleB, col, n, of_b, groups);
    int zero = I4 ? 8 : 0;
    if (zero_b != nullptr && kFlaw != no_zero)
      zero = zero_b[group_place(col, swapped_if(kFlaw == swapped_zeros, group, groups), groups)];
    if (kFlaw == zero_in_four_bits) zero &= 15;
    float part = 0;
    for (int depth = group * length; depth < (group + 1) * length; ++depth) {
      float weight = PACKED
                         ? weight_at(b, col, depth, k) - zero
                         : static_cast<float>(reinterpret_cast<const Input*>(b)[col * k + depth]);
      if (kFlaw == rounded_weights) weight = static_cast<float>(Input(weight * scale));
      part += static_cast<float>(a[row * k + depth]) * weight;
    }
    sum += kFlaw == rounded_weights ? part : part * scale;
  }
  if (kScaleB == Scale::row) sum *= static_cast<const float*>(scale_b)[col];
  d[at] = Output(sum);
}
