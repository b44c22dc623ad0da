"""`matmul` with a packed weight for PyTorch, and the operator `tilesmith::packed_matmul`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilesmith import _native
from tilesmith._packed import TYPE_NAMES, Descriptor, PackedWeight
from tilesmith._problem import DEFAULT_OUT_DTYPES, dtype_name
from tilesmith.torch import _launch
from tilesmith.torch._arrays import raw_stream
from tilesmith.torch._launch import DTYPES, capsule


def matmul(
    a: Tensor,
    weight: PackedWeight,
    out: Tensor | None,
    c: Tensor | None,
    bias: Tensor | None,
    scale_a: Tensor | None,
    alpha: float,
    beta: float,
    activation: str,
    function: str,
    out_dtype: object,
    invariant: bool = False,
) -> Tensor:
    dtype = "" if out_dtype is None else dtype_name(out_dtype)
    descriptor, codes, scales, zeros, permutation = weight
    rest = (codes, scales, zeros, permutation, c, bias, scale_a, alpha, beta, activation, function)
    arrays = (a, out, c, bias, scale_a)
    if _launch.has_tangent(*arrays):
        raise NotImplementedError("tilesmith.matmul has no forward-mode derivative")
    if not (_launch.is_traced(codes, *arrays) or _launch.needs_grad(*arrays)):
        return _multiply(a, descriptor, *rest, dtype, invariant, out)
    if out is not None and not dtype:
        dtype = dtype_name(out.dtype)
    operator = torch.ops.tilesmith.packed_matmul.default
    result: Tensor = operator(a, list(descriptor), *rest, dtype, invariant)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    return out.copy_(result)


def gathered(a: Tensor, descriptor: Sequence[int], permutation: Tensor | None) -> Tensor:
    device = a.get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return gathered(a, descriptor, permutation)
    result = a.new_empty(a.shape)
    arrays = capsule(permutation), capsule(a)
    _native.gather(descriptor, *arrays, result.data_ptr(), raw_stream(device))
    return result


def _multiply(
    a: Tensor,
    descriptor: Sequence[int],
    codes: Tensor,
    scales: Tensor | None,
    zeros: Tensor | None,
    permutation: Tensor | None,
    c: Tensor | None,
    bias: Tensor | None,
    scale_a: Tensor | None,
    alpha: float,
    beta: float,
    activation: str,
    function: str,
    out_dtype: str,
    invariant: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    if descriptor[-1]:  # `permuted`
        a = gathered(a, descriptor, permutation)
    arrays = (capsule(a), capsule(codes), capsule(out), capsule(c), capsule(bias))
    factors = (capsule(scale_a), capsule(scales), alpha, beta)
    call = _native.Call(
        *arrays, *factors, activation, function, out_dtype, False, descriptor, capsule(zeros)
    )
    if invariant:
        call.make_invariant()
    return _launch.run(call, a, out)


def _fake(a: Tensor, descriptor: Sequence[int], *rest: Any) -> Tensor:
    weight = Descriptor(*descriptor)
    torch._check(
        a.shape[-1] == weight.k,
        lambda: f"the columns of a {tuple(a.shape)} are not the weight's {weight.k} inputs",
    )
    *_, out_dtype = (x for x in rest if isinstance(x, str))
    out_dtype = out_dtype or DEFAULT_OUT_DTYPES[TYPE_NAMES[weight.dtype]]
    return a.new_empty((*a.shape[:-1], weight.n), dtype=DTYPES[out_dtype])


_operator = torch.library.custom_op(
    "tilesmith::packed_matmul",
    _multiply,
    mutates_args=(),
    schema="(Tensor a, int[] descriptor, Tensor codes, Tensor? scales, Tensor? zeros, "
    "Tensor? permutation, Tensor? c, Tensor? bias, Tensor? scale_a, float alpha, float beta, "
    "str activation, str function, str out_dtype, bool invariant=False) -> Tensor",
)
_operator.register_fake(_fake)
_operator.register_autograd(_launch.no_gradient("tilesmith.matmul with a packed weight"))
_launch.count_flops(torch.ops.tilesmith.packed_matmul)
