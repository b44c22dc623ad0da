"""Products with experts or a gate for PyTorch, and the operator `tilesmith::routed_matmul`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from tilesmith import _native
from tilesmith._packed import TYPE_NAMES, Descriptor, PackedWeight
from tilesmith._problem import DEFAULT_OUT_DTYPES, dtype_name
from tilesmith._routing import Routing
from tilesmith.torch import _launch, _packed_matmul
from tilesmith.torch._launch import DTYPE_NAMES, DTYPES, capsule

_ARRAY_NAMES = ("b", "bias", "scale_a", "scale_b", "offs", "a_indices", "scale_d", "out")
_ALIGNED_COLUMNS = 8  # 16 bytes of the narrowest type that has a gradient.


def matmul(
    a: Tensor,
    b: Tensor | PackedWeight,
    out: Tensor | None,
    bias: Tensor | None,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    alpha: float,
    activation: str,
    function: str,
    out_dtype: object,
    tf32: bool,
    routing: Routing,
    zeroed: bool = False,
    invariant: bool = False,
) -> Tensor:
    """With `zeroed`, the rows of a new result that lie past the last offset are zeros."""
    descriptor = zero_b = permutation = None
    if isinstance(b, PackedWeight):
        descriptor, b, scale_b, zero_b, permutation = b
    offs, a_indices, scale_d, gate, interleaved = routing
    arrays = (b, bias, scale_a, scale_b, offs, a_indices, scale_d)
    dtype = "" if out_dtype is None else dtype_name(out_dtype)
    rest = (alpha, activation, gate, interleaved, function)
    if _launch.has_tangent(a, *arrays):
        raise NotImplementedError("tilesmith's products have no forward-mode derivative")
    is_traced = _launch.is_traced(a, *arrays, out)
    if is_traced:
        _launch.check_tensors(_ARRAY_NAMES, (*arrays, out))
    needs_grad = _launch.needs_grad(a, *arrays, out)
    if not (is_traced or needs_grad):
        operands = (a, *arrays, descriptor, zero_b, permutation)
        return _multiply(*operands, *rest, dtype, tf32, zeroed, invariant, out)

    if out is not None:
        if needs_grad:
            raise ValueError("out= has no gradient; leave it out, or use torch.no_grad()")
        dtype = dtype or dtype_name(out.dtype)
    weight_arguments = (None if descriptor is None else list(descriptor), zero_b, permutation)
    arguments = (a, *arrays, *weight_arguments, *rest, dtype, tf32, zeroed or needs_grad, invariant)
    if out is not None:
        torch.ops.tilesmith.routed_matmul_into.default(*arguments, out)
        return out
    multiply = torch.ops.tilesmith.routed_matmul.default if is_traced else _differentiable
    result: Tensor = multiply(*arguments)
    return result


def picked_rows(x: Tensor, indices: Tensor) -> Tensor:
    """`x[indices]`, with zeros for an index outside it."""
    inside = (indices >= 0) & (indices < len(x))
    rows = x.index_select(0, torch.where(inside, indices, 0))
    return torch.where(inside.view(-1, *[1] * (x.ndim - 1)), rows, 0)


def _with_contiguous_rows(x: Tensor) -> Tensor:
    return x if x.stride(1) == 1 and x.stride(0) >= x.shape[1] else x.contiguous()


def _multiply(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    offs: Tensor | None,
    a_indices: Tensor | None,
    scale_d: Tensor | None,
    descriptor: Sequence[int] | None,
    zero_b: Tensor | None,
    permutation: Tensor | None,
    alpha: float,
    activation: str,
    gate: str,
    interleaved: bool,
    function: str,
    out_dtype: str,
    tf32: bool,
    zeroed: bool,
    invariant: bool,
    out: Tensor | None = None,
) -> Tensor:
    if descriptor is not None and descriptor[-1]:  # `permuted`
        a = _packed_matmul.gathered(a, descriptor, permutation)
    divides_k = offs is not None and b.ndim == 2
    if divides_k:  # The kernels have one layout for it, and `grouped_mm` takes any.
        a, b = _with_contiguous_rows(a.T).T, _with_contiguous_rows(b)
    arrays = (capsule(a), capsule(b), capsule(out), None, capsule(bias))
    factors = (capsule(scale_a), capsule(scale_b), alpha, 0.0)
    weight = (descriptor, capsule(zero_b))
    routing = (capsule(offs), capsule(a_indices), capsule(scale_d), gate, interleaved)
    arguments = (*arrays, *factors, activation, function, out_dtype, tf32, *weight, *routing)
    call = _native.Call(*arguments)
    if invariant:
        call.make_invariant()
    if zeroed and out is None and offs is not None and not divides_k:
        out = a.new_zeros(call.shape, dtype=DTYPES[call.out_dtype])
    return _launch.run(call, a, out)


def _multiply_into(*arguments: Any) -> None:
    _multiply(*arguments)


def _fake(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    _, _, _, offs, a_indices, _, descriptor, _, _, _, _, gate, _, _, out_dtype, *_ = rest
    if a.dtype not in DTYPE_NAMES:
        raise TypeError(f"a is {a.dtype}, which tilesmith does not multiply")
    name = DTYPE_NAMES[a.dtype]
    if descriptor is None:
        batch, (k, n) = b.shape[:-2], b.shape[-2:]
    else:
        weight = Descriptor(*descriptor)
        batch, k, n = torch.Size(), weight.k, weight.n // (1 if offs is None else offs.shape[0])
        name = TYPE_NAMES[weight.dtype]
    torch._check(a.shape[-1] == k, lambda: f"a {tuple(a.shape)} must have b's {k} rows as columns")
    if offs is None:
        rows = (*torch.broadcast_shapes(a.shape[:-2], batch), *a.shape[-2:-1])
    elif b.ndim == 2:
        rows = (offs.shape[0], a.shape[0])
    else:
        rows = ((a if a_indices is None else a_indices).shape[0],)
    dtype = DTYPES[out_dtype or DEFAULT_OUT_DTYPES.get(name, name)]
    return a.new_empty((*rows, n if gate == "none" else n // 2), dtype=dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, bias, scale_a, scale_b, offs, a_indices, scale_d, descriptor, _, _, *rest = inputs
    alpha, activation, gate, _, function, _, ctx.tf32, *_ = rest
    ctx.is_plain = (
        all(x is None for x in (scale_a, scale_b, scale_d, descriptor))
        and (alpha, activation, gate, function) == (1, "none", "none", "")
        and offs is not None
        and a.element_size() > 1
    )
    ctx.bias_shape = None if bias is None else bias.shape
    ctx.save_for_backward(a, b, offs, a_indices)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, offs, a_indices = ctx.saved_tensors
    if not ctx.is_plain:
        raise NotImplementedError(
            "tilesmith's products have no gradient with fp8 inputs, packed weights, scale_a, "
            "scale_b or a function; call them under torch.no_grad()"
        )

    def product(left: Tensor, right: Tensor) -> Tensor:
        epilogue = (None, None, None, 1.0, "none", "", None)
        return matmul(left, right, None, *epilogue, ctx.tf32, Routing(offs), zeroed=True)

    needs_a, needs_b, needs_bias, *rest = ctx.needs_input_grad
    grad_a = grad_b = grad_bias = None
    if grad._is_zerotensor():  # It has no memory.
        grad = grad.clone()
    if needs_bias:  # The sums of each expert's rows.
        ones = grad.new_ones(len(grad), _ALIGNED_COLUMNS)
        grad_bias = product(ones.T, grad)[:, 0].reshape(ctx.bias_shape)
    grad = grad.to(a.dtype).contiguous()
    if b.ndim == 2:
        grad_a = product(b, grad.mT).T if needs_a else None
        grad_b = product(a.T, grad) if needs_b else None
        return grad_a, grad_b, None, *(None for _ in rest)
    if needs_a:
        grad_a = product(grad, b.mT)
        grad_a = grad_a if a_indices is None else _summed_by_index(grad_a, a_indices, len(a))
    if needs_b:
        rows = a if a_indices is None else picked_rows(a, a_indices)
        # In the weight's own order, or autograd would copy it into that.
        grad_b = product(grad.T, rows).mT if b.stride(1) == 1 else product(rows.T, grad)
    return grad_a, grad_b, grad_bias, *(None for _ in rest)


def _summed_by_index(rows: Tensor, indices: Tensor, count: int) -> Tensor:
    """The reverse of `picked_rows`. A spare row takes those whose index is outside."""
    wide = torch.promote_types(rows.dtype, torch.float32)
    places = torch.where((indices >= 0) & (indices < count), indices, count)
    sums = rows.new_zeros((count + 1, rows.shape[1]), dtype=wide)
    return sums.index_add(0, places, rows.to(wide))[:count].to(rows.dtype)


def _flops(a_shape: torch.Size, b_shape: torch.Size, *rest: Any, out_shape: Any = None) -> int:
    """As if the last offset were at the end."""
    offs, gate = rest[3], rest[11]
    shape = rest[-1] if out_shape is None else out_shape
    sums = math.prod(shape[1:] if offs is not None and len(b_shape) == 2 else shape)
    return int((2 if gate == "none" else 4) * sums * a_shape[-1])


_differentiable = _launch.with_gradient("TilesmithRoutedMatmul", _multiply, _save, _backward)
_ARGUMENTS = (
    "Tensor a, Tensor b, Tensor? bias, Tensor? scale_a, Tensor? scale_b, Tensor? offs, "
    "Tensor? a_indices, Tensor? scale_d, int[]? descriptor, Tensor? zero_b, Tensor? permutation, "
    "float alpha, str activation, str gate, bool interleaved, str function, str out_dtype, "
    "bool tf32, bool zeroed, bool invariant"
)
_operator = torch.library.custom_op(
    "tilesmith::routed_matmul", _multiply, mutates_args=(), schema=f"({_ARGUMENTS}) -> Tensor"
)
_operator.register_fake(_fake)
_operator.register_autograd(_backward, setup_context=_save)
torch.library.custom_op(
    "tilesmith::routed_matmul_into",
    _multiply_into,
    mutates_args=("out",),
    schema=f"({_ARGUMENTS}, Tensor(a!) out) -> ()",
)
register_flop_formula([torch.ops.tilesmith.routed_matmul, torch.ops.tilesmith.routed_matmul_into])(
    _flops
)
