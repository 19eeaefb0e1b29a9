"""What the Python peers share. They time in the same way as `median_milliseconds` in mod.rs."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found]

TYPES = {"f32": "float32", "f64": "float64", "c32": "complex64", "c64": "complex128"}


def median_milliseconds(run: Callable[[], Any]) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3

    once()
    first = once()
    return statistics.median([first] + [once() for _ in range(max(2, min(40, int(20 / first))))])
