#include "python/native/quantise.hpp"

#include <fmt/core.h>

#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "python/native/status.hpp"
#include "python/native/types.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): Python passes addresses as numbers.
namespace tilesmith::python {
namespace {

template <typename Weight, typename Visit>
void visit_fields(Weight& w, const Visit& visit) {
  const auto each = [&](auto&... fields) {
    static_assert(sizeof...(fields) == std::tuple_size_v<Descriptor>);
    std::size_t i = 0;
    (visit(i++, fields), ...);
  };
  each(w.version, w.format, w.n, w.k, w.dtype, w.b_dtype, w.scale_b, w.scale_dtype, w.zero_b,
       w.g_idx, w.permuted);
}

const Array& codes_of(const WeightArrays& arrays) {
  const std::optional<Array>& codes = arrays.front();
  if (!codes) throw std::invalid_argument("the weight has no codes");
  return *codes;
}

tilesmith_weight_arrays pointers_of(const WeightArrays& arrays, const tilesmith_weight_bytes& bytes,
                                    const Array& neighbour) {
  const auto pointer = [&](const char* name, const std::optional<Array>& given, std::size_t size) {
    const Array array = given.value_or(Array());
    check_bytes(name, array, size);
    if (array.is_valid() && !on_one_device(array, neighbour))
      throw std::invalid_argument(fmt::format("the {} are not on the codes' device", name));
    return const_cast<void*>(array.data());
  };
  return {pointer("codes", arrays[0], bytes.codes), pointer("scales", arrays[1], bytes.scales),
          pointer("zero points", arrays[2], bytes.zeros),
          static_cast<std::int32_t*>(pointer("indices", arrays[3], bytes.indices))};
}

/// All the rows of all the batch.
Matrix rows_of(const Array& a) {
  if (a.ndim() == 0) throw std::invalid_argument("a needs at least one dimension");
  const Shape batch = batch_shape(a, a);
  const std::int64_t count =
      std::accumulate(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies{});
  const Matrix matrix = matrix_of("a", a, batch, a.ndim() > 1, true);
  if (a.size() > 0 && count > 1 && !stacks(matrix)) {
    throw std::invalid_argument(
        "the rows of a must be contiguous and evenly spaced. tilesmith never copies; make it "
        "contiguous");
  }
  return count == 1 ? matrix : stacked(matrix, count);
}

}  // namespace

tilesmith_stream stream_for(const Array& array, std::uintptr_t stream) {
  if (is_on_gpu(array)) return reinterpret_cast<tilesmith_stream>(stream);
  if (array.device_type() == nanobind::device::cpu::value) return TILESMITH_ON_HOST;
  throw std::invalid_argument("the arrays must be on a CUDA device or on the CPU");
}

tilesmith_weight weight_of(const Descriptor& descriptor) {
  tilesmith_weight weight{};
  weight.struct_size = sizeof weight;
  visit_fields(weight, [&]<typename T>(std::size_t i, T& field) {
    if (!std::in_range<T>(descriptor.at(i)))
      throw std::invalid_argument("the weight's descriptor is damaged");
    field = static_cast<T>(descriptor.at(i));
  });
  return weight;
}

std::array<std::size_t, 4> packed_bytes(const Descriptor& descriptor) {
  const tilesmith_weight weight = weight_of(descriptor);
  tilesmith_weight_bytes bytes{};
  check(tilesmith_weight_sizes(&weight, nullptr, &bytes));
  return {bytes.codes, bytes.scales, bytes.zeros, bytes.indices};
}

void check_bytes(const char* name, const Array& array, std::size_t bytes) {
  const std::size_t given = array.is_valid() ? array.nbytes() : 0;
  if (given != bytes) {
    throw std::invalid_argument(
        fmt::format("the weight's {} have {} bytes; its descriptor needs {}", name, given, bytes));
  }
  if (given > 0 && !is_contiguous(array))
    throw std::invalid_argument(fmt::format("the weight's {} must be contiguous", name));
}

Descriptor pack(const Descriptor& descriptor, const WeightArrays& checkpoint,
                const WeightArrays& packed, std::uintptr_t stream) {
  tilesmith_weight weight = weight_of(descriptor);
  tilesmith_weight_bytes from_bytes{}, to_bytes{};
  check(tilesmith_weight_sizes(&weight, &from_bytes, &to_bytes));
  const Array& codes = codes_of(checkpoint);
  const tilesmith_weight_arrays from = pointers_of(checkpoint, from_bytes, codes);
  const tilesmith_weight_arrays to = pointers_of(packed, to_bytes, codes);
  check(tilesmith_pack(&weight, &from, &to, stream_for(codes, stream)));
  Descriptor filled{};
  visit_fields(weight, [&](std::size_t i, std::int64_t field) { filled.at(i) = field; });
  return filled;
}

void unpack(const Descriptor& descriptor, const WeightArrays& packed,
            const WeightArrays& checkpoint, std::uintptr_t stream) {
  const tilesmith_weight weight = weight_of(descriptor);
  tilesmith_weight_bytes from_bytes{}, to_bytes{};
  check(tilesmith_weight_sizes(&weight, &to_bytes, &from_bytes));
  if (weight.permuted == 0) from_bytes.indices = 0;
  const Array& codes = codes_of(packed);
  const tilesmith_weight_arrays from = pointers_of(packed, from_bytes, codes);
  const tilesmith_weight_arrays to = pointers_of(checkpoint, to_bytes, codes);
  check(tilesmith_unpack(&weight, &from, &to, stream_for(codes, stream)));
}

void gather(const Descriptor& descriptor, const Array& permutation, const Array& a,
            std::uintptr_t gathered, std::uintptr_t stream) {
  const tilesmith_weight weight = weight_of(descriptor);
  require_dtype("a", a, weight.dtype, "the weight was packed for");
  const Matrix rows = rows_of(a);
  if (rows.cols != weight.k) {
    throw std::invalid_argument(fmt::format("a {} has {} columns, but the weight has {} inputs",
                                            to_text(shape_of(a)), rows.cols, weight.k));
  }
  if (!on_one_device(a, permutation))
    throw std::invalid_argument("b is not on the same device as a");
  check_bytes("indices", permutation, weight.k * sizeof(std::int32_t));
  tilesmith_weight_arrays packed{};
  packed.indices = static_cast<std::int32_t*>(const_cast<void*>(permutation.data()));
  check(tilesmith_gather_activations(&weight, &packed, rows.rows, a.data(),
                                     storage_of(rows, 1, false).ld,
                                     reinterpret_cast<void*>(gathered), stream_for(a, stream)));
}

void quantise(const Array& a, std::uintptr_t codes, std::uintptr_t scales, std::uintptr_t stream) {
  const std::int32_t dtype = dtype_of("a", a);
  if (dtype != TILESMITH_F16 && dtype != TILESMITH_BF16)
    throw nanobind::type_error("a must be float16 or bfloat16");
  const Matrix rows = rows_of(a);
  check(tilesmith_quantise_activations(rows.rows, rows.cols, static_cast<tilesmith_dtype>(dtype),
                                       a.data(), storage_of(rows, 1, false).ld,
                                       reinterpret_cast<void*>(codes),
                                       reinterpret_cast<float*>(scales), stream_for(a, stream)));
}

}  // namespace tilesmith::python
// NOLINTEND(performance-no-int-to-ptr)
