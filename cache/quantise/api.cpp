// The functions of quantise.h: each checks its arguments, and then enqueues its jobs.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>
#include <vector>

#include "cache/quantise/activation_jobs.hpp"
#include "cache/quantise/formats.hpp"
#include "cache/quantise/permutation.hpp"
#include "cache/quantise/pointers.hpp"
#include "cache/quantise/queue.hpp"
#include "cache/quantise/weight_jobs.hpp"
#include "cache/runtime/status.hpp"
#include "tilesmith/quantise.h"

namespace tilesmith::cache {
namespace {

using jit::InputError;

constexpr int kPackedAlign = 16;
constexpr std::size_t kMostStructBytes = 4096;

/// `needed` is the end of the last field that this library reads or writes.
void check_struct_size(const char* name, std::size_t size, std::size_t needed) {
  if (size >= needed && size <= kMostStructBytes) return;
  throw InputError(
      fmt::format("{0}.struct_size is {1}; start from tilesmith_{0}_init()", name, size));
}

tilesmith_weight read_weight(const tilesmith_weight* given) {
  check_struct_size("weight", required(given, "weight").struct_size, sizeof *given);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + sizeof *given, bytes + given->struct_size, [](char x) { return x != 0; }))
    throw InputError("weight sets a field that is newer than this libtilesmith; upgrade it");
  return *given;
}

tilesmith_weight read_packed_weight(const tilesmith_weight* given) {
  const tilesmith_weight weight = read_weight(given);
  check_version(weight);
  return weight;
}

/// Ignoring an array that the weight does not declare would give a wrong answer in silence.
void check_array(const char* owner, const char* name, const void* pointer, bool declared,
                 int align) {
  if (declared) return check_pointer(owner, name, pointer, align);
  if (pointer != nullptr)
    throw InputError(fmt::format("{}{} is set, but the weight declares none", owner, name));
}

const tilesmith_weight_arrays& checked_packed(const tilesmith_weight_arrays* given,
                                              const Tables& tables, bool needs_indices) {
  const tilesmith_weight_arrays& arrays = required(given, "packed");
  check_array("packed.", "codes", arrays.codes, true, kPackedAlign);
  check_array("packed.", "scales", arrays.scales, tables.scales.lines > 0, kPackedAlign);
  check_array("packed.", "zeros", arrays.zeros, tables.zeros.lines > 0, kPackedAlign);
  if (needs_indices) check_pointer("packed.", "indices", arrays.indices, kPackedAlign);
  return arrays;
}

const tilesmith_weight_arrays& checked_checkpoint(const tilesmith_weight_arrays* given,
                                                  const Tables& tables, bool has_indices,
                                                  bool written) {
  const tilesmith_weight_arrays& arrays = required(given, "checkpoint");
  const auto check = [&](const char* name, const void* pointer, const Table& table) {
    const int align =
        table.borrows() || (table.bits == 4 && written) ? 4 : std::max(table.bits / 8, 1);
    check_array("checkpoint.", name, pointer, table.lines > 0, align);
  };
  check("codes", arrays.codes, tables.codes);
  check("scales", arrays.scales, tables.scales);
  check("zeros", arrays.zeros, tables.zeros);
  check_array("checkpoint.", "indices", arrays.indices, has_indices, sizeof(std::int32_t));
  return arrays;
}

using Placed = std::array<TableAt, 3>;

Placed placed(const Tables& tables, const tilesmith_weight_arrays& arrays,
              const std::int32_t* permutation = nullptr) {
  return {{{tables.codes, arrays.codes, permutation},
           {tables.scales, arrays.scales},
           {tables.zeros, arrays.zeros}}};
}

void reorder(const Queue& queue, const Placed& from, const Placed& to) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].data == nullptr) continue;
    if (to[i].table.bits == 4) queue.clear(to[i].data, to[i].table.bytes());
    queue.run(Reorder{from[i], to[i]});
  }
}

tilesmith_weight_bytes bytes_of(const Tables& tables, const tilesmith_weight& weight) {
  const auto size = [](const Table& table) { return static_cast<std::size_t>(table.bytes()); };
  return {size(tables.codes), size(tables.scales), size(tables.zeros),
          weight.g_idx != 0 ? weight.k * sizeof(std::int32_t) : 0};
}

/// Returns whether it differs from the order of k.
bool write_permutation(const Queue& queue, const tilesmith_weight& weight,
                       const std::int32_t* g_idx, std::int32_t* permutation) {
  std::vector<std::int32_t> indices(weight.k);
  const std::size_t bytes = indices.size() * sizeof(std::int32_t);
  queue.copy_now(indices.data(), g_idx, bytes);
  indices =
      sorted_by_group(indices, jit::group_count(static_cast<jit::Scale>(weight.scale_b), weight.k));
  queue.copy_now(permutation, indices.data(), bytes);
  return !std::ranges::is_sorted(indices);
}

/// Returns the leading dimension, with k for 0.
std::int64_t checked_matrix(std::int64_t m, std::int64_t k, std::int64_t lda) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
  if (m < 0 || m > kLargest || k < 0 || k > kLargest)
    throw InputError(fmt::format("A is {} x {}; m and k must be from 0 to {}", m, k, kLargest));
  if (lda != 0 && lda < k)
    throw InputError(fmt::format("lda is {}; it must be 0 or at least k, {}", lda, k));
  return lda == 0 ? k : lda;
}

template <jit::DType kType>
void quantise(std::int64_t m, std::int64_t k, const void* a, std::int64_t lda, void* codes,
              float* scales, tilesmith_stream stream) {
  using Job = Quantise<kType>;
  lda = checked_matrix(m, k, lda);
  if (k % Job::kGroup != 0) {
    throw InputError(
        fmt::format("k is {}; with block scales it must be a multiple of {}", k, Job::kGroup));
  }
  if (m == 0 || k == 0) return;
  if (m > 1 && lda % Job::kPacketElements != 0) {
    throw InputError(fmt::format("lda is {}; rows must be aligned to 16 bytes, so a multiple of {}",
                                 lda, Job::kPacketElements));
  }
  check_pointer("", "a", a, kPackedAlign);
  check_pointer("", "codes", codes, kPackedAlign);
  check_pointer("", "scales", scales, sizeof(float));
  Queue(stream).run(
      Job{m, k, lda, static_cast<const Words<4>*>(a), static_cast<Words<2>*>(codes), scales});
}

}  // namespace
}  // namespace tilesmith::cache

using namespace tilesmith::cache;
namespace jit = tilesmith::jit;

tilesmith_status tilesmith_weight_sizes(const tilesmith_weight* weight,
                                        tilesmith_weight_bytes* checkpoint,
                                        tilesmith_weight_bytes* packed) {
  return guarded([&] {
    const tilesmith_weight given = read_weight(weight);
    if (given.version != 0) check_version(given);
    const WeightTables tables = tables_of(given);
    if (checkpoint != nullptr) *checkpoint = bytes_of(tables.checkpoint, given);
    if (packed != nullptr) *packed = bytes_of(tables.packed, given);
  });
}

tilesmith_status tilesmith_pack(tilesmith_weight* weight, const tilesmith_weight_arrays* checkpoint,
                                const tilesmith_weight_arrays* packed, tilesmith_stream stream) {
  return guarded([&] {
    const tilesmith_weight given = read_weight(weight);
    const WeightTables tables = tables_of(given);
    const bool has_g_idx = given.g_idx != 0;
    const auto& from = checked_checkpoint(checkpoint, tables.checkpoint, has_g_idx, false);
    const auto& to = checked_packed(packed, tables.packed, has_g_idx);

    const Queue queue(stream);
    const bool permuted = has_g_idx && write_permutation(queue, given, from.indices, to.indices);
    reorder(queue, placed(tables.checkpoint, from, permuted ? to.indices : nullptr),
            placed(tables.packed, to));
    weight->version = jit::kPackingVersion;
    weight->permuted = permuted ? 1 : 0;
  });
}

tilesmith_status tilesmith_unpack(const tilesmith_weight* weight,
                                  const tilesmith_weight_arrays* packed,
                                  const tilesmith_weight_arrays* checkpoint,
                                  tilesmith_stream stream) {
  return guarded([&] {
    const tilesmith_weight given = read_packed_weight(weight);
    const WeightTables tables = tables_of(given);
    const auto& from = checked_packed(packed, tables.packed, given.permuted != 0);
    const auto& to = checked_checkpoint(checkpoint, tables.checkpoint, given.g_idx != 0, true);

    const Queue queue(stream);
    const std::int32_t* const permutation = given.permuted != 0 ? from.indices : nullptr;
    reorder(queue, placed(tables.packed, from), placed(tables.checkpoint, to, permutation));
    if (given.g_idx != 0) {
      queue.run(
          NameGroups{given.k, static_cast<jit::Scale>(given.scale_b), permutation, to.indices});
    }
  });
}

tilesmith_status tilesmith_weight_fill(const tilesmith_weight* weight,
                                       const tilesmith_weight_arrays* packed,
                                       tilesmith_problem* problem, tilesmith_operands* operands) {
  // The problem's rules and its pointers are checked where it is planned and launched.
  return guarded([&] {
    const tilesmith_weight given = read_packed_weight(weight);
    check_struct_size("problem", required(problem, "problem").struct_size,
                      offsetof(tilesmith_problem, zero_b) + sizeof problem->zero_b);
    if (problem->order != TILESMITH_ROW_MAJOR)
      throw InputError("a packed weight needs the row-major order");
    describe_b(given, *problem);
    if (operands == nullptr) return;
    check_struct_size("operands", operands->struct_size,
                      offsetof(tilesmith_operands, zero_b) + sizeof operands->zero_b);
    operands->b = required(packed, "packed").codes;
    operands->scale_b = static_cast<const float*>(packed->scales);
    operands->zero_b = packed->zeros;
  });
}

tilesmith_status tilesmith_gather_activations(const tilesmith_weight* weight,
                                              const tilesmith_weight_arrays* packed, std::int64_t m,
                                              const void* a, std::int64_t lda, void* gathered,
                                              tilesmith_stream stream) {
  return guarded([&] {
    const tilesmith_weight given = read_packed_weight(weight);
    if (given.permuted == 0) throw InputError("the weight is not permuted; multiply A as it is");
    const std::int64_t ld = checked_matrix(m, given.k, lda);
    if (m == 0) return;
    check_pointer("packed.", "indices", required(packed, "packed").indices, kPackedAlign);
    check_pointer("", "a", a, sizeof(std::uint16_t));
    check_pointer("", "gathered", gathered, kPackedAlign);
    if (gathered == a) throw InputError("gathered is a; they must be apart");
    Queue(stream).run(Gather{m, given.k, ld, static_cast<const std::uint16_t*>(a),
                             reinterpret_cast<const Words<4>*>(packed->indices),
                             static_cast<Words<4>*>(gathered)});
  });
}

tilesmith_status tilesmith_quantise_activations(std::int64_t m, std::int64_t k,
                                                tilesmith_dtype dtype, const void* a,
                                                std::int64_t lda, void* codes, float* scales,
                                                tilesmith_stream stream) {
  return guarded([&] {
    if (dtype == TILESMITH_F16)
      return quantise<jit::DType::f16>(m, k, a, lda, codes, scales, stream);
    if (dtype != TILESMITH_BF16) throw InputError("only f16 and bf16 activations can be quantised");
    quantise<jit::DType::bf16>(m, k, a, lda, codes, scales, stream);
  });
}
