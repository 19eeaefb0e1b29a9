"""Lets a step be written once, for a module `xp` that is `torch` or `jax.numpy`, and compiles it."""

import operator
import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from timing import Runs

jax.config.update("jax_default_matmul_precision", "highest")


class Library:
    """Products, solves and factorisations as the library offers them."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def eye(self, n: int) -> Any:
        return torch.eye(n, device="cuda") if self.xp is torch else self.xp.eye(n, dtype="f4")

    def product(self, a: Any, b: Any) -> Any:
        return a @ b

    def solve(self, a: Any, b: Any) -> Any:
        return torch.linalg.solve_ex(a, b)[0] if self.xp is torch else self.xp.linalg.solve(a, b)

    def solve_upper(self, a: Any, b: Any) -> Any:
        if self.xp is torch:
            return torch.linalg.solve_triangular(a, b, upper=True)
        return jax.lax.linalg.triangular_solve(a, b, left_side=True)

    def eigh(self, a: Any) -> Any:
        if self.xp is not torch:
            return self.xp.linalg.eigh(a, symmetrize_input=False)
        # PyTorch refuses a batch of 2¹⁶.
        parts = [torch.linalg.eigh(part) for part in a.split(1 << 15)]
        return parts[0] if len(parts) == 1 else [torch.cat(results) for results in zip(*parts)]

    def r(self, a: Any) -> Any:
        """The triangle of a QR factorisation, without Q."""
        result = self.xp.linalg.qr(a, mode="r")
        return result.R if self.xp is torch else result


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


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda")


def in_jax(operands: list[Any]) -> list[Any]:
    torch.cuda.synchronize()
    return [jax.dlpack.from_dlpack(operand) for operand in operands]


def compiled(
    step: Callable[..., Any],
    operands: list[Any],
    *,
    unrolls: bool,
    drive: Callable[..., Any] = operator.call,
) -> Runs:
    """Runs under both compilers. `drive` gets the compiled step, and then the operands.

    `torch.compile` cannot fuse across its library's products and solves, so it gets small ones unrolled.
    """
    name, way = ("torch.compile, unrolled", Unrolled) if unrolls else ("torch.compile", Library)
    in_torch, for_jax = torch.compile(partial(step, way(torch)), dynamic=False), in_jax(operands)

    def jitted(way: type[Library]) -> Callable[[], Any]:
        function = jax.jit(partial(step, way(jax.numpy)))
        return lambda: jax.block_until_ready(drive(function, *for_jax))

    runs = {name: lambda: drive(in_torch, *operands), "jax.jit": jitted(Library)}
    return runs | ({"jax.jit, unrolled": jitted(Unrolled)} if unrolls else {})
