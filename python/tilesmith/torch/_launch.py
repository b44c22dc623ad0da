"""Runs calls on real tensors, with PyTorch's device, stream and allocator."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch._functorch import pyfunctorch
from torch.autograd import forward_ad
from torch.utils.flop_counter import register_flop_formula

from tilesmith import _cache, _early_start, _native, _workload
from tilesmith._problem import ARRAY_TYPES

DTYPES: dict[str, torch.dtype] = {ours: getattr(torch, name) for ours, name in ARRAY_TYPES.items()}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def capsule(tensor: Tensor | None) -> object:
    if tensor is None:
        return None
    if tensor.is_neg():
        raise ValueError("a view is negated, but its memory is not; pass its resolve_neg()")
    if tensor._is_zerotensor():
        raise ValueError("a tensor of zeros has no memory; pass its clone()")
    # Tensor.__dlpack__ refuses parameters and takes several times as long.
    return torch._C._to_dlpack(tensor)


def on_gpu(tensor: Tensor) -> bool:
    return tensor.is_cuda


def is_traced(*tensors: Tensor | None) -> bool:
    """Whether a compiler, a mode or a subclass must see the call as an operator.

    Other calls skip the dispatcher, which costs a Python operator many times what a launch does.
    """
    if torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack():
        return True
    for x in tensors:
        if x is not None and (type(x) not in PLAIN_TYPES or _functorch.is_legacy_batchedtensor(x)):
            return True
    return torch._C._is_tracing() or torch._C._are_functorch_transforms_active()


def check_tensors(names: Sequence[str], arrays: Sequence[object]) -> None:
    for name, x in zip(names, arrays, strict=True):
        if x is not None and not isinstance(x, Tensor):
            raise TypeError(f"{name} must be a PyTorch tensor like a, not {type(x).__name__}")


def needs_grad(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def _is_dual(x: Tensor) -> bool:
    if not torch._C._are_functorch_transforms_active():
        return forward_ad.unpack_dual(x).tangent is not None
    # Each of torch.func's nested transforms sees only its own tangent.
    inner = pyfunctorch.retrieve_current_functorch_interpreter()
    if (
        inner.key() == _functorch.TransformType.Jvp
        and forward_ad.unpack_dual(x).tangent is not None
    ):
        return True
    if _functorch.maybe_get_level(x) == inner.level():
        x = _functorch.get_unwrapped(x)
    with inner.lower():
        return _is_dual(x)


def has_tangent(*tensors: Tensor | None) -> bool:
    """A launch would drop a forward-mode derivative in silence."""
    return forward_ad._current_level >= 0 and any(
        isinstance(x, Tensor) and _is_dual(x) for x in tensors
    )


def stacked_rows(x: Tensor) -> Tensor:
    """As `flatten(0, -2)`, which takes neither a vector nor a batch of gradients."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def with_gradient(
    name: str,
    compute: Callable[..., Tensor],
    save: Callable[..., None],
    backward: Callable[..., object],
) -> Callable[..., Tensor]:
    """An operator's forward and backward passes, for autograd without the dispatcher."""

    def forward(ctx: object, *inputs: object) -> Tensor:
        output = compute(*inputs)
        save(ctx, inputs, output)
        return output

    passes = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (torch.autograd.Function,), passes)
    apply: Callable[..., Tensor] = function.apply
    return apply


def no_gradient(what: str) -> Callable[..., None]:
    """A backward pass that refuses."""

    def backward(*_: object) -> None:
        raise NotImplementedError(f"{what} has no gradient; call it under torch.no_grad()")

    return backward


def plan(call: _native.Call, device: int) -> _native.Plan:
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return plan(call, device)
    made = _cache.plan(call)
    if _workload.recordings:
        _workload.note(call)
    return made


def look_up(call: _native.Call, device: int) -> tuple[str, float, float]:
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return _cache.look_up(call)
    return _cache.look_up(call)


def count_flops(operator: Any) -> None:
    """For FlopCounterMode: an operator whose first two arguments are the factors, with k last in
    the first, and which returns the product or takes it as its last tensor."""

    def flops(a_shape: torch.Size, *rest: Any, out_shape: Any = None) -> int:
        if out_shape is None:
            out_shape = [x for x in rest if isinstance(x, torch.Size)][-1]
        return 2 * math.prod(out_shape) * a_shape[-1]

    register_flop_formula(operator)(flops)


def launch(plan: _native.Plan, out: Tensor) -> None:
    device = out.get_device()
    if device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return launch(plan, out)
    # PyTorch's allocator reuses memory in stream order and keeps a graph's for that graph. The
    # library's own would put memory nodes between kernels that could otherwise overlap.
    workspace_bytes = plan.workspace_bytes
    try:
        workspace = out.new_empty(workspace_bytes, dtype=torch.uint8) if workspace_bytes else None
    except torch.OutOfMemoryError:
        workspace = None  # The library finds a kernel whose workspace fits.
    plan.launch(
        out.data_ptr(),
        0 if workspace is None else workspace.data_ptr(),
        torch._C._cuda_getCurrentRawStream(device),
        bool(_early_start.requests),
    )


def run(call: _native.Call, a: Tensor, out: Tensor | None) -> Tensor:
    """Without `out`, the result is a new tensor beside `a`."""
    made = plan(call, a.get_device())
    if out is None:
        out = a.new_empty(call.shape, dtype=DTYPES[call.out_dtype])
    else:
        # So that autograd notices if it had saved the old values.
        torch.autograd.graph.increment_version(out)
    launch(made, out)
    return out
