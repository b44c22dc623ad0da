"""What experts and gates add to a multiplication."""

from typing import Any, Literal, NamedTuple

Gate = Literal["none", "silu", "gelu", "gelu_tanh", "function"]


class Routing(NamedTuple):
    """In the order of `_native.Call`'s arguments."""

    offs: Any = None
    a_indices: Any = None
    scale_d: Any = None
    gate: str = "none"
    interleaved: bool = False


def gate_routing(gate: str | None, interleaved: bool) -> Routing | None:
    """For a product without experts: None if it has no gate either."""
    if gate in (None, "none") and not interleaved:
        return None
    return Routing(gate=gate or "none", interleaved=interleaved)
