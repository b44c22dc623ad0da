"""Linear layers that use tilesmith where it is the faster, and the operator `tilesmith::linear`."""

from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.fx import Proxy

from tilesmith import _cache, _native, _workload
from tilesmith._query import Match, vendor_clearly_faster
from tilesmith.torch import _launch, _matmul
from tilesmith.torch._launch import PLAIN_TYPES, capsule

_ACCEPTED = {
    "exact": ("exact",),
    "nearest": ("exact", "nearest"),
    "default": ("exact", "nearest", "default"),
}
_DTYPES = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
_MOST_KINDS = 65536


def _check_match(match: str) -> None:
    if match not in _ACCEPTED:
        raise ValueError(f"match is {match!r}; it must be 'exact', 'nearest' or 'default'")


def is_ordinary(x: Tensor) -> bool:
    """Not sparse, nested, sharded or quantised, which have linear layers of their own."""
    return (
        (type(x) in PLAIN_TYPES or isinstance(x, torch._subclasses.FakeTensor))
        and x.layout == torch.strided
        and not x.is_nested
        and x.dtype in _DTYPES
    )


def _autocast(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float64 else x.to(torch.get_autocast_dtype("cuda"))


def uses_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _kind(input: Tensor, weight: Tensor, bias: Tensor | None, match: str) -> object:
    """What decides who computes a call, as cheaply as it can be had; None if that is not known.

    It only ever leaves a call to PyTorch, so nothing that it omits can make a result wrong.
    """
    if type(input) not in PLAIN_TYPES or type(weight) not in PLAIN_TYPES:
        return None
    try:
        return (
            input.shape,
            input.stride(),
            weight.shape,
            weight.stride(),
            (input.data_ptr() | weight.data_ptr()) % 16,
            input.get_device(),
            dtype := input.dtype,
            dtype is torch.float32 and uses_tf32(),
            bias is None,
            match,
            torch.is_grad_enabled() and (input.requires_grad, weight.requires_grad),
            torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda"),
        )
    except RuntimeError:  # Sparse, nested and wrapped tensors lack some of these.
        return None


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    match: Match = "exact",
    invariant: bool = False,
) -> Tensor:
    """`torch.nn.functional.linear`, with tilesmith's kernel unless cuBLASLt was clearly faster.

    `match` is the loosest match that is used; PyTorch computes the rest. With `invariant`, a row's
    bits do not depend on the batch: tilesmith computes every call, or raises an error.
    """
    if invariant:
        return _invariant_linear(input, weight, bias)
    # Dynamo cannot trace a look at the recordings.
    kind = None if is_compiling() or _workload.recordings else _kind(input, weight, bias, match)
    served = None if kind is None else _cache.serves.get(kind)
    if served is False:
        return F.linear(input, weight, bias)
    _check_match(match)
    if isinstance(input, Proxy):  # torch.fx keeps the call as one node.
        arguments = (input, weight, bias), {"match": match}
        return cast(Tensor, input.tracer.create_proxy("call_function", linear, *arguments))
    if (
        not (_launch.on_gpu(input) and is_ordinary(input) and is_ordinary(weight))
        or weight.ndim != 2
        or not (bias is None or (is_ordinary(bias) and bias.ndim <= input.ndim))
    ):
        return F.linear(input, weight, bias)
    if torch.is_autocast_enabled("cuda"):
        input, weight = _autocast(input), _autocast(weight)
        bias = None if bias is None else _autocast(bias)
    result = _product(input, weight, bias, match)
    if served is None and kind is not None and not _launch.is_traced(input, weight, bias):
        if len(_cache.serves) >= _MOST_KINDS:
            _cache.serves.clear()
        _cache.serves[kind] = _serves_a_pass(input, weight, bias, result, match)
    return result


def _invariant_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if isinstance(input, Proxy):
        arguments = (input, weight, bias), {"invariant": True}
        return cast(Tensor, input.tracer.create_proxy("call_function", linear, *arguments))
    if torch.is_autocast_enabled("cuda"):
        input, weight = _autocast(input), _autocast(weight)
        bias = None if bias is None else _autocast(bias)
    arrays = (input.contiguous(), weight.t(), None, None, bias, None, None)
    return _matmul.matmul(*arrays, 1.0, 0.0, "none", "", None, tf32=False, invariant=True)


def _serves_a_pass(
    input: Tensor, weight: Tensor, bias: Tensor | None, result: Tensor, match: str
) -> bool:
    """Forward or backward. The result stands in for its gradient."""
    products = [(input, weight, bias)]
    if _launch.needs_grad(input):
        products.append((result, weight.t(), None))
    if _launch.needs_grad(weight):
        products.append((_launch.stacked_rows(result).t(), _launch.stacked_rows(input).t(), None))
    calls = (_call_of(*product) for product in products)
    return any(
        call and _accepts(match, *_launch.look_up(call, input.get_device())) for call in calls
    )


def _product(input: Tensor, weight: Tensor, bias: Tensor | None, match: str) -> Tensor:
    if torch._C._are_functorch_transforms_active() or _launch.has_tangent(input, weight, bias):
        return F.linear(input, weight, bias)
    if _launch.is_traced(input, weight, bias):
        if torch.onnx.is_in_onnx_export():  # ONNX has no word for our operator.
            return F.linear(input, weight, bias)
        result: Tensor = torch.ops.tilesmith.linear.default(input, weight, bias, match)
        return result
    if _launch.needs_grad(input, weight, bias):
        return _differentiable(input, weight, bias, match)
    return _compute(input, weight, bias, match)


def _call_of(input: Tensor, weight: Tensor, bias: Tensor | None) -> _native.Call | None:
    tf32 = input.dtype is torch.float32 and uses_tf32()
    try:
        arrays = (capsule(input), capsule(weight.t()), None, None, capsule(bias), None, None)
        return _native.Call(*arrays, 1.0, 0.0, "none", "", "", tf32)
    except (TypeError, ValueError):
        # PyTorch copies a view that we cannot read, and has its own words for mistakes.
        return None


def _accepts(match: str, found: str, time_us: float, vendor_us: float) -> bool:
    return found in _ACCEPTED[match] and not vendor_clearly_faster(time_us, vendor_us)


def _compute(input: Tensor, weight: Tensor, bias: Tensor | None, match: str) -> Tensor:
    """Chooses at each call, so that a compiled model follows its sizes and later tuning."""
    call, device = _call_of(input, weight, bias), input.get_device()
    # A plan may take a compile, so none is made that would not be used.
    if call and _accepts(match, *_launch.look_up(call, device)):
        plan = _launch.plan(call, device)
        if plan.match in _ACCEPTED[match]:  # A kernel that fails to load gives way to a worse one.
            out = input.new_empty(call.shape)
            _launch.launch(plan, out)
            return out
    elif call and _workload.recordings:
        _workload.note(call)
    # Detached, since autograd would refuse a later in-place step on a view that was made here.
    return F.linear(input, weight, bias).contiguous().detach()


def _fake(input: Tensor, weight: Tensor, bias: Tensor | None, match: str) -> Tensor:
    return input.new_empty(F.linear(input, weight, bias).shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, weight, bias, ctx.match = inputs
    needs_input, needs_weight, *_ = ctx.needs_input_grad
    ctx.save_for_backward(input if needs_weight else None, weight if needs_input else None)
    ctx.bias_shape = None if bias is None else bias.shape


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    needs_input, needs_weight, needs_bias, _ = ctx.needs_input_grad
    grad_input = grad_weight = grad_bias = None
    grad = grad.contiguous()
    if needs_input:
        grad_input = _product(grad, weight.t(), None, ctx.match)
    if needs_weight:
        left, right = (_launch.stacked_rows(x).t() for x in (grad, input))
        grad_weight = _product(left, right, None, ctx.match)
    if needs_bias:
        grad_bias = grad.sum_to_size(ctx.bias_shape)
    return grad_input, grad_weight, grad_bias, None


_differentiable = _launch.with_gradient("TilesmithLinear", _compute, _save, _backward)
_operator = torch.library.custom_op("tilesmith::linear", _compute, mutates_args=())
_operator.register_fake(_fake)
_operator.register_autograd(_backward, setup_context=_save)
_launch.count_flops(torch.ops.tilesmith.linear)


class Linear(nn.Linear):
    """An `nn.Linear` that calls `tilesmith.torch.linear`."""

    match: Match = "exact"
    invariant: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, match=self.match, invariant=self.invariant)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, tilesmith={'invariant' if self.invariant else self.match}"


def switch_linears(
    model: nn.Module, *, match: Match = "exact", invariant: bool = False
) -> list[str]:
    """Turns the model's `nn.Linear` layers into `Linear`, in place, and returns their names.

    They stay the same objects, with their parameters, hooks and `state_dict`. Subclasses of
    `nn.Linear` are left alone, since they may compute something else.
    """
    _check_match(match)
    names = []
    for name, module in model.named_modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
        if isinstance(module, Linear):
            module.match, module.invariant = match, invariant
            names.append(name)
    return names


def restore_linears(model: nn.Module) -> list[str]:
    """Undoes `switch_linears`, in place, and returns the names of the layers."""
    names = []
    for name, module in model.named_modules():
        if type(module) is Linear:
            vars(module).pop("match", None)
            vars(module).pop("invariant", None)
            cast(Any, module).__class__ = nn.Linear
            names.append(name)
    return names
