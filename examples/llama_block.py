"""Records, tunes and times the linear layers of a Llama-3-8B decoder block beside plain PyTorch.

Both sides run the same modules on the same random bf16 weights, from CUDA graphs:

  linears  The four linear layers, one straight after another.
  block    The same with the norms, SwiGLU and residual sums between them, as PyTorch's kernels.

tilesmith's graph is timed twice: as it comes, and captured under `tilesmith.early_start()`.
Attention is left out: it has no weights, and its time depends on the context's length.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tilesmith
import tilesmith.torch

HIDDEN, KEYS, INTERMEDIATE = 4096, 1024, 14336
BLOCKS = 4  # Each has 436 MB of weights, so none is still in the L2 when its turn comes again.
REPLAYS = 5
# Of the difference's norm over the result's. The two sides round differently, to 8 bits, and in
# the blocks that adds up.
TOLERANCES = {"linears": 2**-7, "block": 2**-5}

Work = Callable[[], list[Tensor]]


def random_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False, device="cuda", dtype=torch.bfloat16)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    return layer


class Block(nn.Module):
    """Queries, keys and values are one layer, and so are gate and up, as in serving engines."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = random_linear(HIDDEN, HIDDEN + 2 * KEYS)
        self.out = random_linear(HIDDEN, HIDDEN)
        self.gate_up = random_linear(HIDDEN, 2 * INTERMEDIATE)
        self.down = random_linear(INTERMEDIATE, HIDDEN)
        self.attention_norm = nn.RMSNorm(HIDDEN, 1e-5, device="cuda", dtype=torch.bfloat16)
        self.mlp_norm = nn.RMSNorm(HIDDEN, 1e-5, device="cuda", dtype=torch.bfloat16)

    def forward(self, x: Tensor) -> Tensor:
        queries = self.qkv(self.attention_norm(x))[:, :HIDDEN]
        x = x + self.out(queries.contiguous())
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=1)
        return torch.add(x, self.down(F.silu(gate) * up))


def works(model: nn.Module, batch: int) -> dict[str, Work]:
    inputs = {
        width: torch.randn(batch, width, device="cuda", dtype=torch.bfloat16)
        for width in (HIDDEN, INTERMEDIATE)
    }
    layers: list[Any] = [module for module in model.modules() if hasattr(module, "in_features")]
    return {
        "linears": lambda: [layer(inputs[layer.in_features]) for layer in layers],
        "block": lambda: [model(inputs[HIDDEN])],
    }


class Graph:
    def __init__(self, work: Work) -> None:
        work()  # Loads the kernels.
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = work()

    def block_us(self) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.graph.replay()  # Keeps the GPU busy while the timed ones are enqueued.
        start.record()
        for _ in range(REPLAYS):
            self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1000 / (REPLAYS * BLOCKS)


@dataclass
class Row:
    work: str
    batch: int
    pytorch_us: float
    tilesmith_us: float
    speed: float
    early_us: float
    early_speed: float
    error: float
    kernels: list[str]


def medians_us(graphs: list[Graph], rounds: int) -> list[float]:
    """They take turns, and turns at going first, so that they share the card's heat."""
    times: dict[Graph, list[float]] = {graph: [] for graph in graphs}
    for turn in range(rounds):
        for graph in graphs if turn % 2 else reversed(graphs):
            times[graph].append(graph.block_us())
    return [statistics.median(times[graph]) for graph in graphs]


def relative_error(results: list[Tensor], references: list[Tensor]) -> float:
    pairs = zip(results, references, strict=True)
    errors = [(x.float() - y.float()).norm() / y.float().norm() for x, y in pairs]
    return torch.stack(errors).max().item()


def kernel_name(problem: tilesmith.Problem) -> str:
    kernel = tilesmith.query(problem)
    ours = kernel.match == "exact" and not kernel.vendor_clearly_faster
    return kernel.strategy if ours else "PyTorch"


def measure(batches: list[int], budget: str, rounds: int) -> list[Row]:
    torch.manual_seed(0)
    model = nn.Sequential(*(Block() for _ in range(BLOCKS)))
    cases = {(name, n): work for n in batches for name, work in works(model, n).items()}
    plain = {case: Graph(work) for case, work in cases.items()}

    tilesmith.torch.switch_linears(model)
    with tilesmith.record() as problems:
        for work in cases.values():
            work()
    tilesmith.tune(problems, budget=budget)

    rows = []
    for (name, batch), work in sorted(cases.items()):
        theirs, ours = plain[name, batch], Graph(work)
        with tilesmith.early_start():
            early = Graph(work)
        their_us, our_us, early_us = medians_us([theirs, ours, early], rounds)
        error = relative_error(ours.outputs + early.outputs, 2 * theirs.outputs)
        kernels = [kernel_name(problem) for problem in problems if problem.m == batch]
        times = (their_us, our_us, their_us / our_us, early_us, their_us / early_us)
        rows.append(Row(name, batch, *times, error, kernels))
    return rows


def print_table(rows: list[Row]) -> None:
    print(
        "work     batch  PyTorch us  tilesmith us  speed  early us  speed   error  "
        "qkv, out, gate_up, down"
    )
    for row in rows:
        print(
            f"{row.work:8} {row.batch:5} {row.pytorch_us:11.1f} {row.tilesmith_us:13.1f} "
            f"{row.speed:6.3f} {row.early_us:9.1f} {row.early_speed:6.3f} "
            f"{row.error:7.4f}  {', '.join(row.kernels)}"
        )


def run(
    description: str,
    measure: Callable[[list[int], str, int], list[Any]],
    print_table: Callable[[list[Any]], None],
) -> int:
    """The command line, for any rows that have a `work`, a `batch` and an `error`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 16, 128], metavar="N")
    parser.add_argument("--budget", default="90s", help="for tuning all the layers; default 90s")
    parser.add_argument("--rounds", type=int, default=31, help="at least 21; default 31")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if arguments.rounds < 21 or min(arguments.batch) < 1:
        parser.error("--rounds must be at least 21, and --batch at least 1")
    if not torch.cuda.is_available():
        print("This needs a GPU, and PyTorch with CUDA.", file=sys.stderr)
        return 3

    with torch.no_grad():
        rows = measure(arguments.batch, arguments.budget, arguments.rounds)
    if arguments.json:
        about = {"device": torch.cuda.get_device_name(), "pytorch": torch.__version__}
        print(json.dumps(about | {"results": [asdict(row) for row in rows]}, indent=2))
    else:
        print_table(rows)
    wrong = [row for row in rows if not row.error <= TOLERANCES[row.work]]
    for row in wrong:
        print(f"{row.work} at batch {row.batch} differs from PyTorch's result", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(run(__doc__, measure, print_table))
