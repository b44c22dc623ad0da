"""From real weights to the nearest codes, and back. The operator `tilesmith::dequantise`."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from tilesmith._checkpoint import BLOCK, Format
from tilesmith._packed import TYPE_NAMES, Descriptor, PackedWeight
from tilesmith._quantise import unpack

Scheme = Literal["int4", "mxfp4", "int8", "e4m3", "block_fp8"]

_E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_E8M0_BIAS = 127
_LARGEST_E4M3 = 448
_DEFAULT_ZERO = 8
# For each scheme, its default group and then the others. 0 is all of k.
_GROUPS = {
    "int4": (128, 64, 32, 0),
    "mxfp4": (32,),
    "int8": (0, 128, 64, 32),
    "e4m3": (0, 128, 64, 32),
    "block_fp8": (BLOCK,),
}


def checked_group(scheme: str, group: int | None, zero_points: bool) -> int:
    if scheme not in _GROUPS:
        raise ValueError(f"scheme is {scheme!r}; it must be one of: {' '.join(_GROUPS)}")
    if zero_points and scheme != "int4":
        raise ValueError(f"only int4 has zero points, not {scheme}")
    if group is not None and group not in _GROUPS[scheme]:
        known = " ".join(str(size) for size in sorted(_GROUPS[scheme]))
        raise ValueError(f"group is {group}; with {scheme} it must be one of: {known}")
    return _GROUPS[scheme][0] if group is None else group


def _stored(scales: Tensor, dtype: torch.dtype) -> Tensor:
    """Never 0, and never rounded down: a small f16 has so few bits that codes would clip."""
    stored = scales.clamp(min=torch.finfo(torch.float32).tiny).to(dtype)
    bits = stored.view(torch.int32 if dtype == torch.float32 else torch.int16)
    return (bits + ((stored < scales) | (stored == 0))).view(dtype)


def _e4m3(x: Tensor) -> Tensor:
    return x.clamp(-_LARGEST_E4M3, _LARGEST_E4M3).to(torch.float8_e4m3fn)


def _int4(groups: Tensor, dtype: torch.dtype, zero_points: bool) -> dict[str, Tensor]:
    low, high = groups.amin(-1, True).clamp(max=0), groups.amax(-1, True).clamp(min=0)
    scales = _stored((high - low) / 15 if zero_points else torch.maximum(high, -low) / 7.5, dtype)
    zeros = (-low / scales).round() if zero_points else torch.full_like(low, _DEFAULT_ZERO)
    codes = ((groups / scales).round() + zeros).clamp(0, 15)
    arrays = {"codes": codes.to(torch.uint8), "scales": scales}
    return arrays | {"zeros": zeros.to(torch.uint8)} if zero_points else arrays


def _mxfp4(groups: Tensor) -> dict[str, Tensor]:
    """A scale is the least power of two that clips nothing."""
    needed = groups.abs().amax(-1, True) / _E2M1_MAGNITUDES[-1]
    exponents = needed.log2().ceil().clamp(1 - _E8M0_BIAS, _E8M0_BIAS)
    values = groups.new_tensor(_E2M1_MAGNITUDES)
    codes = torch.bucketize(groups.abs() / exponents.exp2(), (values[1:] + values[:-1]) / 2)
    return {
        "codes": codes.to(torch.uint8) + 8 * (groups < 0).to(torch.uint8),
        "scales": (exponents + _E8M0_BIAS).to(torch.uint8),
    }


def _eight_bits(groups: Tensor, dtype: torch.dtype, scheme: str) -> dict[str, Tensor]:
    largest = 127 if scheme == "int8" else _LARGEST_E4M3
    scales = _stored(groups.abs().amax(-1, True) / largest, dtype)
    steps = groups / scales
    codes = steps.round().to(torch.int8) if scheme == "int8" else _e4m3(steps)
    return {"codes": codes, "scales": scales}


def _blocks(groups: Tensor) -> dict[str, Tensor]:
    n = len(groups)
    largest = F.pad(groups.abs().amax(-1), (0, 0, 0, -n % BLOCK)).unflatten(0, (-1, BLOCK)).amax(1)
    scales = _stored(largest / _LARGEST_E4M3, torch.float32)
    codes = _e4m3(groups / scales.repeat_interleave(BLOCK, 0)[:n, :, None])
    return {"weight": codes.flatten(1), "weight_scale_inv": scales}


def rounded(
    weight: Tensor, scheme: str, group: int | None, zero_points: bool, dtype: torch.dtype
) -> tuple[dict[str, Tensor], Format]:
    """What `pack` takes for the nearest quantised weight. `dtype` is that of the activations."""
    n, k = weight.shape
    group = checked_group(scheme, group, zero_points)
    if group and k % group:
        raise ValueError(f"k is {k}; with groups of {group} it must be a multiple of {group}")
    groups = weight.detach().float().contiguous().view(n, -1, group or k)
    if not groups.isfinite().all():
        raise ValueError("the weight holds an infinity or a NaN, which no code stands for")
    if scheme == "block_fp8":
        return _blocks(groups), "block_fp8"
    scale_dtype = dtype if groups.shape[1] > 1 else torch.float32
    if scheme == "int4":
        arrays = _int4(groups, scale_dtype, zero_points)
    else:
        arrays = _mxfp4(groups) if scheme == "mxfp4" else _eight_bits(groups, scale_dtype, scheme)
    return {name: array.flatten(1) for name, array in arrays.items()}, "plain"


def _dequantise(
    descriptor: Sequence[int],
    codes: Tensor,
    scales: Tensor | None,
    zeros: Tensor | None,
    permutation: Tensor | None,
) -> Tensor:
    d = Descriptor(*descriptor)
    plain = unpack(PackedWeight(d, codes, scales, zeros, permutation), plain=True)
    values, factors = plain["codes"].float(), plain.get("scales")

    def spread(table: Tensor) -> Tensor:
        """From an entry for each group to one for each code."""
        if table.numel() == 1:
            return table.float()
        table = table.float() if len(table) == d.n else table.float().repeat_interleave(BLOCK, 0)
        if "g_idx" in plain:
            return table[: d.n].index_select(1, plain["g_idx"])
        return table[: d.n].repeat_interleave(d.k // table.shape[1], 1)

    if TYPE_NAMES[d.b_dtype] == "i4":
        values -= spread(plain["zeros"]) if d.zero_b else _DEFAULT_ZERO
    elif TYPE_NAMES[d.b_dtype] == "e2m1":
        magnitudes = values.new_tensor(_E2M1_MAGNITUDES)
        values = torch.cat([magnitudes, -magnitudes])[values.int()]
        factors = plain["scales"].view(torch.float8_e8m0fnu)
    result: Tensor = values if factors is None else values * spread(factors)
    return result


def dequantise(weight: PackedWeight) -> Tensor:
    """The (n, k) weight that the codes stand for, in float32."""
    result: Tensor = torch.ops.tilesmith.dequantise.default(list(weight.descriptor), *weight[1:])
    return result


def _fake(descriptor: Sequence[int], codes: Tensor, *rest: Any) -> Tensor:
    d = Descriptor(*descriptor)
    return codes.new_empty((d.n, d.k), dtype=torch.float32)


torch.library.custom_op("tilesmith::dequantise", _dequantise, mutates_args=()).register_fake(_fake)
