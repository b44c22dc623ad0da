"""A weight in the order that the kernels read."""

from typing import Any, NamedTuple

from tilesmith import _native
from tilesmith._problem import Problem

# Indexed by tilesmith.h's constants, of which 0 asks for a default.
TYPE_NAMES = ("", *_native.TYPES)
E4M3 = TYPE_NAMES.index("e4m3")


class Descriptor(NamedTuple):
    """quantise.h's `tilesmith_weight`, with the constants of the C headers."""

    version: int
    format: int
    n: int
    k: int
    dtype: int
    b_dtype: int
    scale_b: int
    scale_dtype: int
    zero_b: int
    g_idx: int
    permuted: int


class PackedWeight(NamedTuple):
    """What `pack` gives: `matmul(x, weight)` is x times the transpose of the (n, k) weight.

    The arrays are flat bytes, so no conversion of a model's type can change them.
    """

    descriptor: Descriptor
    codes: Any
    scales: Any
    zeros: Any
    permutation: Any

    def problem(self, m: int, **fields: Any) -> Problem:
        """That of multiplying m rows by it. `fields` are others of a Problem, such as `bias`.

        With `experts`, its n is each expert's share of the outputs.
        """
        d = self.descriptor
        n, rest = divmod(d.n, fields.get("experts") or 1)
        if rest:
            raise ValueError(f"{fields['experts']} experts cannot share the weight's {d.n} outputs")
        own: dict[str, Any] = {
            "b_dtype": TYPE_NAMES[d.b_dtype],
            "scale_a": "group128" if d.dtype == E4M3 else "none",
            "scale_b": _native.SCALES[d.scale_b],
            "zero_b": bool(d.zero_b),
        }
        return Problem(m, n, d.k, TYPE_NAMES[d.dtype], "nt", **(own | fields))

    def __repr__(self) -> str:
        return f"PackedWeight({summary(self.descriptor)})"


def summary(d: Descriptor) -> str:
    types = f"{TYPE_NAMES[d.b_dtype]} for {TYPE_NAMES[d.dtype]}"
    notes = ", zero points" * d.zero_b + ", permuted" * d.permuted
    return f"{d.n} x {d.k} {types}, scales={_native.SCALES[d.scale_b]}{notes}"
