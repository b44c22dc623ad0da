"""Times contenders in turns, with a small ordinary kernel after each launch."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

Work = Callable[[int], Tensor]  # Of the index of a copy of the operands.

LEAST_LAUNCHES = 8
SPACER_ELEMENTS = 132 * 256
SUSTAINED_TURN_S = 1.5


@cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


class Graph:
    def __init__(self, step: Callable[[int], object], launches: int) -> None:
        self.graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(capture_stream()):
            self.graph.capture_begin()
            try:
                for i in range(launches):
                    step(i)
            finally:
                self.graph.capture_end()

    def replay(self) -> None:
        self.graph.replay()


def graph_times_us(graphs: Sequence[Graph]) -> list[float]:
    """They are all enqueued at once, so that the GPU never waits for the host."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(len(graphs) + 1)]
    events[0].record()
    for graph, event in zip(graphs, events[1:], strict=True):
        graph.replay()
        event.record()
    events[-1].synchronize()
    return [1000 * start.elapsed_time(end) for start, end in zip(events, events[1:], strict=False)]


def launches_for(copies: int) -> int:
    return -(-LEAST_LAUNCHES // copies) * copies


def order_of_turns(contenders: int, rounds: int) -> list[int]:
    """They also take turns at going first, so that they share the card's heat."""
    forwards = list(range(contenders))
    return [i for turn in range(rounds) for i in (forwards if turn % 2 else forwards[::-1])]


def medians(order: Sequence[int], times: Sequence[float]) -> list[float]:
    pairs = list(zip(order, times, strict=True))
    return [statistics.median(x for i, x in pairs if i == each) for each in sorted(set(order))]


class Graphs:
    """One for each work, whose results rotate with its operands, and one of the spacers alone."""

    def __init__(self, works: Sequence[Work], copies: int, device: str) -> None:
        self.launches = launches_for(copies)
        self.buffer = torch.zeros(SPACER_ELEMENTS, device=device).add_(1)
        self.results: dict[tuple[Work, int], Tensor] = {}

        def graph_of(work: Work | None) -> Graph:
            def step(i: int) -> None:
                if work:
                    self.results.pop((work, i % copies), None)
                    self.results[work, i % copies] = work(i % copies)
                self.buffer.add_(1)

            return Graph(step, self.launches)

        self.graphs = [graph_of(work) for work in (*works, None)]

    def in_turns_us(self, rounds: int) -> list[float]:
        """Each work's median for one launch, without the spacer's."""
        order = order_of_turns(len(self.graphs), rounds)
        times = graph_times_us(self.graphs + [self.graphs[i] for i in order])
        *own, spacers = medians(order, times[len(self.graphs) :])  # The first round warms up.
        return [(x - spacers) / self.launches for x in own]

    def sustained_us(self, estimates_us: Sequence[float]) -> list[float]:
        """Each alone, in the order A B B A. Only the second half of a turn counts."""
        order, times = order_of_turns(len(estimates_us), 2), []
        for i in order:
            replays = max(2, round(SUSTAINED_TURN_S * 1e6 / (estimates_us[i] * self.launches)))
            turn = graph_times_us([self.graphs[i]] * replays + [self.graphs[-1]])
            times.append(statistics.mean(turn[replays // 2 : -1]) - turn[-1])
        return [x / self.launches for x in medians(order, times)]


def wall_times_us(works: Sequence[Work], copies: int, rounds: int) -> list[float]:
    """Each work's median for one eager call, with the host's time."""
    order, launches, times = order_of_turns(len(works), rounds), launches_for(copies), []
    for turn in order:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for i in range(launches):
            works[turn](i % copies)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6 / launches)
    return medians(order, times)
