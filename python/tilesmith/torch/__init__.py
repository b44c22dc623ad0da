"""tilesmith in PyTorch models. Importing this registers the operators `torch.ops.tilesmith`."""

from tilesmith.torch import _matmul  # noqa: F401
from tilesmith.torch._linear import Linear, linear, restore_linears, switch_linears
from tilesmith.torch._quantised_linear import QuantisedLinear, quantise_linears
from tilesmith.torch._rounding import dequantise

__all__ = [
    "Linear",
    "QuantisedLinear",
    "dequantise",
    "linear",
    "quantise_linears",
    "restore_linears",
    "switch_linears",
]
