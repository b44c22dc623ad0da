"""Gates and activations as PyTorch's own steps, whose inputs a backward pass needs."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tilesmith._routing import Routing

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}
GATES = ("silu", "gelu", "gelu_tanh")
_KNOWN = {
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
}


def unfused(x: Tensor, activation: str, routing: Routing) -> Tensor:
    """All that follows the bias."""
    _, _, scale_d, gate, interleaved = routing
    if gate != "none":
        if x.shape[-1] % 2:
            raise ValueError(f"b has {x.shape[-1]} columns; a gate needs an even number")
        first, second = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        x = ACTIVATIONS[gate](first) * second
    elif activation != "none":
        x = ACTIVATIONS[activation](x)
    if scale_d is None:
        return x
    if scale_d.dtype != torch.float32:
        raise TypeError(f"scale_d is {scale_d.dtype}, but scales are float32")
    if x.ndim != 2 or scale_d.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            f"scale_d has shape {tuple(scale_d.shape)}; it must have one value for each row of a "
            f"matrix, and the result has {tuple(x.shape)}"
        )
    return torch.mul(x, scale_d.reshape(-1, 1)).to(x.dtype)


def can_unfuse(activation: str, routing: Routing) -> bool:
    """Whether there is such a step, and they are known and go together."""
    if routing.gate != "none":
        return routing.gate in GATES and activation == "none"
    if routing.interleaved:
        return False
    return activation in ACTIVATIONS or (activation == "none" and routing.scale_d is not None)


def gate_of(activation: object) -> str | None:
    """The gate that computes a module or function of PyTorch's or of transformers', if any does."""
    if type(activation) is nn.GELU:
        return "gelu" if activation.approximate == "none" else "gelu_tanh"
    if type(activation) is nn.SiLU or activation is F.silu:
        return "silu"
    kind = type(activation)
    return _KNOWN.get(kind.__name__) if kind.__module__ == "transformers.activations" else None
