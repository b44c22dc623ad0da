#include "jit/problem/quantised.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "jit/problem/packing.hpp"

namespace tilesmith::jit {
namespace {

void require_multiple(std::string_view name, std::int64_t size, int step, std::string_view with) {
  if (size % step == 0) return;
  throw InputError(
      fmt::format("{} is {}; with {} it must be a multiple of {}", name, size, with, step));
}

void check_packed_scales(const Problem& p) {
  if (group_size(p.scale_a) != 0) {
    throw InputError(fmt::format(
        "scale_a is {}; with packed weights it must be none, tensor or row", name_of(p.scale_a)));
  }
  if (p.b_dtype == DType::e2m1 && p.scale_b != Scale::group32) {
    throw InputError(fmt::format("scale_b is {}; e2m1 weights need group32", name_of(p.scale_b)));
  }
  if (p.scale_b == Scale::block128) {
    throw InputError(
        "scale_b is block128; with packed weights it must be none, tensor, row, group32, group64 "
        "or group128");
  }
  if (const int group = group_size(p.scale_b); group != 0)
    require_multiple("k", p.k, group, fmt::format("scale_b={}", name_of(p.scale_b)));
}

void check_packed_weights(const Problem& p) {
  if (p.layout != Layout::nt) {
    throw InputError(fmt::format("layout is {}; {} times {} takes packed weights, which need nt",
                                 name_of(p.layout), name_of(p.dtype),
                                 name_of(dtype_of(p, Operand::b))));
  }
  require_multiple("n", p.n, kStripColumns, "packed weights");
  require_multiple("k", p.k, kPackedDepth, "packed weights");
  check_packed_scales(p);
  if (p.b.ld != 0 && p.b.ld != std::max<std::int64_t>(p.k, 1))
    throw InputError(fmt::format("ldb is {}; with packed weights it must be k, {}", p.b.ld, p.k));
  if (p.batch > 1 && p.b.stride != 0) {
    throw InputError(
        fmt::format("stride_b is {}; a batch shares packed weights, so it must be 0", p.b.stride));
  }
  if (const std::int64_t packed = p.n * std::max<std::int64_t>(p.k, 1);
      p.experts > 1 && p.b.stride != 0 && p.b.stride != packed) {
    throw InputError(fmt::format(
        "stride_b is {}; the experts' packed weights follow one another, so it must be n * k, {}",
        p.b.stride, packed));
  }
  if (p.b.pointer_align < 16) {
    throw InputError(
        fmt::format("pointer b is aligned to {} bytes; packed weights need 16", p.b.pointer_align));
  }
}

void check_block_scales(const Problem& p) {
  const std::string scales =
      fmt::format("scale_a is {} and scale_b is {}", name_of(p.scale_a), name_of(p.scale_b));
  if (p.dtype != DType::e4m3 || p.b_dtype) {
    throw InputError(scales +
                     "; scales along k need e4m3 in both A and B, or f16 or bf16 times packed "
                     "weights (b_dtype i4, e2m1, i8 or e4m3)");
  }
  if (group_size(p.scale_a) != 128 || group_size(p.scale_b) != 128)
    throw InputError(scales + "; in block-scaled fp8 each must be group128 or block128");
  require_multiple("k", p.k, 128, "block scales");
}

}  // namespace

void check_quantisation(const Problem& p) {
  if (p.packed_b()) {
    check_packed_weights(p);
  } else if (p.b_dtype && info_of(*p.b_dtype).only_stored) {
    throw InputError(fmt::format(
        "{} cannot be multiplied by {}; packed weights are i4, e2m1, i8 or e4m3, and A is then f16 "
        "or bf16",
        name_of(p.dtype), name_of(*p.b_dtype)));
  } else if (p.scaled_along_k()) {
    check_block_scales(p);
  }
  if (p.zero_b &&
      (p.b_dtype != DType::i4 || p.scale_b == Scale::none || p.scale_b == Scale::tensor)) {
    throw InputError("zero_b needs b_dtype i4, and scale_b row, group32, group64 or group128");
  }
}

}  // namespace tilesmith::jit
