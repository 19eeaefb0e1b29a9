"""Times `torch.compile` and `jax.jit` on the twins of the examples.

Reads the rows of the `compare` benchmark as JSON on standard input, and prints each row's
milliseconds by peer. Each twin follows its example's method.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from timing import Runs, time_each
from ways import Library, compiled, normal

jax.config.update("jax_enable_x64", True)

# Above order 32, PyTorch's eigh takes one matrix after another. So a few analyses are timed, and stand for all.
SAMPLED_ANALYSES = 500


def register(way: Library, p: Any, q: Any) -> tuple[Any, ...]:
    """The points of a patch are its rows."""
    xp, product = way.xp, way.product
    p_centre, q_centre = p.mean(-2, keepdims=True), q.mean(-2, keepdims=True)
    p, q = p - p_centre, q - q_centre
    surface_normal = way.eigh(product(p.mT, p))[1][..., 0]
    u, _, vh = xp.linalg.svd(product(q.mT, p))
    nearest, least = product(u, vh), u[..., 2:] * vh[..., 2:, :]
    volume = (xp.linalg.cross(nearest[:, 0], nearest[:, 1]) * nearest[:, 2]).sum(-1)
    rotation = xp.where(volume[:, None, None] < 0, nearest - 2 * least, nearest)
    return surface_normal, rotation, q_centre - product(p_centre, rotation.mT)


def curve(xp: Any, parameters: Any, t: Any) -> tuple[Any, Any]:
    """The logistic curve, and the transpose of its Jacobian."""
    base, rise, centre, steepness = (parameters[:, k] for k in range(4))
    share = 1 / (xp.exp((centre - t) * steepness) + 1)
    slope = rise * share * (1 - share)
    derivatives = [xp.ones_like(share), share, slope * -steepness, slope * (t - centre)]
    return base + rise * share, xp.stack(derivatives, -2)


def fit_step(way: Library, parameters: Any, damping: Any, t: Any, y: Any) -> tuple[Any, ...]:
    xp = way.xp

    def cost(model: Any) -> Any:
        return ((y - model) ** 2).sum(-1)[:, None, None]

    model, transposed = curve(xp, parameters, t)
    curvature = way.product(transposed, transposed.mT)
    gradient = way.product(transposed, (y - model)[..., None])
    scales = xp.linalg.diagonal(curvature)[..., None]
    has_converged = (abs(gradient) <= xp.sqrt(scales * cost(model)) * 0.01).all(-2)[:, None]
    trial = parameters + way.solve(curvature + way.eye(4) * scales * damping, gradient)
    is_better = (cost(curve(xp, trial, t)[0]) < cost(model)) & ~has_converged
    damping = xp.where(is_better, damping * 0.1, damping * 10)
    return xp.where(is_better, trial, parameters), damping, has_converged


def regress(way: Library, x: Any, y: Any) -> tuple[Any, ...]:
    """The variables are rows, so that the QR factorisation needs no transposing copy."""
    xp, samples, unknowns = way.xp, x.shape[1], x.shape[0] + 1
    r = way.r(xp.concatenate([xp.ones_like(y), x, y]).mT)
    sides = xp.concatenate([way.eye(unknowns), r[:-1, -1:]], -1)
    solved = way.solve_upper(r[:-1, :-1], sides)
    noise = abs(r[-1, -1]) / (samples - unknowns) ** 0.5
    standard_errors = xp.linalg.vector_norm(solved[:, :-1], axis=-1) * noise
    _, values, vh = xp.linalg.svd(r[1:-1, 1:-1])
    return solved[:, -1], standard_errors, values / (samples - 1) ** 0.5, vh


def analyse(way: Library, x: Any, observed: Any, neighbours: Any, taper: Any) -> Any:
    xp, freedom = way.xp, x.shape[-1] - 1
    mean = x.mean(-1, keepdims=True)
    local = (xp.concatenate([x, observed], -1) - mean)[neighbours]
    spread, innovation = local[..., :-1], local[..., -1:]
    weighted = (spread * taper).mT
    w, v = way.eigh(weighted @ spread + way.eye(freedom + 1) * (freedom / 1.05))
    anomalies = (x - mean)[:, None] @ v
    projected = (weighted @ innovation).mT @ v
    correction = (anomalies * projected / w[:, None]).sum(-1)
    return mean + correction + ((anomalies * xp.sqrt(freedom / w)[:, None]) @ v.mT)[:, 0]


def point_clouds(points: int, batch: int) -> Runs:
    return compiled(register, [normal(batch, points, 3), normal(batch, points, 3)], unrolls=True)


def curve_fit(samples: int, batch: int) -> Runs:
    guess = torch.tensor([[0.5], [2.0], [0.0], [2.0]], device="cuda").repeat(batch, 1, 1)
    t = torch.arange(samples, device="cuda") / 8 - 4
    y = curve(torch, guess + 0.2 * normal(batch, 4, 1), t)[0] + 0.02 * normal(batch, samples)

    def ten_steps(step: Callable[..., Any], parameters: Any, damping: Any, *data: Any) -> Any:
        for _ in range(10):
            parameters, damping, has_converged = step(parameters, damping, *data)
        return parameters, has_converged

    damping = torch.full((batch, 1, 1), 0.1, device="cuda")
    return compiled(fit_step, [guess, damping, t, y], unrolls=True, drive=ten_steps)


def regression(variables: int, samples: int) -> Runs:
    operands = [normal(rows, samples).double() for rows in (variables, 1)]
    return compiled(regress, operands, unrolls=False)


def ensemble_filter(members: int, points: int) -> Runs:
    offsets = torch.arange(-12, 13, device="cuda")
    neighbours = (torch.arange(points, device="cuda")[:, None] + offsets) % points
    taper = torch.exp(-0.5 * (offsets[:, None] / 6) ** 2)
    operands = [normal(points, members), normal(points, 1), neighbours, taper]
    return compiled(analyse, operands, unrolls=False)


def mimo(senders: int, batch: int) -> Runs:
    """The compilers do little for complex numbers, so this takes each of PyTorch's ways to solve."""
    solvers: dict[str, Callable[[Any, Any], Any]] = {
        "PyTorch solve": lambda a, b: torch.linalg.solve_ex(a, b)[0],
        "PyTorch inverse": lambda a, b: torch.linalg.inv_ex(a)[0] @ b,
        "PyTorch Cholesky": lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky_ex(a)[0]),
    }
    h, y = (
        torch.randn(batch, 16, cols, dtype=torch.complex64, device="cuda") for cols in (senders, 1)
    )
    noise = 0.1 * torch.eye(senders, dtype=torch.complex64, device="cuda")

    def detect(solve: Callable[[Any, Any], Any]) -> Any:
        return solve(torch.baddbmm(noise, h.mH, h), h.mH @ y)

    return {peer: partial(detect, solve) for peer, solve in solvers.items()}


def times(operation: str, n: int, batch: int, **_: Any) -> dict[str, float]:
    if operation == "ensemble filter":
        few = ensemble_filter(n, SAMPLED_ANALYSES)
        sample = time_each({"torch.compile": few["torch.compile"]}, operation)
        in_jax = time_each({"jax.jit": ensemble_filter(n, batch)["jax.jit"]}, operation)
        return {peer: time * batch / SAMPLED_ANALYSES for peer, time in sample.items()} | in_jax
    problems: dict[str, Callable[[int, int], Runs]] = {
        "point clouds": point_clouds,
        "curve fit": curve_fit,
        "regression": regression,
        "mimo": mimo,
    }
    return time_each(problems[operation](n, batch), operation) if operation in problems else {}


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
