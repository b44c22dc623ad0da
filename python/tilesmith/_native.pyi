from collections.abc import Sequence
from typing import Any, Literal

class Error(RuntimeError):
    """The work failed. Bad arguments are a ValueError or a TypeError instead."""

class NoGpuError(Error):
    """There is no usable GPU."""

# For each type: its name in NumPy, or "", and the type of its results.
TYPES: dict[str, tuple[str, str]]

# The names of a problem's scales, in the order of their constants.
SCALES: list[str]
WEIGHT_FORMATS: dict[str, int]

def version() -> str: ...

# A weight's arrays are its codes, scales, zero points and indices: DLPack arrays or None. Those on
# the CPU are worked on there. A `descriptor` has the fields of a `Descriptor`.
def packed_bytes(descriptor: Sequence[int]) -> list[int]: ...
def pack(
    descriptor: Sequence[int], checkpoint: Sequence[object], packed: Sequence[object], stream: int
) -> list[int]:
    """Returns the descriptor, with its version and whether it is permuted."""

def unpack(
    descriptor: Sequence[int], packed: Sequence[object], checkpoint: Sequence[object], stream: int
) -> None: ...
def gather(
    descriptor: Sequence[int], permutation: object, a: object, gathered: int, stream: int
) -> None: ...
def quantise(a: object, codes: int, scales: int, stream: int) -> None: ...
def sort_tokens(
    choices: object, weights: object, experts: int, results: Sequence[int], stream: int
) -> None:
    """`results` are the addresses of the offsets, `a_indices`, `scale_d` and the places."""

def combine_rows(rows: object, places: object, sums: int, stream: int) -> None: ...

class Call:
    """A problem and its pointers, read from DLPack arrays, which it does not keep alive."""

    def __init__(
        self,
        a: object,
        b: object,
        out: object | None,
        c: object | None,
        bias: object | None,
        scale_a: object | None,
        scale_b: object | None,
        alpha: float,
        beta: float,
        activation: str,
        function: str,
        out_dtype: str,
        tf32: bool,
        weight: Sequence[int] | None = None,
        zero_b: object | None = None,
        offsets: object | None = None,
        a_indices: object | None = None,
        scale_d: object | None = None,
        gate: str = "none",
        interleaved: bool = False,
    ) -> None:
        """With the descriptor `weight`, `b`, `scale_b` and `zero_b` are a packed weight's."""

    @staticmethod
    def from_fields(fields: dict[str, Any]) -> Call:
        """A call without pointers, from the fields of a Problem."""

    def make_invariant(self) -> None: ...
    def emulate_f32(self) -> None: ...
    def fields(self) -> dict[str, Any]: ...
    def addresses(self) -> dict[str, int]: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def out_dtype(self) -> str: ...

class Plan:
    def launch(self, out: int, workspace: int, stream: int, early_start: bool) -> None: ...
    @property
    def match(self) -> Literal["exact", "nearest", "default"]: ...
    @property
    def shipped(self) -> bool: ...
    @property
    def strategy(self) -> str: ...
    @property
    def config(self) -> str: ...
    @property
    def warning(self) -> str: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def time_us(self) -> float: ...
    @property
    def vendor_us(self) -> float: ...

class Handle:
    """Its kernels stay loaded until the process ends, for the graphs that captured them."""

    def __init__(self, directory: str | None) -> None: ...
    def look_up(self, call: Call) -> tuple[str, float, float]:
        """The `match`, `time_us` and `vendor_us` that a plan would have. It compiles nothing."""

    def plan(self, call: Call) -> Plan:
        """Chooses the kernel in the thread's CUDA context, and compiles it if it must."""
