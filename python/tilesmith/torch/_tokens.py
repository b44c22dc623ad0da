"""The steps around an expert layer's products: the operators `sort_tokens` and `combine_rows`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilesmith import _native
from tilesmith.torch import _launch
from tilesmith.torch._arrays import raw_stream
from tilesmith.torch._launch import capsule
from tilesmith.torch._routed_matmul import picked_rows

Tensors = tuple[Tensor, Tensor, Tensor, Tensor]


class SortedTokens(NamedTuple):
    """The first three are `grouped_matmul`'s arguments. `places` has the row of each choice."""

    offs: Tensor
    a_indices: Tensor
    scale_d: Tensor
    places: Tensor


def _skips_dispatcher(*tensors: Tensor) -> bool:
    if _launch.has_tangent(*tensors):
        raise NotImplementedError("tilesmith's expert layers have no forward-mode derivative")
    return not (_launch.is_traced(*tensors) or _launch.needs_grad(*tensors))


def sort_tokens(choices: Tensor, weights: Tensor, experts: int) -> SortedTokens:
    """Gives each of a router's choices a row, in the order of the experts and then of the tokens.

    `choices` is int64 and `weights` has their factors; both are (tokens, top_k). A choice that is
    no expert is left out: its place is -1, and a row past the last offset stands for it.
    """
    sort = _sort if _skips_dispatcher(choices, weights) else torch.ops.tilesmith.sort_tokens.default
    return SortedTokens(*sort(choices.contiguous(), weights.contiguous(), experts))


def combine_rows(rows: Tensor, tokens: SortedTokens) -> Tensor:
    """The sum of each token's rows, added in float32 and in the order of its choices."""
    skips = _skips_dispatcher(rows, tokens.places)
    combine = _combine if skips else torch.ops.tilesmith.combine_rows.default
    result: Tensor = combine(rows.contiguous(), tokens.places, tokens.a_indices)
    return result


def _sorted_like(choices: Tensor, weights: Tensor, experts: int) -> Tensors:
    return (
        choices.new_empty(experts, dtype=torch.int32),
        choices.new_empty(choices.numel(), dtype=torch.int32),
        choices.new_empty(choices.numel(), dtype=torch.float32),
        choices.new_empty(choices.shape, dtype=torch.int32),
    )


def _sort(choices: Tensor, weights: Tensor, experts: int) -> Tensors:
    device = choices.get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return _sort(choices, weights, experts)
    results = _sorted_like(choices, weights, experts)
    addresses = [x.data_ptr() for x in results]
    _native.sort_tokens(capsule(choices), capsule(weights), experts, addresses, raw_stream(device))
    return results


def _save_sort(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    ctx.dtype = inputs[1].dtype
    ctx.save_for_backward(output[3])


def _sort_backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    (places,) = ctx.saved_tensors
    return None, picked_rows(grads[2], places.flatten()).view(places.shape).to(ctx.dtype), None


def _combined_like(rows: Tensor, places: Tensor, a_indices: Tensor) -> Tensor:
    return rows.new_empty((*places.shape[:1], *rows.shape[1:]))


def _combine(rows: Tensor, places: Tensor, a_indices: Tensor) -> Tensor:
    device = rows.get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):
            return _combine(rows, places, a_indices)
    sums = _combined_like(rows, places, a_indices)
    _native.combine_rows(capsule(rows), capsule(places), sums.data_ptr(), raw_stream(device))
    return sums


def _save_combine(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[2])


def _combine_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return picked_rows(grad, *ctx.saved_tensors), None, None


_sort_operator = torch.library.custom_op("tilesmith::sort_tokens", _sort, mutates_args=())
_sort_operator.register_fake(_sorted_like)
_sort_operator.register_autograd(_sort_backward, setup_context=_save_sort)
_combine_operator = torch.library.custom_op("tilesmith::combine_rows", _combine, mutates_args=())
_combine_operator.register_fake(_combined_like)
_combine_operator.register_autograd(_combine_backward, setup_context=_save_combine)
