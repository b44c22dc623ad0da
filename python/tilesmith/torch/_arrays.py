"""PyTorch's side of `tilesmith._quantise`, and the operator `tilesmith::quantise_activations`."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from tilesmith import _native
from tilesmith._checkpoint import BLOCK
from tilesmith.torch import _launch
from tilesmith.torch._launch import capsule as capsule


def empty(like: Tensor, shape: tuple[int, ...], dtype: str) -> Tensor:
    return like.new_empty(shape, dtype=getattr(torch, dtype))


def contiguous(tensor: Tensor) -> Tensor:
    return tensor.contiguous()


def integers(values: list[int]) -> Tensor:
    return torch.tensor(values)


def raw_stream(device: int) -> int:
    return torch._C._cuda_getCurrentRawStream(device) if device >= 0 else 0


@contextmanager
def current_stream(like: Tensor) -> Iterator[int]:
    """Meanwhile the tensor's device is current."""
    with torch.cuda.device_of(like):
        yield raw_stream(like.get_device())


def _quantised_like(a: Tensor) -> tuple[Tensor, Tensor]:
    if a.ndim == 0:
        raise ValueError("a needs at least one dimension")
    *rows, k = a.shape
    strides = [1]
    for size in reversed(rows):
        strides.insert(0, strides[0] * size)
    scales = a.new_empty_strided(
        (*rows, k // BLOCK), strides[1:] + strides[:1], dtype=torch.float32
    )
    codes = torch.empty_like(a, dtype=torch.float8_e4m3fn, memory_format=torch.contiguous_format)
    return codes, scales


def _quantise(a: Tensor) -> tuple[Tensor, Tensor]:
    device = a.get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return _quantise(a)
    codes, scales = _quantised_like(a)
    _native.quantise(capsule(a), codes.data_ptr(), scales.data_ptr(), raw_stream(device))
    return codes, scales


def quantise_activations(a: Tensor) -> tuple[Tensor, Tensor]:
    if _launch.has_tangent(a):
        raise NotImplementedError("quantise_activations has no forward-mode derivative")
    if _launch.is_traced(a) or _launch.needs_grad(a):
        codes, scales = torch.ops.tilesmith.quantise_activations.default(a)
        return codes, scales
    return _quantise(a)


_operator = torch.library.custom_op("tilesmith::quantise_activations", _quantise, mutates_args=())
_operator.register_fake(_quantised_like)
_operator.register_autograd(_launch.no_gradient("tilesmith.quantise_activations"))
