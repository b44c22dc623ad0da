"""tilesmith in PyTorch models. Importing this registers the operators `torch.ops.tilesmith`."""

from tilesmith.torch import _matmul  # noqa: F401
from tilesmith.torch._experts import switch_experts
from tilesmith.torch._fused_mlp import FusedMlp, fuse_mlps, restore_mlps
from tilesmith.torch._linear import Linear, linear, restore_linears, switch_linears
from tilesmith.torch._quantised_linear import QuantisedLinear, quantise_linears
from tilesmith.torch._rounding import dequantise
from tilesmith.torch._tokens import SortedTokens, combine_rows, sort_tokens

__all__ = [
    "FusedMlp",
    "Linear",
    "QuantisedLinear",
    "SortedTokens",
    "combine_rows",
    "dequantise",
    "fuse_mlps",
    "linear",
    "quantise_linears",
    "restore_linears",
    "restore_mlps",
    "sort_tokens",
    "switch_experts",
    "switch_linears",
]
