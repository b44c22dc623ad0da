"""Packs weights and quantises activations, for whichever framework the arrays belong to."""

from collections.abc import Mapping
from typing import Any, TypeVar

from tilesmith import _checkpoint, _native
from tilesmith._checkpoint import Format
from tilesmith._packed import Descriptor, PackedWeight

Array = TypeVar("Array")


def _framework_of(name: str, array: object) -> Any:
    framework: Any
    if hasattr(array, "is_cuda"):
        import tilesmith.torch._arrays as framework
    elif type(array).__module__.partition(".")[0] == "cupy":
        import tilesmith._cupy as framework
    else:
        kind = type(array).__name__
        raise TypeError(f"{name} must be a PyTorch tensor or a CuPy array, not {kind}")
    return framework


def _check_plain_values(arrays: Mapping[str, Any]) -> None:
    """The library would keep the low bits of a code that is too large."""
    for name, largest in (("codes", 15), ("zeros", 16)):
        array = arrays.get(name)
        if array is not None and "uint8" in str(array.dtype) and int(array.max()) > largest:
            raise ValueError(f"{name} holds {int(array.max())}; they must be from 0 to {largest}")


def pack(arrays: Mapping[str, Any], format: Format, *, dtype: object = None) -> PackedWeight:
    """Packs one layer's weight, on its arrays' device and the current stream.

    `arrays` has them under the checkpoint's own names, such as "qweight", "qzeros", "scales" and
    "g_idx". `dtype` is that of the activations: by default float16 if the scales are, otherwise
    bfloat16. "block_fp8" always multiplies float8_e4m3fn.

    Arrays with one more dimension, in front, hold experts. They become the one weight that has all
    the experts' outputs in turn, for `grouped_matmul`.
    """
    arrays = {name: array for name, array in arrays.items() if array is not None}
    frameworks = {_framework_of(name, array) for name, array in arrays.items()}
    if len(frameworks) > 1:
        raise TypeError("the arrays must all be PyTorch tensors, or all CuPy arrays")
    for framework in frameworks:
        arrays = _checkpoint.joined_experts(arrays, format, framework.integers)
    descriptor = _checkpoint.describe(arrays, format, dtype)
    if format == "plain":
        _check_plain_values(arrays)

    framework, names = frameworks.pop(), _checkpoint.NAMES[format]
    like = arrays[names.codes]
    with framework.current_stream(like) as stream:
        stored = [framework.contiguous(arrays[x]) if x in arrays else None for x in names]
        sizes = _native.packed_bytes(descriptor)
        packed = [framework.empty(like, (size,), "uint8") if size else None for size in sizes]
        capsules = ([framework.capsule(x) for x in side] for side in (stored, packed))
        descriptor = Descriptor(*_native.pack(descriptor, next(capsules), next(capsules), stream))
    codes, scales, zeros, permutation = packed
    return PackedWeight(
        descriptor, codes, scales, zeros, permutation if descriptor.permuted else None
    )


def unpack(weight: PackedWeight, *, plain: bool = False) -> dict[str, Any]:
    """The arrays that were packed, bit for bit; with `plain`, in the format "plain"."""
    descriptor, *packed = weight
    _native.packed_bytes(descriptor)  # Refuses a descriptor that the tables below cannot read.
    if plain:
        descriptor = descriptor._replace(format=_native.WEIGHT_FORMATS["plain"])
    format = _checkpoint.format_of(descriptor)
    framework, like = _framework_of("the weight's codes", weight.codes), weight.codes
    with framework.current_stream(like) as stream:
        forms = _checkpoint.forms_of(descriptor)
        arrays = {name: framework.empty(like, *form) for name, form in forms.items()}
        stored = [framework.capsule(arrays.get(name)) for name in _checkpoint.NAMES[format]]
        _native.unpack(descriptor, [framework.capsule(x) for x in packed], stored, stream)
        if format == "compressed_tensors":
            arrays[_checkpoint.SHAPE_NAME] = framework.integers([descriptor.n, descriptor.k])
    if plain and format == "block_fp8":
        return dict(zip(_checkpoint.NAMES["plain"], arrays.values(), strict=False))
    return arrays


def quantise_activations(a: Array) -> tuple[Array, Array]:
    """float16 or bfloat16 (..., k) as float8_e4m3fn, and the float32 scales (..., k / 128).

    A scale is the largest magnitude among its 128 elements, over 448. The scales have the strides
    that `matmul` needs of `scale_a`.
    """
    result: tuple[Array, Array] = _framework_of("a", a).quantise_activations(a)
    return result
