"""What the Python peers share. They time in the same way as `median_milliseconds` in mod.rs,
except that a call of over a second is timed only once.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found]

TYPES = {"f32": "float32", "f64": "float64", "c32": "complex64", "c64": "complex128"}

Runs = dict[str, Callable[[], Any]]


def median_milliseconds(run: Callable[[], Any]) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3

    once()
    first = once()
    if first > 1000:
        return first
    return statistics.median([first] + [once() for _ in range(max(2, min(40, int(20 / first))))])


def time_each(runs: Runs, problem: str, warm_ups: int = 0) -> dict[str, float]:
    """A peer that fails has no time."""
    found = {}
    for peer, run in runs.items():
        try:
            for _ in range(warm_ups):
                run()
            found[peer] = median_milliseconds(run)
        except RuntimeError as error:
            print(f"{peer} fails at {problem}: {error}", file=sys.stderr)
    return found
