"""Times PyTorch, `torch.compile` and `jax.jit` on the twins of `common/steps.rs`.

Reads the rows of the `compare` benchmark as JSON on standard input, and prints each row's
milliseconds by peer. Each step is written once, for a module `xp` that is `torch` or `jax.numpy`.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from timing import Runs, time_each
from ways import Library, compiled, in_jax, normal


def kalman_step(way: Library, f: Any, h: Any, x: Any, p: Any, z: Any) -> tuple[Any, Any]:
    product = way.product
    x, p = product(f, x), product(product(f, p), f.mT) + 0.01 * way.eye(f.shape[-1])
    hp = product(h, p)
    gain = way.solve(product(hp, h.mT) + 0.25 * way.eye(h.shape[-2]), hp).mT
    return x + product(gain, z - product(h, x)), p - product(gain, hp)


def fit_step(way: Library, parameters: Any, damping: Any, t: Any, y: Any) -> tuple[Any, Any]:
    xp = way.xp

    def peak(parameters: Any) -> tuple[Any, Any]:
        height, centre, width, base = (parameters[:, k] for k in range(4))
        distance = (t - centre) / width
        bell = xp.exp(-0.5 * distance * distance)
        slope = height * bell * distance / width
        jacobian = xp.stack([bell, slope, slope * distance, xp.ones_like(bell)], -2)
        return y - (height * bell + base), jacobian

    residual, transposed = peak(parameters)
    normal_matrix = way.product(transposed, transposed.mT) + way.eye(4) * damping
    trial = parameters + way.solve(normal_matrix, way.product(transposed, residual[..., None]))
    is_better = ((peak(trial)[0] ** 2).sum(-1) < (residual**2).sum(-1))[:, None, None]
    return xp.where(is_better, trial, parameters), damping * xp.where(is_better, 0.1, 10.0)


def control_step(way: Library, *operands: Any) -> tuple[Any, ...]:
    a, b, h, x, p, s, u, z = operands
    product = way.product
    pushed = product(b, u)
    x, p = kalman_step(way, a, h, x, p, z - product(h, pushed))
    x, bs = x + pushed, product(b.mT, s)
    gain = way.solve(product(bs, b) + way.eye(4), product(bs, a))
    s = product(product(a.mT, s), a - product(b, gain)) + way.eye(12)
    return x, p, s, -product(gain, x)


def peers(step: Callable[..., Any], operands: list[Any]) -> Runs:
    eager: Runs = {"PyTorch": lambda: step(Library(torch), *operands)}
    return eager | compiled(step, operands, unrolls=True)


def kalman(batch: int, models: int) -> Runs:
    root = normal(batch, 6, 6)
    f, h = normal(models, 6, 6), normal(models, 3, 6)
    return peers(kalman_step, [f, h, normal(batch, 6, 1), root @ root.mT, normal(batch, 3, 1)])


def fit(batch: int) -> Runs:
    guess = torch.tensor([[2.0], [0.0], [1.0], [0.5]], device="cuda").repeat(batch, 1, 1)
    t = torch.arange(64, device="cuda") / 8 - 4
    y = 2 * torch.exp(-0.5 * t * t) + 0.5 + 0.1 * normal(batch, 64)
    return peers(fit_step, [guess, torch.ones(batch, 1, 1, device="cuda"), t, y])


def control(batch: int) -> Runs:
    """Each run uploads the measurements and downloads the commands."""
    eye = torch.eye(12, device="cuda").repeat(batch, 1, 1)
    model = [0.2 * normal(batch, 12, 12), 0.3 * normal(batch, 12, 4), 0.3 * normal(batch, 6, 12)]
    fixed = [*model, normal(batch, 12, 1), eye, eye.clone(), normal(batch, 4, 1)]
    measured = torch.randn(batch, 6, 1)
    graphed = torch.compile(partial(control_step, Library(torch)), mode="reduce-overhead")
    jitted, for_jax = jax.jit(partial(control_step, Library(jax.numpy))), in_jax(fixed)
    return {
        "PyTorch": lambda: control_step(Library(torch), *fixed, measured.cuda())[3].cpu(),
        "torch.compile": lambda: graphed(*fixed, measured.cuda())[3].cpu(),
        "jax.jit": lambda: jax.device_get(jitted(*for_jax, measured.numpy())[3]),
    }


def exponential(n: int) -> Runs:
    a = normal(n, n)
    fused, jitted, (for_jax,) = torch.compile(torch.exp), jax.jit(jax.numpy.exp), in_jax([a])
    return {
        "PyTorch": a.exp,
        "torch.compile": lambda: fused(a),
        "jax.jit": lambda: jitted(for_jax).block_until_ready(),
    }


def times(operation: str, n: int, batch: int, **_: Any) -> dict[str, float]:
    problems: dict[str, Callable[[], Runs]] = {
        "fused kalman": lambda: kalman(batch, batch),
        "fused kalman with a shared model": lambda: kalman(batch, 1),
        "fused fit": lambda: fit(batch),
        "control step": lambda: control(batch),
        "map of exp": lambda: exponential(n),
    }
    # A graph is recorded only after some calls.
    return time_each(problems.get(operation, dict)(), operation, warm_ups=3)


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
