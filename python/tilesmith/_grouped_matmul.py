"""One multiplication for all the experts of a layer."""

from typing import Any

from tilesmith._matmul import Activation, Array, framework_of
from tilesmith._packed import PackedWeight
from tilesmith._routing import Gate, Routing, gate_routing


def grouped_matmul(
    a: Array,
    b: Array | PackedWeight,
    *,
    offs: Array | None = None,
    bias: Array | None = None,
    out_dtype: object = None,
    out: Array | None = None,
    scale_a: Array | None = None,
    scale_b: Array | None = None,
    a_indices: Array | None = None,
    scale_d: Array | None = None,
    activation: Activation | None = None,
    gate: Gate | None = None,
    interleaved: bool = False,
    function: str | None = None,
    tf32: bool = False,
    invariant: bool = False,
) -> Array:
    """PyTorch's `grouped_mm` in one launch. `offs` is int32: where each expert's part ends.

    (m, k) times (experts, k, n) is (m, n): `offs` divides the rows, and those past its last are not
    written. `b` may also be packed experts. `bias` and `scale_b` are those of `matmul` for each
    expert, stacked. With `a_indices`, row i is made of `a[a_indices[i]]`, or of zeros if there is
    no such row. `scale_d` is float32 and multiplies each row last. The rest is as for `matmul`.

    (m, k) times (k, n) is (experts, m, n): `offs` divides k.
    (experts, m, k) times (k, n) is (m, n): `offs` divides the columns.
    (experts, m, k) times (experts, k, n) is a batch, and takes no `offs`.
    """
    framework = framework_of(a, b, scale_b)
    left: Any = a
    right: Any = b
    routing: Routing | None = Routing(offs, a_indices, scale_d, gate or "none", interleaved)
    dims = left.ndim, 3 if isinstance(b, PackedWeight) else getattr(b, "ndim", None)
    if dims[1] is None:
        raise TypeError(f"b must be an array like a, or packed experts, not {type(b).__name__}")
    if not set(dims) <= {2, 3}:
        raise ValueError(f"a has {dims[0]} dimensions and b {dims[1]}; each must have 2 or 3")
    if dims == (3, 3):
        if isinstance(b, PackedWeight):
            raise ValueError("with packed experts, a must be a matrix whose rows offs divides")
        if offs is not None or a_indices is not None or scale_d is not None:
            raise ValueError("a and b are batches, which take no offs, a_indices or scale_d")
        if left.shape[0] != right.shape[0]:
            raise ValueError(f"a has {left.shape[0]} matrices, but b has {right.shape[0]}")
        routing = gate_routing(gate, interleaved)
    elif offs is None:
        raise ValueError("offs is missing; it says where each expert's part of the matrix ends")

    divides_columns = dims == (3, 2)
    if divides_columns:
        if gate or any(x is not None for x in (out, bias, scale_a, scale_b, a_indices, scale_d)):
            raise ValueError(
                "a is a batch and b a matrix, so offs divides the columns; that takes no out, "
                "bias, scales, a_indices or gate"
            )
        left, right = right.T, left.swapaxes(1, 2)
    epilogue = (bias, scale_a, scale_b, 1.0, 0.0, activation or "none", function or "")
    result = framework.matmul(
        left, right, out, None, *epilogue, out_dtype, tf32, routing, invariant
    )
    product: Array = result.T if divides_columns else result
    return product
