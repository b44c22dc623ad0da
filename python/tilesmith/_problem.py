"""A multiplication, without its data."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from tilesmith import _native

PACKED = -1

F32 = Literal["native", "emulated"]

# tilesmith's names for the types, and those of NumPy, CuPy and PyTorch.
ARRAY_TYPES = {ours: theirs for ours, (theirs, _) in _native.TYPES.items() if theirs}
_NAMES = {theirs: ours for ours, theirs in ARRAY_TYPES.items()} | {
    "fp16": "f16",
    "half": "f16",
    "fp32": "f32",
    "fp64": "f64",
    "double": "f64",
    "int4": "i4",
    "fp4_e2m1": "e2m1",
}
DEFAULT_OUT_DTYPES = {name: result for name, (_, result) in _native.TYPES.items()}


def is_emulated(f32: F32) -> bool:
    if f32 not in ("native", "emulated"):
        raise ValueError(f'f32 is {f32!r}; it must be "native" or "emulated"')
    return f32 == "emulated"


def dtype_name(dtype: object) -> str:
    """Takes a name, or a type of NumPy, CuPy or PyTorch. The library refuses unknown ones."""
    name = str(getattr(dtype, "__name__", dtype)).lower().removeprefix("torch.")
    return _NAMES.get(name, name)


@dataclass(frozen=True)
class Problem:
    """D = function(activation(alpha * scales * op(A) op(B) + beta * C + bias)), row-major.

    The fields are a workload's. A linear layer is `Problem(tokens, outputs, inputs, dtype, "nt")`.
    The types may also be given as those of PyTorch or CuPy, and are kept as tilesmith's names.
    """

    m: int
    n: int
    k: int
    dtype: Any = "f32"
    layout: str = "nn"
    _: KW_ONLY
    b_dtype: Any = None
    out_dtype: Any = None
    batch: int = 1
    alpha: float = 1.0
    beta: float = 0.0
    bias: bool = False
    activation: str = "none"
    scale_a: str = "none"
    scale_b: str = "none"
    zero_b: bool = False
    function: str = ""
    experts: int = 0
    grouped_k: bool = False
    a_rows: int = 0
    scale_d: bool = False
    gate: str = "none"
    interleaved: bool = False
    invariant: bool = False
    lda: int = 0
    ldb: int = 0
    ldc: int = 0
    ldd: int = 0
    stride_a: int = PACKED
    stride_b: int = PACKED
    stride_c: int = PACKED
    stride_d: int = PACKED
    pointer_align_a: int = 16
    pointer_align_b: int = 16
    pointer_align_c: int = 16
    pointer_align_d: int = 16

    def __post_init__(self) -> None:
        dtype = dtype_name(self.dtype)
        out_dtype = (
            DEFAULT_OUT_DTYPES.get(dtype, dtype) if self.out_dtype is None else self.out_dtype
        )
        fields = vars(self) | {"dtype": dtype, "out_dtype": dtype_name(out_dtype)}
        if self.b_dtype is not None:
            b_dtype = dtype_name(self.b_dtype)
            fields["b_dtype"] = None if b_dtype == dtype else b_dtype
        # The round trip checks the names, and turns NumPy's numbers into plain ones.
        vars(self).update(_native.Call.from_fields(fields).fields())

    def __repr__(self) -> str:
        sizes = f"{self.m}, {self.n}, {self.k}, {self.dtype!r}, {self.layout!r}"
        rest = "".join(f", {name}={value!r}" for name, value in unusual_fields(self).items())
        return f"Problem({sizes}{rest})"


def unusual_fields(problem: Problem) -> dict[str, Any]:
    """Those of the keyword fields that are not at their defaults."""
    usual = vars(Problem(problem.m, problem.n, problem.k, problem.dtype, problem.layout))
    return {name: value for name, value in vars(problem).items() if value != usual[name]}
