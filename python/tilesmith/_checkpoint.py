"""The names, shapes and types of a weight's arrays in each kind of checkpoint."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from tilesmith import _native
from tilesmith._packed import E4M3, TYPE_NAMES, Descriptor
from tilesmith._problem import ARRAY_TYPES, dtype_name

Format = Literal["gptq", "gptq_v2", "awq", "compressed_tensors", "mxfp4", "block_fp8", "plain"]
Shape = tuple[int, ...]

BLOCK = 128
SHAPE_NAME = "weight_shape"  # compressed-tensors keeps (n, k) under it.


class Names(NamedTuple):
    """Empty for an array that the format lacks."""

    codes: str
    scales: str
    zeros: str = ""
    g_idx: str = ""


NAMES = {
    "gptq": Names("qweight", "scales", "qzeros", "g_idx"),
    "gptq_v2": Names("qweight", "scales", "qzeros", "g_idx"),
    "awq": Names("qweight", "scales", "qzeros"),
    "compressed_tensors": Names(
        "weight_packed", "weight_scale", "weight_zero_point", "weight_g_idx"
    ),
    "mxfp4": Names("blocks", "scales"),
    "block_fp8": Names("weight", "weight_scale_inv"),
    "plain": Names("codes", "scales", "zeros", "g_idx"),
}
_GROUPS_FIRST = ("gptq", "gptq_v2", "awq")
_PLAIN_CODES = {"uint8": "i4", "int8": "i8", "float8_e4m3fn": "e4m3"}


def format_of(descriptor: Descriptor) -> str:
    if descriptor.dtype == E4M3:
        return "block_fp8"
    return {constant: name for name, constant in _native.WEIGHT_FORMATS.items()}[descriptor.format]


def group_count(d: Descriptor) -> int:
    """How many scales one output has."""
    size = _native.SCALES[d.scale_b].removeprefix("group").removeprefix("block")
    return d.k // int(size) if size.isdigit() else 1


def forms_of(d: Descriptor) -> dict[str, tuple[Shape, str]]:
    """The shape and the type of each array that a checkpoint has for this weight."""
    format, n, k, groups = format_of(d), d.n, d.k, group_count(d)
    b_dtype, scale_b = TYPE_NAMES[d.b_dtype], _native.SCALES[d.scale_b]
    codes: tuple[Shape, str] = (n, k), ARRAY_TYPES.get(b_dtype, "uint8")
    scales: Shape = (n, groups)
    zeros = scales, "uint8"
    if format in _GROUPS_FIRST:
        codes = (k, n // 8) if format == "awq" else (k // 8, n), "int32"
        scales, zeros = (groups, n), ((groups, n // 8), "int32")
    elif format == "compressed_tensors":
        codes = (n, k // (8 if b_dtype == "i4" else 4)), "int32"
        zeros = (n // 8, groups), "int32"
    elif format == "mxfp4":
        codes = (n, k // 32, 16), "uint8"
    if scale_b == "tensor":
        scales = (1,)
    elif scale_b == "block128":
        scales = (math.ceil(n / BLOCK), groups)

    forms = (
        codes,
        (scales, ARRAY_TYPES.get(TYPE_NAMES[d.scale_dtype], "uint8")),
        zeros,
        ((k,), "int32"),
    )
    present = (True, scale_b != "none", d.zero_b, d.g_idx)
    return {
        name: form for name, form, has in zip(NAMES[format], forms, present, strict=True) if has
    }


def _type_of(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def _check_names(arrays: Mapping[str, Any], format: str) -> None:
    if format not in NAMES:
        raise ValueError(f"format is {format!r}; it must be one of: {' '.join(NAMES)}")
    names = NAMES[format]
    known = [name for name in names if name] + [SHAPE_NAME] * (format == "compressed_tensors")
    needed = {names.codes} if format == "plain" else {names.codes, names.scales}
    # A misspelt name of the zero points would otherwise give wrong weights in silence.
    for wrong, cause in ((arrays.keys() - known, "unknown"), (needed - arrays.keys(), "missing")):
        if wrong:
            raise ValueError(f"{min(wrong)} is {cause}; {format} has {', '.join(known)}")


def _code_dims(format: str) -> int:
    return 3 if format == "mxfp4" else 2


def joined_experts(
    arrays: Mapping[str, Any], format: str, integers: Callable[[list[int]], Any]
) -> Mapping[str, Any]:
    """If the arrays are stacks of experts', those of the one weight that has all their outputs."""
    _check_names(arrays, format)
    names = NAMES[format]
    codes = arrays[names.codes]
    if codes.ndim != _code_dims(format) + 1:
        return arrays
    if format == "block_fp8" and codes.shape[1] % BLOCK:
        raise ValueError(f"an expert has {codes.shape[1]} outputs; it needs a multiple of {BLOCK}")
    joined = dict(arrays)
    for name in (x for x in names[:3] if x in arrays):
        array = arrays[name]
        if array.ndim < (3 if format in _GROUPS_FIRST else 2) or len(array) != len(codes):
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}; it must stack {len(codes)} experts'"
            )
        if format in _GROUPS_FIRST:
            joined[name] = array.swapaxes(0, 1).reshape(array.shape[1], len(codes) * array.shape[2])
        else:
            joined[name] = array.reshape(len(codes) * array.shape[1], *array.shape[2:])
    if names.g_idx in arrays and arrays[names.g_idx].ndim == 2:
        g_idx = arrays[names.g_idx]
        if not (g_idx == g_idx[:1]).all():
            raise ValueError(f"the experts' {names.g_idx} differ; they must share one order of k")
        joined[names.g_idx] = g_idx[0]
    if SHAPE_NAME in arrays:
        n, k = arrays[SHAPE_NAME].reshape(-1, 2)[0].tolist()
        joined[SHAPE_NAME] = integers([len(codes) * n, k])
    return joined


def _codes_of(arrays: Mapping[str, Any], format: str) -> tuple[int, int, str]:
    """n, k and the codes' type."""
    name = NAMES[format].codes
    codes = arrays[name]
    dims = _code_dims(format)
    if codes.ndim != dims:
        raise ValueError(
            f"{name} has shape {tuple(codes.shape)}; it must have {dims} dimensions, "
            f"or {dims + 1} for experts"
        )
    rows, columns = codes.shape[:2]
    if format in _GROUPS_FIRST:
        return (columns * 8, rows, "i4") if format == "awq" else (columns, rows * 8, "i4")
    if format == "mxfp4":
        return rows, columns * 32, "e2m1"
    if format == "compressed_tensors":
        shape = tuple(arrays[SHAPE_NAME].tolist()) if SHAPE_NAME in arrays else (rows, columns * 8)
        if shape not in ((rows, columns * 8), (rows, columns * 4)):
            raise ValueError(
                f"{SHAPE_NAME} is {shape} and {name} has shape {(rows, columns)}; "
                "a code must have 4 or 8 bits"
            )
        return rows, shape[1], "i4" if shape[1] == columns * 8 else "i8"
    if format == "block_fp8":
        return rows, columns, "e4m3"
    if _type_of(codes) not in _PLAIN_CODES:
        raise TypeError(f"codes is {_type_of(codes)}; it must be one of: {' '.join(_PLAIN_CODES)}")
    b_dtype = _PLAIN_CODES[_type_of(codes)]
    has_e8m0 = "scales" in arrays and _type_of(arrays["scales"]) == "uint8"
    return rows, columns, "e2m1" if b_dtype == "i4" and has_e8m0 else b_dtype


def _scale_kind(scales: Any, format: str, n: int, k: int) -> str:
    if scales is None:
        return "none"
    shape = tuple(scales.shape)
    if format == "block_fp8":
        return "group128" if shape[:1] == (n,) else "block128"
    if format == "mxfp4":
        return "group32"
    if math.prod(shape) == 1:
        return "tensor"
    groups = 1 if len(shape) < 2 else shape[0 if format in _GROUPS_FIRST else -1]
    if groups == 1:
        return "row"
    for size in (32, 64, 128):
        if size * groups == k:
            return f"group{size}"
    raise ValueError(
        f"{NAMES[format].scales} has shape {shape}, so {groups} groups along k = {k}; "
        "a group must be 32, 64 or 128 of k, or all of it"
    )


def _type_constant(what: str, name: str) -> int:
    if name not in ARRAY_TYPES:
        raise TypeError(f"{what} cannot be {name}")
    return TYPE_NAMES.index(name)


def _check_forms(arrays: Mapping[str, Any], d: Descriptor) -> None:
    format = format_of(d)
    for name, (shape, dtype) in forms_of(d).items():
        given = tuple(arrays[name].shape)
        if _type_of(arrays[name]) != dtype:
            raise TypeError(f"{name} is {_type_of(arrays[name])}; in {format} it must be {dtype}")
        # One scale for a tensor, or one for each row, comes with or without dimensions of 1.
        if [x for x in given if x != 1] != [x for x in shape if x != 1]:
            raise ValueError(
                f"{name} has shape {given}; for a weight of {d.n} x {d.k} with "
                f"{_native.SCALES[d.scale_b]} scales, in {format} it must be {shape}"
            )


def describe(arrays: Mapping[str, Any], format: str, dtype: object) -> Descriptor:
    """The weight that the arrays hold, not yet packed. It checks all but their content."""
    _check_names(arrays, format)
    names = NAMES[format]
    n, k, b_dtype = _codes_of(arrays, format)
    scales = arrays.get(names.scales)
    scale_dtype = "" if scales is None or b_dtype == "e2m1" else dtype_name(_type_of(scales))
    if format == "block_fp8":
        activations = "e4m3"
    else:
        activations = dtype_name(dtype or ("f16" if scale_dtype == "f16" else "bf16"))
        if activations not in ("f16", "bf16"):
            raise TypeError(f"dtype is {activations}; packed weights multiply f16 or bf16")
    descriptor = Descriptor(
        version=0,
        format=_native.WEIGHT_FORMATS["plain" if format == "block_fp8" else format],
        n=n,
        k=k,
        dtype=TYPE_NAMES.index(activations),
        b_dtype=TYPE_NAMES.index(b_dtype),
        scale_b=_native.SCALES.index(_scale_kind(scales, format, n, k)),
        scale_dtype=_type_constant(names.scales, scale_dtype) if scale_dtype else 0,
        zero_b=int(names.zeros in arrays),
        g_idx=int(names.g_idx in arrays),
        permuted=0,
    )
    _native.packed_bytes(descriptor)  # The library's rules explain more than a shape would.
    _check_forms(arrays, descriptor)
    return descriptor
