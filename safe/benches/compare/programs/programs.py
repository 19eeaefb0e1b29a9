"""Times the twins of the whole programs: under `jax.jit`, and PyTorch's deterministic scatter.

Reads the rows of the `compare` benchmark as JSON on standard input, and prints each row's
milliseconds by peer. Small products and solves are written out, which XLA can fuse.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import jax.numpy as jnp  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from jax import lax, random
from timing import time_each

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")

# A function and its arguments.
Program = tuple[Callable[..., Any], list[Any]]


def normal(seed: Any, *shape: int) -> Any:
    return random.normal(random.key(seed) if isinstance(seed, int) else seed, shape, "f4")


def eye(n: int) -> Any:
    return jnp.eye(n, dtype="f4")


def product(a: Any, b: Any) -> Any:
    return (a[:, :, None] * b[None]).sum(1)


def solve(a: Any, b: Any) -> Any:
    """Gauss-Jordan elimination without pivoting."""
    n = len(a)
    rows = list(jnp.concatenate([a, b], 1))
    for k in range(n):
        top = rows[k] / rows[k][k]
        rows = [top if i == k else row - row[k] * top for i, row in enumerate(rows)]
    return jnp.stack(rows)[:, n:]


def smoother(steps: int, count: int) -> Program:
    def smooth(f: Any, z: Any, variances: Any) -> Any:
        def predict(x: Any, p: Any) -> Any:
            return product(f, x), product(product(f, p), f.T) + eye(4) * variances[0]

        def forward(belief: Any, position: Any) -> Any:
            x, p = predict(*belief)
            gain = solve(p[:2, :2] + eye(2) * variances[1], p[:2]).T
            filtered = x + product(gain, position - x[:2]), p - product(gain, p[:2])
            return filtered, filtered

        def backward(later: Any, filtered: Any) -> Any:
            (x, p), (next_x, next_p) = filtered, predict(*filtered)
            gain = solve(next_p, product(f, p)).T
            change = product(product(gain, later[1] - next_p), gain.T)
            smoothed = x + product(gain, later[0] - next_x), p + change
            return smoothed, smoothed

        last, history = lax.scan(forward, (jnp.zeros((4, 1), "f4"), eye(4) * 10), z)
        return lax.scan(backward, predict(*last), history, reverse=True)[1]

    motion = eye(4) + jnp.eye(4, k=2, dtype="f4")
    variances = jnp.tile(jnp.array([0.01, 0.25], "f4"), (count, 1))
    # Time is outermost, which spares JAX its transposes.
    return jax.vmap(smooth, (None, 1, 0), 1), [motion, normal(1, steps, count, 2, 1), variances]


def likelihood(steps: int, count: int) -> Program:
    def total(variances: Any, f: Any, z: Any) -> Any:
        def step(state: Any, position: Any) -> Any:
            x, p = product(f, state[0]), product(product(f, state[1]), f.T) + eye(4) * variances[0]
            s, innovation = p[:2, :2] + eye(2) * variances[1], position - x[:2]
            gain, volume = solve(s, p[:2]).T, s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
            surprise = jnp.log(volume) + (innovation * solve(s, innovation)).sum()
            return (
                x + product(gain, innovation),
                p - product(gain, p[:2]),
                state[2] - surprise / 2,
            ), None

        return lax.scan(step, (jnp.zeros((4, 1), "f4"), eye(4) * 10, jnp.float32(0)), z)[0][2]

    motion, measured, variances = smoother(steps, count)[1]
    return jax.vmap(forward_slopes(total), (0, None, 1)), [variances, motion, measured]


def forward_slopes(function: Callable[..., Any]) -> Callable[..., Any]:
    """The slopes in the first argument, and the value."""
    return jax.jacfwd(lambda *arguments: (function(*arguments),) * 2, has_aux=True)  # type: ignore[no-any-return]


def heston(dates: int, paths: int) -> Program:
    def step(state: Any, key: Any) -> Any:
        (price, variance, total), shocks = state, normal(key, 2, paths)
        positive = jnp.where(variance > 0, variance, 0)
        deviation = jnp.where(variance > 0, jnp.sqrt(positive / dates), 0)
        price = price * jnp.exp((0.03 - positive / 2) / dates + deviation * shocks[0])
        correlated = -0.7 * shocks[0] + 0.51**0.5 * shocks[1]
        variance = variance + (0.04 - positive) * 2 / dates + 0.3 * deviation * correlated
        return (price, variance, total + price), None

    def prices(today: Any, key: Any) -> Any:
        start = tuple(jnp.full(paths, value, "f4") for value in (*today, 0))
        price, _, total = lax.scan(step, start, random.split(key, dates))[0]
        return [jnp.maximum(underlying - 100, 0).mean() for underlying in (price, total / dates)]

    return prices, [jnp.array([100, 0.04], "f4"), random.key(1)]


def heston_slopes(dates: int, paths: int) -> Program:
    prices, arguments = heston(dates, paths)
    return forward_slopes(prices), arguments


def crank_nicolson(n: int, count: int) -> Program:
    def evolve(start: Any, rate: Any) -> Any:
        half_step = jnp.broadcast_to(jnp.exp(rate) / 4, start.shape)
        lower, upper = (-half_step).at[:, 0].set(0), (-half_step).at[:, -1].set(0)

        def step(_: Any, u: Any) -> Any:
            padded = jnp.pad(u, ((0, 0), (1, 1)))
            explicit = u + (padded[:, :-2] + padded[:, 2:] - 2 * u) * half_step
            return lax.linalg.tridiagonal_solve(
                lower, 1 + 2 * half_step, upper, explicit[..., None]
            )[..., 0]

        return lax.fori_loop(0, 20, step, start)

    return evolve, [normal(1, count, n), normal(2, count, 1)]


def robertson(_: int, count: int) -> Program:
    def integrate(rates: Any) -> Any:
        def slope(y: Any) -> Any:
            first, last = rates[2] * y[1] * y[2] - rates[0] * y[0], rates[1] * y[1] ** 2
            return jnp.stack([first, -first - last, last])

        def step(state: Any) -> Any:
            y, time, h = state
            h = jnp.minimum(h, 1e5 - time)
            w = jnp.eye(3) - jax.jacfwd(slope)(y) * h / (2 + 2**0.5)
            inverse, f0 = solve(w, jnp.eye(3)), slope(y)
            k1 = (inverse * f0).sum(1)
            f1 = slope(y + k1 * h / 2)
            k2 = (inverse * (f1 - k1)).sum(1) + k1
            trial = y + k2 * h
            k3 = (inverse * (slope(trial) - (k2 - f1) * (6 + 2**0.5) - (k1 - f0) * 2)).sum(1)
            allowed = jnp.maximum(abs(y), abs(trial)) * 1e-5 + 1e-9
            error = (abs(k1 - 2 * k2 + k3) / allowed).max() * h / 6
            next_h = h * jnp.clip(0.8 / jnp.cbrt(error), 0.2, 5)
            return jnp.where(error <= 1, trial, y), jnp.where(error <= 1, time + h, time), next_h

        return lax.while_loop(lambda state: state[1] < 1e5, step, (jnp.eye(3)[0], 0.0, 1e-6))[0]

    decades = random.uniform(random.key(1), (count, 3), "f8", -1, 1)
    return jax.vmap(integrate), [jnp.array([0.04, 3e7, 1e4]) * 10**decades]


def ilqr(knots: int, count: int) -> Program:
    def roll_out(start: Any, policy: Any) -> Any:
        def step(state: Any, knot: Any) -> Any:
            (x, cost), (old_x, old_torque, k, gain) = state, knot
            torque = jnp.clip(old_torque + k + (gain * (x - old_x)).sum(), -4, 4)
            later = x + jnp.stack([x[1], jnp.sin(x[0]) * 9.81 + torque]) * 0.05
            return (later, cost + (x * x).sum() + 0.1 * torque**2), (x, torque)

        (end, cost), (states, torques) = lax.scan(step, (start, jnp.float32(0)), policy)
        return states, torques, end, cost + 50 * (end * end).sum()

    def backward(damping: Any, value: Any, knot: Any) -> Any:
        (slope, curvature), (x, torque) = value, knot
        a = eye(2) + jnp.array([[0, 1], [jnp.cos(x[0]) * 9.81, 0]], "f4") * 0.05
        q_x, q_u = x + (a.T * slope).sum(1), 0.1 * torque + 0.05 * slope[1]
        left = product(a.T, curvature)
        q_xx, q_xu = eye(2) + product(left, a), 0.05 * left[:, 1]
        inverse = 1 / (0.05**2 * curvature[1, 1] + 0.1 + damping)
        k, gain = -q_u * inverse, -q_xu * inverse
        return (q_x + q_xu * k, q_xx + q_xu[:, None] * gain), (k, gain)

    def swing_up(start: Any) -> Any:
        def iterate(_: Any, state: Any) -> Any:
            best, damping = state
            terminal = best[2] * 50, eye(2) * 50
            gains = lax.scan(partial(backward, damping), terminal, best[:2], reverse=True)[1]
            trial = roll_out(start, best[:2] + gains)
            is_better = trial[3] < best[3]
            better = jax.tree.map(partial(jnp.where, is_better), trial, best)
            return better, jnp.where(is_better, damping * 0.5, damping * 4)

        nothing = (jnp.zeros((knots, 2), "f4"), jnp.zeros(knots, "f4"))
        resting = roll_out(start, nothing + nothing[::-1])
        return lax.fori_loop(0, 20, iterate, (resting, jnp.float32(1)))[0][1::2]

    return jax.vmap(swing_up), [normal(1, count, 2)]


def particle_filter(steps: int, count: int) -> Program:
    def step(x: Any, inputs: Any) -> Any:
        t, observed, (moving, resampling) = inputs[0], inputs[1], random.split(inputs[2])
        x = x / 2 + 25 * x / (x * x + 1) + 8 * jnp.cos(1.2 * t) + 3 * normal(moving, count)
        log_weights = -0.5 * (observed - x * x / 20) ** 2
        weights = jnp.exp(log_weights - log_weights.max())
        total = weights.sum()
        offsets = jnp.arange(count, dtype="f4") + random.uniform(resampling, (), "f4")
        parents = jnp.searchsorted(
            weights.cumsum(), offsets * (total / count), method="scan_unrolled"
        )
        return x[jnp.minimum(parents, count - 1)], (weights * x).sum() / total

    def means(key: Any, observed: Any) -> Any:
        inputs = jnp.arange(steps, dtype="f4"), observed, random.split(key, steps)
        return lax.scan(step, normal(key, count), inputs)[1]

    return means, [random.key(1), 5 * normal(2, steps) ** 2]


def mixture(components: int, count: int) -> Program:
    def fit(x: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            weights, means, covariances = state
            factors = jnp.linalg.cholesky(covariances)
            inverses = jax.vmap(solve, (0, None))(factors, eye(3))
            whitened = (inverses[..., None] * (x - means[..., None])[:, None]).sum(2)
            constants = jnp.log(weights) - jnp.log(jnp.linalg.diagonal(factors)).sum(1)
            shares = jax.nn.softmax(constants[:, None] - (whitened**2).sum(1) / 2, 0)
            totals = shares.sum(1)
            means = (shares[:, None] * x).sum(2) / totals[:, None]
            gaps = x - means[..., None]
            scatter = (shares[:, None, None] * gaps[:, :, None] * gaps[:, None]).sum(3)
            return totals / count, means, scatter / totals[:, None, None]

        equal = jnp.full(components, 1 / components, "f4")
        start = equal, x[:, :components].T, jnp.tile(eye(3), (components, 1, 1))
        return lax.fori_loop(0, 20, step, start)

    return fit, [normal(1, 3, count)]


def hamiltonian(n: int, count: int) -> Program:
    def energy(q: Any, p: Any) -> Any:
        return ((q * q - 1) ** 2 + p * p / 2).sum(0)

    def leapfrog(_: Any, state: Any) -> Any:
        q, p = state
        p = p + q * (1 - q * q) * 0.2
        q = q + p * 0.1
        return q, p + q * (1 - q * q) * 0.2

    def transition(state: Any, key: Any) -> Any:
        (q, mean), (moving, accepting) = state, random.split(key)
        p = normal(moving, n, count)
        end = lax.fori_loop(0, 10, leapfrog, (q, p), unroll=True)
        chance = random.uniform(accepting, (count,), "f4")
        q = jnp.where(jnp.log(chance) < energy(q, p) - energy(*end), end[0], q)
        return (q, mean + q * 0.01), None

    def sample(key: Any, start: Any) -> Any:
        return lax.scan(transition, (start, jnp.zeros_like(start)), random.split(key, 100))[0]

    return sample, [random.key(1), normal(2, n, count)]


def viterbi(steps: int, count: int) -> Program:
    def path(signal: Any, costs: Any) -> Any:
        def forward(so_far: Any, sample: Any) -> Any:
            routes = so_far[:, None] + costs
            misfit = (sample - (jnp.arange(8, dtype="f4") / 2 - 2)) ** 2 / 2
            return routes.min(0) + misfit, lax.argmin(routes, 0, "i4")

        def backward(state: Any, predecessors: Any) -> Any:
            return predecessors[state], state

        last, history = lax.scan(forward, jnp.zeros(8, "f4"), signal)
        return lax.scan(backward, lax.argmin(last, 0, "i4"), history, reverse=True)[1]

    return jax.vmap(path, (1, None), 1), [normal(1, steps, count), normal(2, 8, 8)]


def sinkhorn(n: int, count: int) -> Program:
    def cost(costs: Any) -> Any:
        kernel, ones = jnp.exp(-2 * costs), jnp.ones(n, "f4")

        def step(state: Any) -> Any:
            row_sums = (kernel * state[1]).sum(1)
            u = 1 / row_sums
            return u, 1 / (kernel * u[:, None]).sum(0), abs(state[0] * row_sums - 1).max()

        u, v, _ = lax.while_loop(lambda state: state[2] > 1e-4, step, (ones, ones, ones[0]))
        return (u[:, None] * kernel * costs * v).sum()

    return jax.vmap(cost), [normal(1, count, n, n)]


def scatter(sums: int, count: int, device: str) -> Callable[[], Any]:
    torch.use_deterministic_algorithms(True)
    values, indices = (
        torch.randn(count, device=device),
        torch.randint(sums, (count,), device=device),
    )
    return lambda: torch.zeros(sums, device=device).index_add_(0, indices, values)


def spots(side: int, count: int) -> Program:
    def spot(p: Any) -> Any:
        y, x = jnp.divmod(jnp.arange(side * side, dtype="f4"), side)
        return p[0] * jnp.exp(((x - p[1]) ** 2 + (y - p[2]) ** 2) * (-0.5 / p[3] ** 2)) + p[4]

    def fit(image: Any) -> Any:
        def evaluate(p: Any) -> Any:
            slopes, values = forward_slopes(spot)(p)
            residual = (image - values)[:, None]
            return p, (residual**2).sum(), product(slopes.T, slopes), product(slopes.T, residual)

        def step(_: Any, state: Any) -> Any:
            best, damping = state
            trial = evaluate(best[0] + solve(best[2] * (1 + eye(5) * damping), best[3])[:, 0])
            is_better = trial[1] < best[1]
            better = jax.tree.map(partial(jnp.where, is_better), trial, best)
            return better, jnp.where(is_better, damping * 0.1, damping * 10)

        return lax.fori_loop(0, 10, step, (evaluate(typical), jnp.float32(0.1)))[0][0]

    typical = jnp.array([10, 5, 5, 1.5, 1], "f4")
    images = jax.vmap(spot)(typical + 0.2 * normal(1, count, 5))
    return jax.vmap(fit), [images + 0.1 * normal(2, count, side * side)]


def recurrence(steps: int, count: int) -> Program:
    def energy(weights: Any) -> Any:
        def step(_: Any, x: Any) -> Any:
            return x + (jnp.tanh((weights * 0.2 * x).sum(1)) - x + 0.1) * 0.01

        return (lax.fori_loop(0, steps, step, jnp.full(10, 0.5, "f4")) ** 2).sum()

    return jax.vmap(energy), [normal(1, count, 10, 10)]


def recurrence_gradient(steps: int, count: int) -> Program:
    energies, arguments = recurrence(steps, count)
    return jax.value_and_grad(lambda weights: energies(weights).sum()), arguments


def process_gradient(n: int, _: int) -> Program:
    def loss(p: Any, x: Any, y: Any) -> Any:
        kernel = p[0] * jnp.exp(-0.5 * ((x[:, None] - x) / p[1]) ** 2)
        factor = jnp.linalg.cholesky(kernel + p[2] * jnp.eye(n))
        return (
            y @ jax.scipy.linalg.cho_solve((factor, True), y) / 2 + jnp.log(factor.diagonal()).sum()
        )

    return jax.value_and_grad(loss), [jnp.array([1, 0.5, 0.1]), *normal(1, 2, n).astype("f8")]


def logistic(samples: int, count: int) -> Program:
    def fit(signed: Any) -> Any:
        def loss(w: Any) -> Any:
            return jnp.log1p(jnp.exp(-(signed * w).sum(1))).sum() + (w * w).sum() / 2

        def step(_: Any, w: Any) -> Any:
            hessian, slope = forward_slopes(jax.grad(loss))(w)
            return w - solve(hessian, slope[:, None])[:, 0]

        return lax.fori_loop(0, 8, step, jnp.zeros(4, "f4"))

    return jax.vmap(fit), [normal(1, count, samples, 4)]


def stress(n: int, count: int) -> Program:
    def energy(f: Any) -> Any:
        u, _, vt = jnp.linalg.svd(f, full_matrices=False)
        return ((f - product(u, vt)) ** 2).sum() + (jnp.linalg.det(f) - 1) ** 2

    return jax.vmap(jax.value_and_grad(energy)), [eye(n) + 0.1 * normal(1, count, n, n)]


PROGRAMS = [
    smoother,
    heston,
    robertson,
    ilqr,
    particle_filter,
    mixture,
    hamiltonian,
    viterbi,
    sinkhorn,
    crank_nicolson,
]
PROGRAMS += [
    likelihood,
    heston_slopes,
    spots,
    recurrence,
    recurrence_gradient,
    process_gradient,
    logistic,
    stress,
]


def times(operation: str, n: int, batch: int, **_: Any) -> dict[str, float]:
    place, _separator, name = operation.partition("program ")
    if name == "scatter":
        return time_each({"PyTorch": scatter(n, batch, "cpu" if place else "cuda")}, operation)
    for program in PROGRAMS:
        if program.__name__ == name.replace(" ", "_"):
            with jax.default_device(jax.devices("cpu" if place else "cuda")[0]):
                function, arguments = program(n, batch)
                run = partial(jax.jit(function), *arguments)
                return time_each({"jax.jit": partial(finished, run)}, operation)
    return {}


def finished(run: Callable[[], Any]) -> Any:
    return jax.block_until_ready(run())


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
