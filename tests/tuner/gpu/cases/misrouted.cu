// Includes none of the templates' headers, so that it also checks the reference's reading.
using namespace tilesmith;

enum Flaw {
  no_flaw,
  first_experts_weights,
  first_experts_bias,
  first_experts_scale,
  row_past_the_end,
  last_offset_is_the_end,
  falling_offsets,
  empty_expert_unwritten,
  zero_times_neighbour,
  ignored_index,
  clamped_index,
  zero_times_clamped,
  scale_of_the_row_of_d,
  swapped_halves,
  other_interleaving,
  first_halfs_bias,
  other_gelu,
  rounded_halves,
  no_scale_d,
  scale_d_first,
};
constexpr Flaw kFlaw = FLAW;

enum class Gate { none, silu, gelu, gelu_tanh, function };
constexpr Gate kGate = Gate::GATE;

template <class T>
__device__ T gated(T x, T y) {
  if constexpr (kGate == Gate::function) return epilogue(x, y);
  if (kGate == Gate::silu) return x / (1 + expf(-x)) * y;
  if ((kGate == Gate::gelu) != (kFlaw == other_gelu)) return x * normcdff(x) * y;
  return x / (1 + expf(-1.5957691F * (x + 0.044715F * x * x * x))) * y;
}

struct Share {
  int expert, begin, end;
};

// The share of the block's expert, or else the one that holds the row. Expert -1 if none does.
__device__ Share share_of(const int* offsets, int experts, int size, int row) {
  if (experts == 0) return {0, 0, size};
  if (kFlaw == last_offset_is_the_end) size = min(size, max(offsets[experts - 1], 0));
  Share share{0, 0, 0};
  for (; share.expert < experts; ++share.expert) {
    share.begin = share.end;
    share.end = max(kFlaw == falling_offsets ? 0 : share.begin, min(offsets[share.expert], size));
    if (GROUPED_K ? share.expert == blockIdx.y : row < share.end) return share;
  }
  return {kFlaw == row_past_the_end && row == share.end ? experts - 1 : -1, 0, 0};
}

extern "C" __global__ void misrouted_gemm(const Input* a, const Input* b, Output* d,
                                          const Output* bias, const float* scale_a,
                                          const float* scale_b, const float* scale_d,
                                          const int* offsets, const int* indices, long long lda,
                                          long long ldb, long long ldd, long long stride_b,
                                          long long stride_d, int m, int n, int k, int experts,
                                          int a_rows) {
  const int columns = kGate == Gate::none ? n : n / 2;
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= m * columns) return;
  const int row = at / columns, col = at % columns;
  const Share share = share_of(offsets, experts, GROUPED_K ? k : m, row);
  if (share.expert < 0 || (kFlaw == empty_expert_unwritten && share.begin == share.end)) return;
  const auto expert_unless = [&](Flaw flaw) { return kFlaw == flaw ? 0 : share.expert; };
  const int begin = GROUPED_K ? share.begin : 0, end = GROUPED_K ? share.end : k;
  b += expert_unless(first_experts_weights) * stride_b;

  const int index = a_rows == 0 ? row : kFlaw == ignored_index ? row % a_rows : indices[row];
  const int source = a_rows == 0 ? row : min(max(index, 0), a_rows - 1);
  const bool inside = source == index || kFlaw == clamped_index;

  const auto value_of = [&](int line, int line_of_bias) {
    float sum = 0;
    for (int depth = kFlaw == zero_times_neighbour ? begin & ~7 : begin; depth < end; ++depth) {
      float from_a = static_cast<float>(a[kTransA ? depth * lda + source : source * lda + depth]);
      if (!inside) from_a = kFlaw == zero_times_clamped ? from_a * 0 : 0;
      if (depth < begin) from_a = 0;
      sum += from_a * static_cast<float>(b[kTransB ? line * ldb + depth : depth * ldb + line]);
    }
    if (kScaleA == Scale::row && inside)
      sum *= scale_a[kFlaw == scale_of_the_row_of_d ? row % a_rows : source];
    if (kScaleB == Scale::tensor) sum *= scale_b[expert_unless(first_experts_scale)];
    if (kScaleB == Scale::row) sum *= scale_b[expert_unless(first_experts_scale) * n + line];
    if (kHasBias)
      sum += static_cast<float>(bias[expert_unless(first_experts_bias) * n + line_of_bias]);
    if (kFlaw == scale_d_first) sum *= scale_d[row];
    return kFlaw == rounded_halves ? __uint_as_float(__float_as_uint(sum) & ~0xFFFU) : sum;
  };

  float value = 0;
  if (kGate == Gate::none) {
    value = value_of(col, col);
  } else {
    const bool interleaved = INTERLEAVED != (kFlaw == other_interleaving);
    const int first = interleaved ? 2 * col : col, second = first + (interleaved ? 1 : columns);
    const float x = value_of(first, first);
    const float y = value_of(second, kFlaw == first_halfs_bias ? first : second);
    value = kFlaw == swapped_halves ? gated(y, x) : gated(x, y);
  }
  value = apply_function(value);
  if (scale_d != nullptr && kFlaw != no_scale_d && kFlaw != scale_d_first) value *= scale_d[row];
  d[blockIdx.y * stride_d + row * ldd + col] = Output(value);
}
