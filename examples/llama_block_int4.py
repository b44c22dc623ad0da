"""Times the decoder block of llama_block.py with 4-bit weights, in groups of 128.

Three models hold the same weights, and run from CUDA graphs in turns:

  bf16       Plain PyTorch, on what the codes stand for.
  int4pack   PyTorch's `_weight_int4pack_mm`.
  tilesmith  `QuantisedLinear`, as it comes and captured under `tilesmith.early_start()`.

A speed is bf16's time over the other's.
"""

import copy
import sys
from dataclasses import dataclass

import torch
from llama_block import BLOCKS, Block, Graph, medians_us, relative_error, run, works
from torch import Tensor, nn

import tilesmith
from tilesmith.torch import QuantisedLinear, dequantise, quantise_linears

GROUP = 128
INNER_K_TILES = 8  # The most that PyTorch's packing takes.


class Int4PackLinear(nn.Module):
    """The codes of a `QuantisedLinear`, in PyTorch's order and with its kernel."""

    def __init__(self, layer: QuantisedLinear) -> None:
        super().__init__()
        self.in_features = layer.in_features
        plain = tilesmith.unpack(layer.packed, plain=True)
        codes, scales = plain["codes"], plain["scales"].T
        pairs = codes[:, ::2] << 4 | codes[:, 1::2]
        self.codes = torch.ops.aten._convert_weight_to_int4pack(pairs, INNER_K_TILES)
        # Its weight is (code - 8) * scale + offset.
        self.scales_and_offsets = torch.stack([scales, torch.zeros_like(scales)], 2).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        return torch._weight_int4pack_mm(x, self.codes, GROUP, self.scales_and_offsets)


def models() -> tuple[nn.Module, nn.Module, nn.Module]:
    """bf16, int4pack and tilesmith."""
    torch.manual_seed(0)
    plain = nn.Sequential(*(Block() for _ in range(BLOCKS)))
    theirs, ours = copy.deepcopy(plain), copy.deepcopy(plain)
    quantise_linears(ours, "int4", group=GROUP)
    for name, layer in ours.named_modules():
        if isinstance(layer, QuantisedLinear):
            plain.get_parameter(f"{name}.weight").copy_(dequantise(layer.packed))
            theirs.set_submodule(name, Int4PackLinear(layer))
    return plain, theirs, ours


@dataclass
class Row:
    work: str
    batch: int
    bf16_us: float
    int4pack_us: float
    tilesmith_us: float
    early_us: float
    error: float
    int4pack_error: float
    kernels: list[str]


def measure(batches: list[int], budget: str, rounds: int) -> list[Row]:
    all_models = models()
    layers = [layer for layer in all_models[-1].modules() if isinstance(layer, QuantisedLinear)]
    problems = list(dict.fromkeys(layer.problem(n) for n in batches for layer in layers))
    tilesmith.tune(problems, budget=budget)

    rows = []
    for batch in batches:
        all_works = []
        for model in all_models:
            torch.manual_seed(batch)  # The same inputs for each.
            all_works.append(works(model, batch))
        kernels = [tilesmith.query(problem).strategy for problem in problems if problem.m == batch]
        for name in all_works[0]:
            plain, theirs, ours = (Graph(each[name]) for each in all_works)
            with tilesmith.early_start():
                early = Graph(all_works[-1][name])
            bf16_us, their_us, our_us, early_us = medians_us([plain, theirs, ours, early], rounds)
            error = relative_error(ours.outputs + early.outputs, 2 * plain.outputs)
            their_error = relative_error(theirs.outputs, plain.outputs)
            times = (bf16_us, their_us, our_us, early_us)
            rows.append(Row(name, batch, *times, error, their_error, kernels))
    return sorted(rows, key=lambda row: (row.work, row.batch))


def print_table(rows: list[Row]) -> None:
    print(
        "work     batch  bf16 us  int4pack us  speed   error  tilesmith us  speed  "
        "early us  speed   error  qkv, out, gate_up, down"
    )
    for row in rows:
        print(
            f"{row.work:8} {row.batch:5} {row.bf16_us:8.1f} "
            f"{row.int4pack_us:12.1f} {row.bf16_us / row.int4pack_us:6.3f} "
            f"{row.int4pack_error:7.4f} "
            f"{row.tilesmith_us:13.1f} {row.bf16_us / row.tilesmith_us:6.3f} "
            f"{row.early_us:9.1f} {row.bf16_us / row.early_us:6.3f} "
            f"{row.error:7.4f}  {', '.join(row.kernels)}"
        )


if __name__ == "__main__":
    sys.exit(run(__doc__, measure, print_table))
