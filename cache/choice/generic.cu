// The kernel behind all others: one thread for each element of D, with every choice made at run
// time. nvcc builds it into PTX, so it needs no NVRTC and runs on any later card.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "jit/problem/packing.hpp"
#include "jit/problem/types.hpp"

namespace tilesmith::generic {

using Index = long long;

using Type = jit::DType;
using jit::Activation;
using jit::Gate;
using jit::Scale;
static_assert(jit::kTypes.size() == 14, "add the new type to `with_element` or to `weight_at`");
static_assert(jit::kActivationNames.size() == 5, "add the new activation to `activate`");
static_assert(jit::kGateNames.size() == 5, "add the new gate to `activation_of`");

// generic.yaml fills these structs.
struct Matrix {
  void* data;
  Index ld;
  Index stride;
  Type type;
  int transposed;
};

struct Sizes {
  Index m, n, k;
  Index outputs;  // Matrices of D.
  Index rows_of_a;
};

// Each pointer is null if the problem lacks it.
struct Routing {
  const int* offsets;
  const int* a_indices;
  int experts;
  int grouped_k;
};

// What one element of D is made from.
struct Source {
  Index item;        // Steps along the strides: the matrix of the batch, or the expert.
  Index expert;      // Whose bias and scales of B apply.
  Index row;         // Of op(A). Negative for a row of zeros.
  Index first, end;  // Along k.
};

struct Factors {
  const void* values;
  Scale kind;

  // The part that is left to the epilogue.
  __device__ float of_line(Index expert, Index line, Index lines) const {
    if (kind != Scale::tensor && kind != Scale::row) return 1;
    return static_cast<const float*>(values)[kind == Scale::row ? expert * lines + line : expert];
  }

  // With block-scaled fp8.
  __device__ float of_group(Index expert, Index line, Index lines, Index group,
                            Index groups) const {
    const Index table = jit::block_scale_index(kind, lines - 1, groups - 1, lines, groups) + 1;
    return static_cast<const float*>(
        values)[expert * table + jit::block_scale_index(kind, line, group, lines, groups)];
  }
};

struct Packing {
  int bits;  // Of B's codes; 0 unless it holds packed weights.
  const unsigned char* zeros;
};

template <typename Sum>
struct Epilogue {
  const void* bias;
  Factors scale_a, scale_b;
  const Sum* alpha_ptr;
  const Sum* beta_ptr;
  Sum alpha, beta;
  Activation activation;
  Gate gate;
  int interleaved;
  const float* scale_d;
};

__device__ inline Index offset(const Matrix& matrix, Index item, Index row, Index col) {
  return item * matrix.stride + (matrix.transposed ? col * matrix.ld + row : row * matrix.ld + col);
}

// To the nearest, and ties away from zero, as cvt.rna does from sm_80.
__device__ inline float rounded_to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1FFFU) : x;
}

// Calls `use` with an element of that type, and with a number of the type that it converts through.
template <typename Use>
__device__ void with_element(Type type, Use use) {
  if (type == Type::f16) use(__half(), 0.0F);
  if (type == Type::bf16) use(__nv_bfloat16(), 0.0F);
  if (type == Type::f32 || type == Type::tf32 || type == Type::f32_emulated) use(0.0F, 0.0F);
  if (type == Type::f64) use(0.0, 0.0);
  if (type == Type::e4m3) use(__nv_fp8_e4m3(), 0.0F);
  if (type == Type::e5m2) use(__nv_fp8_e5m2(), 0.0F);
  if (type == Type::i8) use(static_cast<signed char>(0), 0);
  if (type == Type::i32) use(0, 0);
}

template <typename Sum>
__device__ Sum load(const void* data, Type type, Index at) {
  Sum value = 0;
  with_element(type, [&](auto element, auto number) {
    value = Sum(static_cast<decltype(number)>(static_cast<const decltype(element)*>(data)[at]));
  });
  return type == Type::tf32 ? Sum(rounded_to_tf32(float(value))) : value;
}

template <typename Sum>
__device__ void store(void* data, Type type, Index at, Sum value) {
  with_element(type, [&](auto element, auto number) {
    using Element = decltype(element);
    static_cast<Element*>(data)[at] = Element(static_cast<decltype(number)>(value));
  });
}

template <typename Sum>
__device__ Sum activate(Activation activation, Sum x) {
  switch (activation) {
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::gelu:
      return x / 2 * erfc(-x * Sum(0.7071067811865476));
    case Activation::gelu_tanh:
      return x / 2 * (1 + tanh(Sum(0.7978845608028654) * (x + Sum(0.044715) * x * x * x)));
    case Activation::silu:
      return x / (1 + exp(-x));
    case Activation::none:
      break;
  }
  return x;
}

// Integers are summed unsigned, so that overflow wraps.
__device__ inline unsigned activate(Activation activation, unsigned x) {
  return activation == Activation::relu && int(x) < 0 ? 0 : x;
}

__device__ inline Activation activation_of(Gate gate) {
  if (gate == Gate::silu) return Activation::silu;
  return gate == Gate::gelu ? Activation::gelu : Activation::gelu_tanh;
}

template <typename Sum>
__device__ Sum with_sign(Sum sum) {
  return sum;
}
__device__ inline int with_sign(unsigned sum) { return int(sum); }

// Before its zero point and its scale.
__device__ inline float weight_at(const Matrix& b, int bits, Index index) {
  if (bits == 8) return load<float>(b.data, b.type, index);
  const unsigned code = jit::code_at(b.data, index, bits);
  return b.type == Type::e2m1 ? jit::e2m1_value(code) : float(code);
}

// False for a row past the last offset. An offset counts as at least the one before it.
__device__ inline bool find_source(const Sizes& sizes, const Routing& routing, Index item,
                                   Index row, Source& source) {
  source = {item, 0, row, 0, sizes.k};
  if (routing.grouped_k) {
    source.end = 0;
    for (Index expert = 0; expert <= item; ++expert) {
      source.first = source.end;
      source.end = max(source.end, min(Index(routing.offsets[expert]), sizes.k));
    }
  } else if (routing.offsets) {
    while (source.expert < routing.experts && routing.offsets[source.expert] <= row)
      ++source.expert;
    if (source.expert == routing.experts) return false;
    source.item = source.expert;
  }
  if (routing.a_indices) source.row = routing.a_indices[row];
  if (source.row >= sizes.rows_of_a) source.row = -1;
  return true;
}

// One element's sum with packed weights or block scales. Scales multiply each group's part of it.
__device__ inline float quantised_sum(const Matrix& a, const Matrix& b, const Sizes& sizes,
                                      const Packing& packing, const Factors& scale_a,
                                      const Factors& scale_b, const Source& source, Index col) {
  const Index groups = jit::group_count(scale_b.kind, sizes.k);
  const Index length = groups == 0 ? 0 : sizes.k / groups;
  const Index line = source.expert * sizes.n + col;  // Packed experts are one tall weight.
  float sum = 0;
  for (Index group = 0; group < groups; ++group) {
    const Index at = jit::group_index(line, group, groups);
    const int zero = packing.zeros ? packing.zeros[at] : b.type == Type::i4 ? jit::kDefaultZero : 0;
    float part = 0;
    for (Index i = group * length; i < (group + 1) * length; ++i) {
      const float weight =
          packing.bits == 0
              ? load<float>(b.data, b.type, offset(b, source.item, i, col))
              : weight_at(b, packing.bits, jit::code_index(line, i, sizes.k, packing.bits)) - zero;
      part += load<float>(a.data, a.type, offset(a, source.item, source.row, i)) * weight;
    }
    if (packing.bits == 0) {
      part *= scale_a.of_group(0, source.row, sizes.rows_of_a, group, groups) *
              scale_b.of_group(source.expert, col, sizes.n, group, groups);
    } else if (b.type == Type::e2m1) {
      part *= __uint_as_float(jit::e8m0_as_f32_bits(jit::code_at(scale_b.values, at, 8)));
    } else if (jit::group_size(scale_b.kind) != 0) {
      part *= load<float>(scale_b.values, a.type, at);
    }
    sum += part;
  }
  return sum;
}

template <typename Sum>
__device__ Sum plain_sum(const Matrix& a, const Matrix& b, const Source& source, Index col) {
  Sum sum = 0;
  for (Index i = source.first; i < source.end; ++i) {
    sum += load<Sum>(a.data, a.type, offset(a, source.item, source.row, i)) *
           load<Sum>(b.data, b.type, offset(b, source.item, i, col));
  }
  return sum;
}

// `sum_at(source, col)` gives the sum for a column of op(B).
template <typename Value, typename SumAt>
__device__ void write_outputs(const Matrix& c, const Matrix& d, const Sizes& sizes,
                              const Routing& routing, const Epilogue<Value>& epilogue,
                              SumAt sum_at) {
  const Value alpha = epilogue.alpha_ptr ? *epilogue.alpha_ptr : epilogue.alpha;
  const Value beta = epilogue.beta_ptr ? *epilogue.beta_ptr : epilogue.beta;
  const int halves = epilogue.gate == Gate::none ? 1 : 2;
  const Index columns = sizes.n / halves;
  const Index outputs = sizes.outputs * sizes.m * columns;
  const Index threads = Index(gridDim.x) * blockDim.x;

  for (Index at = Index(blockIdx.x) * blockDim.x + threadIdx.x; at < outputs; at += threads) {
    const Index col = at % columns;
    const Index row = at / columns % sizes.m;
    const Index item = at / columns / sizes.m;
    Source source;
    if (!find_source(sizes, routing, item, row, source)) continue;

    Value result = 0;
#pragma unroll 1
    for (int half = 0; half < halves; ++half) {
      const Index line = epilogue.interleaved ? 2 * col + half : half * columns + col;
      Value x = 0;
      if (source.row >= 0) {
        x = alpha;
        if (epilogue.scale_a.values) x *= Value(epilogue.scale_a.of_line(0, source.row, 0));
        if (epilogue.scale_b.values)
          x *= Value(epilogue.scale_b.of_line(source.expert, line, sizes.n));
        x *= Value(with_sign(sum_at(source, line)));
      }
      if (beta != 0) x += beta * load<Value>(c.data, c.type, offset(c, item, row, col));
      if (epilogue.bias) x += load<Value>(epilogue.bias, d.type, source.expert * sizes.n + line);
      result = half == 1
                   ? result * x
                   : activate(halves == 2 ? activation_of(epilogue.gate) : epilogue.activation, x);
    }
    if (epilogue.scale_d) result *= Value(epilogue.scale_d[row]);
    store(d.data, d.type, offset(d, item, row, col), result);
  }
}

template <typename Sum, typename Value>
__device__ void multiply(const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d,
                         const Sizes& sizes, const Routing& routing,
                         const Epilogue<Value>& epilogue) {
  write_outputs(c, d, sizes, routing, epilogue,
                [&](const Source& source, Index col) { return plain_sum<Sum>(a, b, source, col); });
}

extern "C" __global__ void generic_quantised(Matrix a, Matrix b, Matrix c, Matrix d, Sizes sizes,
                                             Routing routing, Epilogue<float> epilogue,
                                             Packing packing) {
  write_outputs(c, d, sizes, routing, epilogue, [&](const Source& source, Index col) {
    return quantised_sum(a, b, sizes, packing, epilogue.scale_a, epilogue.scale_b, source, col);
  });
}

extern "C" __global__ void generic_f32(Matrix a, Matrix b, Matrix c, Matrix d, Sizes sizes,
                                       Routing routing, Epilogue<float> epilogue) {
  multiply<float>(a, b, c, d, sizes, routing, epilogue);
}

extern "C" __global__ void generic_f64(Matrix a, Matrix b, Matrix c, Matrix d, Sizes sizes,
                                       Routing routing, Epilogue<double> epilogue) {
  multiply<double>(a, b, c, d, sizes, routing, epilogue);
}

extern "C" __global__ void generic_i32(Matrix a, Matrix b, Matrix c, Matrix d, Sizes sizes,
                                       Routing routing, Epilogue<unsigned> epilogue) {
  multiply<unsigned>(a, b, c, d, sizes, routing, epilogue);
}

extern "C" __global__ void generic_i32_to_f32(Matrix a, Matrix b, Matrix c, Matrix d, Sizes sizes,
                                              Routing routing, Epilogue<float> epilogue) {
  multiply<unsigned>(a, b, c, d, sizes, routing, epilogue);
}

}  // namespace tilesmith::generic
