"""Llama-style MLPs with their first two layers and the gate as one product."""

import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn
from torch.utils.flop_counter import register_flop_formula

from tilesmith._routing import Routing
from tilesmith.torch import _launch, _routed_matmul
from tilesmith.torch._linear import Linear, is_ordinary, uses_tf32
from tilesmith.torch._unfused import ACTIVATIONS, gate_of

_DTYPES = (torch.bfloat16, torch.float16, torch.float32)


def _stack_of(first: Tensor, second: Tensor) -> Tensor | None:
    """Both as one view, if the second follows the first in one storage."""
    if not (
        second.data_ptr() - first.data_ptr() == first.nbytes
        and second.storage_offset() - first.storage_offset() == first.numel()
        and (first.shape, first.dtype) == (second.shape, second.dtype)
        and first.is_contiguous()
        and second.is_contiguous()
    ):
        return None
    return first.as_strided((2 * first.shape[0], *first.shape[1:]), first.stride())


def _gated_linear(
    input: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    gate_bias: Tensor | None,
    up_bias: Tensor | None,
    gate: str,
) -> Tensor:
    """Looks at each call where the weights lie, since anything may have replaced them."""
    weight = _stack_of(gate_weight, up_weight)
    bias = None if gate_bias is None or up_bias is None else _stack_of(gate_bias, up_bias)
    if weight is None or (bias is None and not (gate_bias is None and up_bias is None)):
        first = ACTIVATIONS[gate](F.linear(input, gate_weight, gate_bias))
        return (first * F.linear(input, up_weight, up_bias)).contiguous()
    tf32 = input.dtype is torch.float32 and uses_tf32()
    epilogue = (bias, None, None, 1.0, "none", "", None, tf32, Routing(gate=gate))
    return _routed_matmul.matmul(input.contiguous(), weight.T, None, *epilogue)


def _fake(input: Tensor, gate_weight: Tensor, *rest: Any) -> Tensor:
    return input.new_empty(F.linear(input, gate_weight).shape)


def _flops(input_shape: torch.Size, *rest: Any, out_shape: Any = None) -> int:
    return int(4 * out_shape.numel() * input_shape[-1])


_operator = torch.library.custom_op("tilesmith::gated_linear", _gated_linear, mutates_args=())
_operator.register_fake(_fake)
register_flop_formula(torch.ops.tilesmith.gated_linear)(_flops)


def _is_bare(layer: Any) -> bool:
    """Whether nothing would miss the call of this module."""
    return not (
        isinstance(layer, nn.Module)
        and (layer._forward_hooks or layer._forward_pre_hooks or "forward" in layer.__dict__)
    )


def _can_fuse(gate: Any, up: Any) -> bool:
    for layer in (gate, up):
        if type(layer) not in (nn.Linear, Linear) or not is_ordinary(layer.weight):
            return False
        if getattr(layer, "invariant", False):  # One product would round otherwise than two.
            return False
    return gate.weight.dtype in _DTYPES and _is_bare(gate) and _is_bare(up)


class FusedMlp(nn.Module):
    """What `fuse_mlps` makes of a module: `down_proj(act_fn(gate_proj(x)) * up_proj(x))`."""

    gate_proj: Any
    up_proj: Any
    down_proj: Any
    act_fn: Any
    unfused_class: type[nn.Module]

    def forward(self, x: Tensor) -> Tensor:
        gate, up, act_fn = self.gate_proj, self.up_proj, self.act_fn
        name = gate_of(act_fn)
        if name and _can_fuse(gate, up) and _is_bare(act_fn) and is_ordinary(x):
            arrays = (x, gate.weight, up.weight, gate.bias, up.bias)
            if _launch.on_gpu(x) and not (
                _launch.needs_grad(*arrays)
                or torch.is_autocast_enabled("cuda")
                or torch._C._are_functorch_transforms_active()
                or _launch.has_tangent(*arrays)
            ):
                traced = _launch.is_traced(*arrays)
                product = torch.ops.tilesmith.gated_linear.default if traced else _gated_linear
                fused: Tensor = self.down_proj(product(*arrays, name))
                return fused
        result: Tensor = self.down_proj(act_fn(gate(x)) * up(x))
        return result

    def _stack(self) -> None:
        """Moves the two layers' parameters into the halves of one array. They stay the same
        objects, so optimisers and the `state_dict` see no change."""
        if not _can_fuse(self.gate_proj, self.up_proj):
            return
        for name in ("weight", "bias"):
            first, second = getattr(self.gate_proj, name), getattr(self.up_proj, name)
            if first is None or second is None or first is second or first.is_meta:
                continue
            alike = all(
                getattr(first, x) == getattr(second, x) for x in ("shape", "dtype", "device")
            )
            if alike and _stack_of(first, second) is None:
                with torch.inference_mode(first.is_inference()):
                    first.data, second.data = torch.stack([first.data, second.data]).unbind()

    def _apply(self, *arguments: Any, **options: Any) -> "FusedMlp":
        """`to` and its like convert each parameter alone."""
        super()._apply(*arguments, **options)
        self._stack()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """So does `deepcopy`."""
        super().__setstate__(state)
        self._stack()


class _ShallowTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def _is_llama_style(module: Any) -> bool:
    """Its `forward` is traced, since others with the same layers clamp, scale or drop values."""
    gate, up, act_fn = (getattr(module, x, None) for x in ("gate_proj", "up_proj", "act_fn"))
    if not (gate_of(act_fn) and _can_fuse(gate, up)) or "forward" in vars(module):
        return False
    try:
        nodes = list(_ShallowTracer().trace(module).nodes)
    except Exception:  # Whatever stops the tracer, a plain MLP does not do it.
        return False

    def formula(node: Any) -> object:
        if not isinstance(node, fx.Node) or node.kwargs not in ({}, {"inplace": False}):
            return None
        if node.op == "placeholder":
            return "x"
        return ("act_fn" if node.target is act_fn else node.target, *map(formula, node.args))

    gated = operator.mul, ("act_fn", ("gate_proj", "x")), ("up_proj", "x")
    steps = ("x", "gate_proj", "act_fn", "up_proj", "mul", "down_proj", "output")
    return len(nodes) == len(steps) and formula(nodes[-1]) == ("output", ("down_proj", gated))


def fuse_mlps(model: nn.Module) -> list[str]:
    """Turns the model's Llama-style MLPs into `FusedMlp`, in place, and returns their names.

    They stay the same objects, with their layers, parameters, hooks and `state_dict`.
    """
    names = []
    for name, module in model.named_modules():
        if not isinstance(module, FusedMlp) and _is_llama_style(module):
            vars(module)["unfused_class"] = type(module)
            module.__class__ = FusedMlp
        if isinstance(module, FusedMlp):
            module._stack()
            names.append(name)
    return names


def restore_mlps(model: nn.Module) -> list[str]:
    """Undoes `fuse_mlps`, in place, and returns the names of the MLPs."""
    names = []
    for name, module in model.named_modules():
        if isinstance(module, FusedMlp):
            module.__class__ = vars(module).pop("unfused_class")
            names.append(name)
    return names
