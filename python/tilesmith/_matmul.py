"""One multiplication, for whichever framework the arrays belong to."""

from typing import Any, Literal, TypeVar

from tilesmith._packed import PackedWeight
from tilesmith._problem import F32, is_emulated
from tilesmith._routing import Gate, gate_routing

Array = TypeVar("Array")
Activation = Literal["none", "relu", "gelu", "gelu_tanh", "silu"]


def framework_of(a: object, b: object, scale_b: object) -> Any:
    """The module whose `matmul` multiplies them."""
    if scale_b is not None and isinstance(b, PackedWeight):
        raise ValueError("a packed weight has its own scales; leave scale_b out")
    framework: Any
    # Imported here, so that a program needs only the framework that it uses.
    if hasattr(a, "is_cuda"):
        import tilesmith.torch._matmul as framework
    elif type(a).__module__.partition(".")[0] == "cupy":
        import tilesmith._cupy as framework
    else:
        raise TypeError(f"a must be a PyTorch tensor or a CuPy array, not {type(a).__name__}")
    return framework


def matmul(
    a: Array,
    b: Array | PackedWeight,
    *,
    out: Array | None = None,
    c: Array | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    bias: Array | None = None,
    scale_a: Array | None = None,
    scale_b: Array | None = None,
    activation: Activation | None = None,
    gate: Gate | None = None,
    interleaved: bool = False,
    function: str | None = None,
    out_dtype: object = None,
    tf32: bool = False,
    f32: F32 = "native",
    invariant: bool = False,
) -> Array:
    """function(activation(alpha * scale_a * scale_b * a @ b + beta * c + bias)).

    It takes PyTorch tensors or CuPy arrays, shaped as for their own `matmul`, and runs on the
    current stream. Nothing is copied or converted: what cannot be read in place is a ValueError.

    `bias` has a value for each column. A scale is float32: one value, or one for each row of `a`
    or column of `b`. `function` is CUDA source that defines `__device__ float epilogue(float x)`.
    `c` may be `out`. `tf32` lets float32 inputs be multiplied as tf32, and `f32="emulated"` on the
    tensor cores with no loss of accuracy. With `invariant`, a row's bits depend neither on how many
    rows `a` has nor on the others.

    With a `gate`, the result has half of b's columns: gate(x) * y, where x is in the first half of
    the product and y in the second, or with `interleaved` in the even and the odd columns. The gate
    "function" gives `epilogue(x, y)`, which `function` defines.

    `b` may be what `pack` gave, which has its own scales. With float8_e4m3fn, the scales may be
    those of blocks: each then has its matrix's shape, with k / 128 for k, and may also have one
    entry for 128 rows of `a` or columns of `b`.
    """
    emulated = is_emulated(f32)
    if emulated and tf32:
        raise ValueError('tf32 and f32="emulated" are two ways to multiply float32; ask for one')
    routing = gate_routing(gate, interleaved)
    if routing is not None and c is not None:
        raise ValueError("a gate takes no c")
    result: Array = framework_of(a, b, scale_b).matmul(
        a,
        b,
        out,
        c,
        bias,
        scale_a,
        scale_b,
        alpha,
        beta,
        activation or "none",
        function or "",
        out_dtype,
        tf32,
        routing,
        invariant,
        emulated,
    )
    return result
