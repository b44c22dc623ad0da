"""Times the workload `experts` beside PyTorch, on uneven routing.

  decode, prefill          `F.grouped_mm`
  fp8_decode, fp8_prefill  `torch._scaled_grouped_mm`, with fast accumulation
  mxfp4_decode             `F.grouped_mm`, on what the codes stand for in bf16
  layer                    The experts of a Qwen3-MoE layer, by transformers' default

Launches are replayed from CUDA graphs in turns, each followed by a small kernel whose time is taken
off. A layer is also timed eagerly, by the host's clock. A speed is PyTorch's time over tilesmith's.
`tilesmith bench experts --group gated` has the rows without experts.
"""

import argparse
import csv
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import contests
import torch
import turns

import tilesmith
from tilesmith import Problem

WORKLOAD = Path(__file__).parents[2] / "search_spaces" / "workloads" / "experts.csv"
LEAST_ROUNDS = 21
COMPILING_THREADS = 8
LINE = "{:13} {:9} {:>6} {:>6} {:>6} {:>7} {:>11} {:>12} {:>6} {:>7}  {}"


@dataclass
class Row:
    group: str
    timing: str
    m: int
    n: int
    k: int
    experts: int
    pytorch_us: float
    tilesmith_us: float
    speed: float
    error: float
    agrees: bool
    kernel: str

    def __str__(self) -> str:
        sizes = (self.m, self.n, self.k, self.experts)
        times = (f"{self.pytorch_us:.1f}", f"{self.tilesmith_us:.1f}", f"{self.speed:.3f}")
        return LINE.format(
            self.group, self.timing, *sizes, *times, f"{self.error:.4f}", self.kernel
        )


def read_workload(path: Path) -> list[tuple[str, Problem]]:
    """The rows with experts, and their groups."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    rows = []
    for row in csv.DictReader(lines):
        fields: dict[str, Any] = {
            name: int(text) if text.isdigit() else {"true": True, "false": False}.get(text, text)
            for name, text in row.items()
            if text and name != "group"
        }
        if fields.get("experts"):
            rows.append((row["group"], Problem(**fields)))
    return rows


def device_name() -> str | None:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def load_kernels(problems: Sequence[Problem]) -> dict[Problem, str]:
    """Compiles them side by side, before anything is timed, and says which they are."""
    tilesmith.open_cache()
    with ThreadPoolExecutor(COMPILING_THREADS) as pool:
        kernels = pool.map(lambda problem: tilesmith.query(problem), problems)
    return {p: f"{x.strategy}, {x.match}" for p, x in zip(problems, kernels, strict=True)}


def measure(group: str, p: Problem, kernel: str, rounds: int, sustained: bool) -> Iterator[Row]:
    contest = contests.contest_of(p)
    works = contest.theirs, contest.ours
    expected, result = (work(0).float() for work in works)
    error = float((result - expected).norm() / expected.norm())
    del expected, result

    def row(timing: str, times_us: Sequence[float]) -> Row:
        their_us, our_us = times_us
        figures = (their_us, our_us, their_us / our_us, error, error <= contest.tolerance)
        return Row(group, timing, p.m, p.n, p.k, p.experts, *figures, kernel)

    if p.a_rows:
        yield row("eager", turns.wall_times_us(works, contest.copies, rounds))
    try:
        graphs = turns.Graphs(works, contest.copies, contests.DEVICE)
    except RuntimeError as cause:
        if not p.a_rows:
            raise
        print(f"The layers cannot be captured in a graph: {cause}", file=sys.stderr)
        return
    times_us = graphs.in_turns_us(rounds)
    yield row("graph", times_us)
    if sustained:
        yield row("sustained", graphs.sustained_us(times_us))


def print_means(rows: list[Row]) -> None:
    """The layer's figures are for each number of tokens."""
    speeds = defaultdict(list)
    for row in rows:
        name = f"{row.group}, m={row.m}" if row.group == "layer" else row.group
        speeds[name, row.timing].append(row.speed)
    print("\nGeometric means:")
    for (name, timing), each in speeds.items():
        print(f"{name:16} {timing:9} {statistics.geometric_mean(each):6.3f}")


def main(command_line: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--group", nargs="+", action="extend", help="only these groups")
    parser.add_argument("--rounds", type=int, default=LEAST_ROUNDS, help="at least 21, the default")
    parser.add_argument("--sustained", action="store_true", help="also each alone; 6 s a row")
    parser.add_argument("--workload", type=Path, default=WORKLOAD, help="one with the same kinds")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there")
    arguments = parser.parse_args(command_line)
    listed = read_workload(arguments.workload)
    groups = list(dict.fromkeys(group for group, _ in listed))
    if not set(arguments.group or ()) <= set(groups):
        parser.error(f"--group must be among: {' '.join(groups)}")
    if arguments.rounds < LEAST_ROUNDS:
        parser.error(f"--rounds must be at least {LEAST_ROUNDS}")
    if not (device := device_name()):
        print("This needs a GPU, and PyTorch with CUDA.", file=sys.stderr)
        return 3

    listed = [(group, p) for group, p in listed if group in (arguments.group or groups)]
    kernels = load_kernels([p for _, p in listed])
    names = ("m", "n", "k", "experts", "PyTorch us", "tilesmith us", "speed", "error", "kernel")
    print(LINE.format("group", "timing", *names), flush=True)
    rows = []
    with torch.no_grad():
        for group, p in listed:
            if p.scale_d:  # A layer's second product is timed with its first.
                continue
            for row in measure(group, p, kernels[p], arguments.rounds, arguments.sustained):
                print(row, flush=True)
                rows.append(row)
            torch.cuda.empty_cache()
    print_means(rows)
    if arguments.json:
        about = {"device": device, "pytorch": torch.__version__}
        results = [asdict(row) for row in rows]
        arguments.json.write_text(json.dumps(about | {"results": results}, indent=2) + "\n")
    wrong = [row for row in rows if not row.agrees]
    for row in wrong:
        print(f"{row.group} {row.m}x{row.n}x{row.k} differs from PyTorch's result", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
