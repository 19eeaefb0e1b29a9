"""Times PyTorch, `torch.compile` and `jax.jit` on the twins of `common/steps.rs`.

Reads the rows of the `compare` benchmark as JSON on standard input, and prints each row's
milliseconds by peer. Each step is written once, for a module `xp` that is `torch` or `jax.numpy`.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from timing import median_milliseconds

jax.config.update("jax_default_matmul_precision", "highest")

Runs = dict[str, Callable[[], Any]]


class Library:
    """Products and solves as the library offers them."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def eye(self, n: int) -> Any:
        return torch.eye(n, device="cuda") if self.xp is torch else self.xp.eye(n)

    def product(self, a: Any, b: Any) -> Any:
        return a @ b

    def solve(self, a: Any, b: Any) -> Any:
        return torch.linalg.solve_ex(a, b)[0] if self.xp is torch else self.xp.linalg.solve(a, b)


class Unrolled(Library):
    """Products and solves written out by hand, which the compilers can fuse. They do not pivot."""

    def product(self, a: Any, b: Any) -> Any:
        return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)

    def solve(self, a: Any, b: Any) -> Any:
        n = a.shape[-1]
        rows = [self.xp.concatenate([a[:, k], b[:, k]], -1) for k in range(n)]
        for k in range(n):
            top = rows[k] / rows[k][:, k, None]
            rows = [top if i == k else row - row[:, k, None] * top for i, row in enumerate(rows)]
        return self.xp.stack(rows, -2)[..., n:]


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


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda")


def in_jax(operands: list[Any]) -> list[Any]:
    torch.cuda.synchronize()
    return [jax.dlpack.from_dlpack(operand) for operand in operands]


def peers(step: Callable[..., Any], operands: list[Any]) -> Runs:
    """`torch.compile` cannot fuse across its library's products and solves, so it gets them unrolled."""
    compiled = torch.compile(partial(step, Unrolled(torch)), dynamic=False)
    for_jax = in_jax(operands)

    def jitted(way: Library) -> Callable[[], Any]:
        function = jax.jit(partial(step, way))
        return lambda: jax.block_until_ready(function(*for_jax))

    return {
        "PyTorch": lambda: step(Library(torch), *operands),
        "torch.compile, unrolled": lambda: compiled(*operands),
        "jax.jit": jitted(Library(jax.numpy)),
        "jax.jit, unrolled": jitted(Unrolled(jax.numpy)),
    }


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
    compiled = torch.compile(partial(control_step, Library(torch)), mode="reduce-overhead")
    jitted, for_jax = jax.jit(partial(control_step, Library(jax.numpy))), in_jax(fixed)
    return {
        "PyTorch": lambda: control_step(Library(torch), *fixed, measured.cuda())[3].cpu(),
        "torch.compile": lambda: compiled(*fixed, measured.cuda())[3].cpu(),
        "jax.jit": lambda: jax.device_get(jitted(*for_jax, measured.numpy())[3]),
    }


def exponential(n: int) -> Runs:
    a = normal(n, n)
    compiled, jitted, (for_jax,) = torch.compile(torch.exp), jax.jit(jax.numpy.exp), in_jax([a])
    return {
        "PyTorch": a.exp,
        "torch.compile": lambda: compiled(a),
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
    found = {}
    for peer, run in problems.get(operation, dict)().items():
        try:
            # A graph is recorded only after some calls.
            for _call in range(3):
                run()
            found[peer] = median_milliseconds(run)
        except RuntimeError as error:
            print(f"{peer} fails at {operation}: {error}", file=sys.stderr)
    return found


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
