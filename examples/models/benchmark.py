"""Times unchanged Hugging Face models with their cuBLAS calls served by tilesmith, and without.

It records every row once, tunes them together into a cache of its own, and then times each row
with that cache and with an empty one. The prefill row is not recorded: its layers are tuned for a
range of token counts that has none of its lengths. The two sides take turns in this one process,
and a row's speed is the median of plain PyTorch's time over tilesmith's.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import tilesmith

tilesmith.enable()  # Ahead of PyTorch, which loads cuBLAS.

import torch  # noqa: E402
from rows import Row, Rows, Step  # noqa: E402

NAMES = [name for name in vars(Rows) if not name.startswith("_")]
TUNING_FIELDS = ("m", "n", "k", "dtype", "layout", "bias", "strategy", "time_us", "vendor_us")
TOKENS = (128, 1024)
TURN_SECONDS = 0.02
LEAST_PAIRS = 6
LONGEST_COMPILE_SECONDS = 60

failed: list[str] = []


@contextlib.contextmanager
def surviving(name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        traceback.print_exc()
        failed.append(name)


def seconds_of(step: Step, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def outcomes_of(step: Step) -> str:
    before = tilesmith.summary()
    seconds_of(step)
    after = tilesmith.summary()
    passed_on = {why: n - before.passed_on.get(why, 0) for why, n in after.passed_on.items()}
    counts = {"served": after.served - before.served, **passed_on}
    return ", ".join(f"{count} {why}" for why, count in counts.items() if count)


def settle(step: Step) -> str:
    """Repeats the step until its kernels are compiled, and says what became of its calls then."""
    deadline = time.monotonic() + LONGEST_COMPILE_SECONDS
    while "preparing" in (outcomes := outcomes_of(step)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return outcomes


def forget_problems(cache: Path) -> None:
    """Reading the cache anew is no part of a turn: a program does that once, as it starts."""
    tilesmith.open_cache(cache)
    square = torch.ones(8, 8, device="cuda" if torch.cuda.is_available() else "cpu")
    settle(lambda: square @ square)


def replay_of(row: Row) -> Step:
    if not row.captured or not torch.cuda.is_available():
        return row.step
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        row.step()
    return graph.replay


def measure(row: Row, cache: Path, seconds: float) -> str:
    calls = settle(row.step)
    if row.unseen:
        forget_problems(cache)
        calls = outcomes_of(row.step)
    ours = replay_of(row)
    with tilesmith.paused():
        theirs = replay_of(row)
        repeats = max(1, round(TURN_SECONDS / seconds_of(theirs)))

    def turn(served: bool) -> float:
        if served and row.unseen:
            forget_problems(cache)
        with contextlib.nullcontext() if served else tilesmith.paused():
            return seconds_of(ours if served else theirs, repeats)

    pairs: list[dict[bool, float]] = []
    end = time.monotonic() + seconds
    while len(pairs) < LEAST_PAIRS or time.monotonic() < end:
        for order in ((False, True), (True, False)):
            pairs.append({served: turn(served) for served in order})
    plain_ms, our_ms = (1e3 * statistics.median(p[side] for p in pairs) for side in (False, True))
    speeds = statistics.quantiles((pair[False] / pair[True] for pair in pairs), n=4)
    return (
        f"| {row.title} | {plain_ms:.2f} | {our_ms:.2f} | {speeds[1]:.3f} "
        f"| {speeds[0]:.2f} to {speeds[2]:.2f} | {calls} |"
    )


def record(names: list[str], maker: Rows) -> dict[str, Row]:
    """Runs each row for about as long as the others, so that they weigh alike in tuning."""
    rows = {}
    for name in names:
        with surviving(name):
            row = getattr(maker, name)()
            if not row.unseen:
                step = maker.graph().step if row.compiled else row.step
                seconds_of(step)
                seconds_of(step, max(1, round(10 * TURN_SECONDS / seconds_of(step))))
            rows[name] = row
    return rows


def warm_up(rows: dict[str, Row]) -> None:
    for name, row in rows.items():
        if row.compiled:
            with surviving(name), tilesmith.paused():
                row.step()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--budget", default="2m", help="for tuning the recorded rows; 0 for none")
    parser.add_argument(
        "--range-budget", default="1m", help="for tuning the prefill row's layers; 0 for none"
    )
    parser.add_argument("--seconds", type=float, default=2, help="for timing each row")
    parser.add_argument("--cache", type=Path, help="keep the winners in this folder")
    parser.add_argument("--tiny", action="store_true", help="try it with tiny models on the CPU")
    arguments = parser.parse_args()
    start = time.monotonic()

    def say(text: str) -> None:
        print(f"[{time.monotonic() - start:.0f} s] {text}", file=sys.stderr, flush=True)

    def report(results: list[dict[str, Any]]) -> None:
        for result in results:
            say(" ".join(str(result[field]) for field in TUNING_FIELDS))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        caches = {"tuned": arguments.cache or Path(folder, "tuned"), "empty": Path(folder, "empty")}
        tilesmith.open_cache(caches["tuned"])
        rows = record(arguments.rows, Rows(tiny=arguments.tiny))
        untuned = tilesmith.summary().untuned
        say(f"{len(untuned)} problems are not tuned")
        # torch.compile takes a core and next to none of the GPU, so it runs beside the tuner.
        with ThreadPoolExecutor() as pool, surviving("tuning"):
            wanted = untuned and arguments.budget != "0"
            tuning = (
                pool.submit(tilesmith.tune, untuned, budget=arguments.budget) if wanted else None
            )
            warm_up(rows)
            say("compiled")
            report(tuning.result() if tuning else [])

        weights = [weight for row in rows.values() for weight in row.weights]
        if weights and arguments.range_budget != "0":
            layers = [tilesmith.Problem(TOKENS[0], n, k, "bf16", "nt") for n, k in weights]
            say(f"{len(layers)} layers are to be tuned for {TOKENS[0]} to {TOKENS[1]} tokens")
            if not arguments.tiny:
                with surviving("tuning the range"):
                    report(tilesmith.tune(layers, tokens=TOKENS, budget=arguments.range_budget))

        for kind, cache in caches.items():
            say(f"timing with the {kind} cache")
            tilesmith.open_cache(cache)
            print(f"\n| {kind} | PyTorch ms | tilesmith ms | speed | its quartiles | calls |")
            print("|---|--:|--:|--:|--:|---|", flush=True)
            for name in [name for name in rows if name not in failed]:
                with surviving(name):
                    row = rows[name]
                    print(measure(row, cache, arguments.seconds), flush=True)
                    if row.unseen:
                        again = replace(row, title="The same lengths again", unseen=False)
                        print(measure(again, cache, arguments.seconds), flush=True)

    summary = tilesmith.summary()
    print(
        f"\nThe longest wait for a kernel was {summary.longest_wait_ms:.1f} ms. {summary.warning}"
    )
    say("failed: " + ", ".join(failed) if failed else "done")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
