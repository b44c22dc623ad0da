"""`matmul` for PyTorch, and the operator `tilesmith::matmul`."""

from typing import Any

import torch
from torch import Tensor

from tilesmith import _native
from tilesmith._packed import PackedWeight
from tilesmith._problem import DEFAULT_OUT_DTYPES, dtype_name
from tilesmith._routing import Routing
from tilesmith.torch import _launch, _packed_matmul, _routed_matmul, _unfused
from tilesmith.torch._launch import DTYPE_NAMES, DTYPES, capsule

_ARRAY_NAMES = ("b", "out", "c", "bias", "scale_a", "scale_b")
_ARGUMENTS = (
    "Tensor a, Tensor b, Tensor? c, Tensor? bias, Tensor? scale_a, Tensor? scale_b, float alpha, "
    "float beta, str activation, str function, str out_dtype, bool tf32"
)
_REQUIRED = _ARGUMENTS.count(",") + 1
# Exported programs may lack these, and the dispatcher leaves out those at their defaults.
_OPTIONS = "bool invariant=False, bool emulated=False"


def matmul(
    a: Tensor,
    b: Tensor | PackedWeight,
    out: Tensor | None,
    c: Tensor | None,
    bias: Tensor | None,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    alpha: float,
    beta: float,
    activation: str,
    function: str,
    out_dtype: object,
    tf32: bool,
    routing: Routing | None = None,
    invariant: bool = False,
    emulated: bool = False,
) -> Tensor:
    if routing is not None:  # No kernel emulates these, and true f32 is as accurate.
        epilogue = (bias, scale_a, scale_b, alpha, activation, function)
        return _routed(a, b, out, *epilogue, out_dtype, tf32, routing, invariant)
    if isinstance(b, PackedWeight):
        return _packed_matmul.matmul(
            a, b, out, c, bias, scale_a, alpha, beta, activation, function, out_dtype, invariant
        )
    arrays = (b, out, c, bias, scale_a, scale_b)
    dtype = "" if out_dtype is None else dtype_name(out_dtype)
    rest = (c, bias, scale_a, scale_b, alpha, beta, activation, function, dtype, tf32)
    options = (invariant, emulated)
    if _launch.has_tangent(a, *arrays):
        raise NotImplementedError("tilesmith.matmul has no forward-mode derivative")
    if _launch.is_traced(a, *arrays):
        _launch.check_tensors(_ARRAY_NAMES, arrays)
        if out is None:
            result: Tensor = torch.ops.tilesmith.matmul.default(a, b, *rest, *options)
            return result
        if not _launch.needs_grad(a, *arrays):
            torch.ops.tilesmith.matmul_into.default(a, b, *rest, out, *options)
            return out
    elif not _launch.needs_grad(a, *arrays):
        return _multiply(a, b, *rest, *options, out)
    if out is not None:
        raise ValueError("out= has no gradient; leave it out, or use torch.no_grad()")
    return _differentiable(a, b, *rest, *options)


def _routed(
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
    invariant: bool,
) -> Tensor:
    first = (a, b, out, bias, scale_a, scale_b, alpha)
    if (
        isinstance(b, Tensor)
        and _launch.needs_grad(a, b, bias, routing.scale_d)
        and not function
        and out is None
        and _unfused.can_unfuse(activation, routing)
    ):
        if routing.offs is None:
            x = matmul(
                a, b, None, None, *first[3:], 0.0, "none", "", out_dtype, tf32, None, invariant
            )
        else:
            rows = Routing(routing.offs, routing.a_indices)
            x = _routed_matmul.matmul(
                *first, "none", "", out_dtype, tf32, rows, zeroed=True, invariant=invariant
            )
        return _unfused.unfused(x, activation, routing)
    return _routed_matmul.matmul(
        *first, activation, function, out_dtype, tf32, routing, invariant=invariant
    )


def _multiply(
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    alpha: float,
    beta: float,
    activation: str,
    function: str,
    out_dtype: str,
    tf32: bool,
    invariant: bool = False,
    emulated: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    arrays = (capsule(a), capsule(b), capsule(out), capsule(c), capsule(bias))
    scales = (capsule(scale_a), capsule(scale_b))
    call = _native.Call(*arrays, *scales, alpha, beta, activation, function, out_dtype, tf32)
    if invariant:
        call.make_invariant()
    if emulated:
        call.emulate_f32()
    return _launch.run(call, a, out)


def _multiply_into(*arguments: Any) -> None:
    """`out` follows the arguments that have no default."""
    _multiply(*arguments[:_REQUIRED], *arguments[_REQUIRED + 1 :], out=arguments[_REQUIRED])  # type: ignore[misc]


def _fake(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    *_, out_dtype, _ = rest[: _REQUIRED - 2]
    if a.dtype not in DTYPE_NAMES:
        raise TypeError(f"a is {a.dtype}, which tilesmith does not multiply")
    name = DTYPE_NAMES[a.dtype]
    torch._check(
        a.shape[-1] == b.shape[-2 if b.ndim > 1 else 0],
        lambda: f"the columns of a {tuple(a.shape)} are not the rows of b {tuple(b.shape)}",
    )
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    return a.new_empty(shape, dtype=DTYPES[out_dtype or DEFAULT_OUT_DTYPES.get(name, name)])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, c, bias, scale_a, scale_b, *settings = inputs[:_REQUIRED]
    ctx.alpha, ctx.beta, ctx.activation, function, _, ctx.tf32 = settings
    _, ctx.emulated = inputs[_REQUIRED:]
    ctx.is_plain = not function and scale_a is None and scale_b is None
    ctx.c_shape, ctx.bias_shape = (None if x is None else x.shape for x in (c, bias))
    # ReLU's slope shows in its output. The others need their input, which is computed again.
    if ctx.activation in ("none", "relu"):
        ctx.save_for_backward(a, b, None, None, output if ctx.activation == "relu" else None)
    else:
        ctx.save_for_backward(a, b, c, bias, None)


def _product(
    ctx: Any, a: Tensor, b: Tensor, c: Any = None, bias: Any = None, dtype: Any = None
) -> Tensor:
    epilogue = (c, bias, None, None, ctx.alpha, ctx.beta, "none", "", dtype)
    return matmul(a, b, None, *epilogue, ctx.tf32, emulated=ctx.emulated)


def _through_activation(ctx: Any, saved: tuple[Any, ...], grad: Tensor) -> Tensor:
    a, b, c, bias, output = saved
    if ctx.activation == "none":
        return grad
    if ctx.activation == "relu":
        return torch.where(output > 0, grad, 0)
    x = _product(ctx, a, b, c, bias, grad.dtype)
    if ctx.activation == "silu":
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        sigmoid = x.sigmoid()
        return (grad * sigmoid * (1 + x * (1 - sigmoid))).to(grad.dtype)
    form = "tanh" if ctx.activation == "gelu_tanh" else "none"
    result: Tensor = torch.ops.aten.gelu_backward(grad, x, approximate=form)
    return result


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    saved = ctx.saved_tensors  # Under a checkpoint they can be read only once.
    a, b, *_ = saved
    if not ctx.is_plain or a.element_size() == 1:
        raise NotImplementedError(
            "tilesmith.matmul has no gradient with fp8 inputs, scales or a function; "
            "call it under torch.no_grad()"
        )
    grad = _through_activation(ctx, saved, grad)
    grad_a = grad_b = grad_c = grad_bias = None
    needs_a, needs_b, needs_c, needs_bias, *rest = ctx.needs_input_grad
    if needs_c:
        grad_c = (ctx.beta * grad).sum_to_size(ctx.c_shape)

    # From here on, vectors are matrices. A gradient may be a broadcast scalar, as that of a sum is.
    right, grad = (b, grad) if b.ndim > 1 else (b.unsqueeze(1), grad.unsqueeze(-1))
    left, grad = (a, grad) if a.ndim > 1 else (a.unsqueeze(0), grad.unsqueeze(-2))
    if needs_bias:
        grad_bias = grad.sum_to_size(grad.shape[-1]).reshape(ctx.bias_shape)
    if grad._is_zerotensor():  # It has no memory.
        grad = grad.clone()
    grad = grad.to(a.dtype).contiguous()
    if needs_a:
        grad_a = _product(ctx, grad, right.mT).sum_to_size(left.shape).reshape(a.shape)
    if needs_b:
        if right.ndim == 2:  # The sum over the batch is then part of the product.
            left, grad = _launch.stacked_rows(left), _launch.stacked_rows(grad)
            if a.ndim > 2 and a.shape[-2] == 1:  # Single rows may be spaced in any way.
                left = left.contiguous()
        grad_b = _product(ctx, left.mT, grad).sum_to_size(right.shape).reshape(b.shape)
    return grad_a, grad_b, grad_c, grad_bias, *(None for _ in rest)


_differentiable = _launch.with_gradient("TilesmithMatmul", _multiply, _save, _backward)
_operator = torch.library.custom_op(
    "tilesmith::matmul", _multiply, mutates_args=(), schema=f"({_ARGUMENTS}, {_OPTIONS}) -> Tensor"
)
_operator.register_fake(_fake)
_operator.register_autograd(_backward, setup_context=_save)
torch.library.custom_op(
    "tilesmith::matmul_into",
    _multiply_into,
    mutates_args=("out",),
    schema=f"({_ARGUMENTS}, Tensor(a!) out, {_OPTIONS}) -> ()",
)
_launch.count_flops([torch.ops.tilesmith.matmul, torch.ops.tilesmith.matmul_into])
