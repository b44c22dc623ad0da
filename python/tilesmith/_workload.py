"""Records the problems that a program multiplies, and writes them for the tuner."""

import json
import math
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tilesmith import _command, _native
from tilesmith._problem import PACKED, Problem

Problems = Problem | Iterable[Problem] | Mapping[Problem, int]
Workload = Problems | str | os.PathLike[str]
Tokens = tuple[int, int] | range | int | str

_MOST_LINES_EACH = 1000

# Shared by all threads, since autograd runs backward passes on its own.
recordings: dict[object, Counter[Problem]] = {}
_lock = threading.Lock()


@contextmanager
def record() -> Iterator[Counter[Problem]]:
    """Counts the problems of `matmul` and of tilesmith's layers, tuned or not, for `tune`."""
    key = object()
    calls: Counter[Problem] = Counter()
    with _lock:
        recordings[key] = calls
    try:
        yield calls
    finally:
        with _lock:
            del recordings[key]


def note(call: _native.Call) -> None:
    problem = Problem(**call.fields())
    if 0 in (problem.m, problem.n, problem.k, problem.batch):
        return
    with _lock:
        for calls in recordings.values():
            calls[problem] += 1


def _with_strides(problem: Problem) -> dict[str, Any]:
    """The tuner's JSON has no word for a packed batch."""
    fields = {name: value for name, value in vars(problem).items() if value is not None}
    m, n, k = problem.m, problem.n, problem.k
    a = (k, m) if problem.layout[0] == "t" else (problem.a_rows or m, k)
    b = (n, k) if problem.layout[1] == "t" else (k, n)
    d = (m, n if problem.gate == "none" else n // 2)
    is_packed = problem.dtype in ("f16", "bf16") and problem.b_dtype in ("i4", "e2m1", "i8", "e4m3")
    if is_packed and not problem.experts:
        b = (0, 0)  # A batch shares packed weights.
    for x, (rows, cols) in zip("abcd", (a, b, d, d), strict=True):
        if fields[f"stride_{x}"] == PACKED:
            fields[f"stride_{x}"] = rows * (fields[f"ld{x}"] or cols)
    return fields


def write_workload(problems: Problems, path: str | os.PathLike[str]) -> None:
    """Writes a file for `tilesmith tune`, in the form of the library's record of misses.

    That has a line for each call, so counts above 1,000 are scaled down together.
    """
    calls = +Counter([problems] if isinstance(problems, Problem) else problems)
    if not all(isinstance(problem, Problem) for problem in calls):
        raise TypeError("a workload is made of tilesmith.Problem, such as Problem(m, n, k, 'bf16')")
    if not calls:
        raise ValueError(
            "there are no problems. `record` sees only `tilesmith.matmul` and switched layers, "
            "and no replay of a CUDA graph"
        )
    scale = min(1, _MOST_LINES_EACH / max(calls.values()))
    with open(path, "w", encoding="utf-8") as file:
        for problem, count in calls.items():
            line = json.dumps({"tilesmith_miss": "recorded", "problem": _with_strides(problem)})
            file.write(f"{line}\n" * math.ceil(count * scale))


def _token_range(tokens: Tokens | None) -> int | str | None:
    if tokens is None or isinstance(tokens, int | str):
        return tokens
    if not tokens or (len(tokens) != 2 and not isinstance(tokens, range)):
        raise ValueError("tokens is the fewest and the most in one call, such as (1, 4096)")
    return f"{tokens[0]}-{tokens[-1]}"


@contextmanager
def command_arguments(
    workload: Workload | None, tokens: Tokens | None, options: Mapping[str, object]
) -> Iterator[list[str]]:
    """For a command that takes a workload. Problems go into a file that lasts as long as this."""
    arguments = _command.flags({"tokens": _token_range(tokens), **options})
    with tempfile.TemporaryDirectory(prefix="tilesmith-") as folder:
        if isinstance(workload, str | os.PathLike):
            arguments += ["--", os.fspath(workload)]
        elif workload is not None:
            arguments.append(os.path.join(folder, "problems.jsonl"))
            write_workload(workload, arguments[-1])
        yield arguments
