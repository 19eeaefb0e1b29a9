"""Times the peers of `eig`, `expm` and tridiagonal solves for the `compare` benchmark.

Reads its rows as JSON on standard input, and prints each row's milliseconds by peer.
"""

import json
import multiprocessing
import os
import sys
import time
from typing import Any

# Each core has a process of its own for LAPACK.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import numpy as np
import torch  # type: ignore[import-not-found]
from timing import TYPES, time_each

jax.config.update("jax_enable_x64", True)

# This share of a batch of eigenproblems is timed, and stands for all.
SAMPLED_SHARE = 8
CORES = len(os.sched_getaffinity(0))


def eig_seconds(problem: tuple[str, int, int]) -> float:
    element, n, count = problem
    parts = np.random.default_rng().normal(size=(2, count, n, n))
    a = (parts[0] + 1j * parts[1] if element.startswith("c") else parts[0]).astype(TYPES[element])
    np.linalg.eig(a[:1])
    start = time.perf_counter()
    np.linalg.eig(a)
    return time.perf_counter() - start


def times(
    pool: Any, operation: str, element: str, n: int, batch: int, **_: Any
) -> dict[str, float]:
    def normal(*shape: int) -> Any:
        return torch.randn(shape, dtype=getattr(torch, TYPES[element]), device="cuda")

    def in_jax(function: Any, *tensors: Any) -> Any:
        compiled, arrays = jax.jit(function), [jax.dlpack.from_dlpack(tensor) for tensor in tensors]
        return lambda: compiled(*arrays).block_until_ready()

    if operation == "eig":
        count = batch // SAMPLED_SHARE // CORES
        seconds = pool.map(eig_seconds, [(element, n, count)] * CORES, chunksize=1)
        return {"LAPACK": 1e3 * batch / sum(count / own for own in seconds)}
    if operation == "expm":
        a = normal(batch, n, n) / n
        runs = {
            "PyTorch": lambda: torch.linalg.matrix_exp(a),
            "JAX": in_jax(jax.scipy.linalg.expm, a),
        }
        return time_each(runs, operation)
    if operation == "tridiagonal":
        lower, middle, upper = (normal(batch, n) for _ in range(3))
        lower[:, 0] = upper[:, -1] = 0
        operands = lower, (middle.abs() + 4).to(middle.dtype), upper, normal(batch, n, 1)
        return time_each({"JAX": in_jax(jax.lax.linalg.tridiagonal_solve, *operands)}, operation)
    return {}


# The processes fork before this one opens the GPU.
with multiprocessing.get_context("fork").Pool(CORES) as workers:
    json.dump([times(workers, **row) for row in json.load(sys.stdin)], sys.stdout)
