"""`matmul` for CuPy, and CuPy's side of `tilesmith._quantise`."""

from collections.abc import Iterator
from contextlib import contextmanager

import cupy

from tilesmith import _cache, _early_start, _native, _workload
from tilesmith._checkpoint import BLOCK
from tilesmith._packed import PackedWeight
from tilesmith._problem import ARRAY_TYPES, dtype_name
from tilesmith._routing import Routing


def _capsule(name: str, array: cupy.ndarray | None) -> object:
    if array is None:
        return None
    if not isinstance(array, cupy.ndarray):
        raise TypeError(f"{name} must be a CuPy array like a, not {type(array).__name__}")
    # -1 asks for no ordering between streams: we launch on CuPy's own.
    return array.__dlpack__(stream=-1)


def capsule(array: cupy.ndarray | None) -> object:
    return _capsule("each array of the weight", array)


def empty(like: cupy.ndarray, shape: tuple[int, ...], dtype: str) -> cupy.ndarray:
    with like.device:
        return cupy.empty(shape, dtype)


def contiguous(array: cupy.ndarray) -> cupy.ndarray:
    return cupy.ascontiguousarray(array)


def integers(values: list[int]) -> cupy.ndarray:
    return cupy.asarray(values)


@contextmanager
def current_stream(like: cupy.ndarray) -> Iterator[int]:
    """Meanwhile the array's device is current."""
    with like.device:
        yield cupy.cuda.get_current_stream().ptr


def quantise_activations(a: cupy.ndarray) -> tuple[cupy.ndarray, cupy.ndarray]:
    if a.ndim == 0:
        raise ValueError("a needs at least one dimension")
    with current_stream(a) as stream:
        codes = cupy.empty(a.shape, ARRAY_TYPES["e4m3"])
        scales = cupy.empty((a.shape[-1] // BLOCK, *a.shape[:-1]), "float32")
        _native.quantise(_capsule("a", a), codes.data.ptr, scales.data.ptr, stream)
    return codes, cupy.moveaxis(scales, 0, -1)


def _gathered(a: cupy.ndarray, weight: PackedWeight) -> cupy.ndarray:
    gathered = cupy.empty(a.shape, a.dtype)
    arrays = capsule(weight.permutation), _capsule("a", a)
    stream = cupy.cuda.get_current_stream().ptr
    _native.gather(weight.descriptor, *arrays, gathered.data.ptr, stream)
    return gathered


def matmul(
    a: cupy.ndarray,
    b: cupy.ndarray | PackedWeight,
    out: cupy.ndarray | None,
    c: cupy.ndarray | None,
    bias: cupy.ndarray | None,
    scale_a: cupy.ndarray | None,
    scale_b: cupy.ndarray | None,
    alpha: float,
    beta: float,
    activation: str,
    function: str,
    out_dtype: object,
    tf32: bool,
    routing: Routing | None = None,
    invariant: bool = False,
    emulated: bool = False,
) -> cupy.ndarray:
    offs, a_indices, scale_d, gate, interleaved = routing or Routing()
    with a.device:
        descriptor = zero_b = None
        if isinstance(b, PackedWeight):
            if b.descriptor.permuted:
                a = _gathered(a, b)
            descriptor, b, scale_b, zero_b, _ = b
        call = _native.Call(
            _capsule("a", a),
            _capsule("b", b),
            _capsule("out", out),
            _capsule("c", c),
            _capsule("bias", bias),
            _capsule("scale_a", scale_a),
            _capsule("scale_b", scale_b),
            alpha,
            beta,
            activation,
            function,
            "" if out_dtype is None else dtype_name(out_dtype),
            tf32,
            descriptor,
            capsule(zero_b),
            _capsule("offs", offs),
            _capsule("a_indices", a_indices),
            _capsule("scale_d", scale_d),
            gate,
            interleaved,
        )
        if invariant:
            call.make_invariant()
        if emulated and routing is None:
            call.emulate_f32()
        plan = _cache.plan(call)
        if _workload.recordings:
            _workload.note(call)
        if out is None:
            out = cupy.empty(call.shape, ARRAY_TYPES[call.out_dtype])
        # With no workspace, the library allocates it in stream order. CuPy's pool cannot serve:
        # it would hand the memory out again while a captured graph still uses it.
        stream = cupy.cuda.get_current_stream().ptr
        plan.launch(out.data.ptr, 0, stream, bool(_early_start.requests))
    return out
