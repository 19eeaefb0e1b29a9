"""Times PyTorch for the `survey` benchmark, on contiguous tensors of the same shapes as ours.

Reads the cases and their operands' shapes as JSON on standard input, and prints their milliseconds.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found]
from timing import TYPES, median_milliseconds

linalg = torch.linalg
Run = Callable[[], Any]


def from_lu(operation: str, a: Any, b: Any) -> Run:
    lu, pivots, _ = linalg.lu_factor_ex(a)
    identity = torch.eye(a.shape[-1], dtype=a.dtype, device="cuda").expand_as(a)
    if operation == "rcond":
        return lambda: linalg.cond(a, 1).cpu()
    return lambda: linalg.lu_solve(lu, pivots, b if operation == "lu-solve" else identity)


def from_cholesky(operation: str, a: Any, b: Any) -> Run:
    factor = linalg.cholesky(a)
    if operation == "cholesky-solve":
        return lambda: torch.cholesky_solve(b, factor)
    return lambda: torch.cholesky_inverse(factor)


def from_qr(operation: str, a: Any, b: Any) -> Run:
    factors, taus = torch.geqrf(a)
    if operation == "form-q":
        return lambda: linalg.householder_product(factors[..., : taus.shape[-1]], taus)
    return lambda: torch.ormqr(factors, taus, b, transpose=True)


def prepare(case: dict[str, Any], shapes: list[list[int]]) -> Run:
    operation, batch = case["operation"], case["batch"]

    def normal(shape: list[int]) -> Any:
        # PyTorch has faster paths for an operand without a batch.
        extents = shape[1:] if shape[0] == 1 else shape
        return torch.randn(extents, dtype=getattr(torch, TYPES[case["element"]]), device="cuda")

    a, b = map(normal, shapes)
    if operation.startswith("cholesky"):
        a = a + a.mH
    if operation.startswith(("cholesky", "triangular")):
        a.diagonal(dim1=-2, dim2=-1).add_(2 * case["rows"] + 20)
    is_adjoint = case["is_adjoint"]
    a, b = a.mH if is_adjoint[0] else a, b.mH if is_adjoint[1] else b

    if operation in ("lu-solve", "lu-inverse", "rcond"):
        return from_lu(operation, a, b)
    if operation in ("cholesky-solve", "cholesky-inverse"):
        return from_cholesky(operation, a, b)
    if operation in ("apply-q", "least-squares") and batch > 1:
        a, b = a.expand(batch, -1, -1), b.expand(batch, -1, -1)
    if operation in ("form-q", "apply-q"):
        return from_qr(operation, a, b)
    if operation == "gemm":
        out = normal([batch, case["rows"], case["cols"]])
        if batch == 1:
            return lambda: out.addmm_(a, b, beta=0.5, alpha=2)
        left, right = a.expand(batch, -1, -1), b.expand(batch, -1, -1)
        return lambda: out.baddbmm_(left, right, beta=0.5, alpha=2)
    if operation == "expm":
        a = a / case["rows"]
    if operation == "banded":
        # PyTorch has only the dense solve.
        a = torch.diag_embed(a[..., 0]) + 3 * case["cols"] * torch.eye(case["rows"], device="cuda")
    if operation == "solve":
        # With a batch axis, a square right-hand side cannot be mistaken for a batch of vectors.
        b = b.expand(batch, -1, -1) if batch > 1 else b
    batched = a.reshape(-1, *a.shape[-2:]) if operation == "mean-batch" else a
    runs: dict[str, Run] = {
        "inverse": lambda: linalg.inv_ex(a),
        "solve": lambda: linalg.solve_ex(a, b),
        "lu": lambda: linalg.lu_factor_ex(a),
        "cholesky": lambda: linalg.cholesky_ex(a),
        "triangular-solve": lambda: linalg.solve_triangular(a, b, upper=is_adjoint[0]),
        "determinant": lambda: linalg.det(a),
        "log-determinant": lambda: linalg.slogdet(a),
        "qr": lambda: torch.geqrf(a),
        "least-squares": lambda: linalg.lstsq(a, b),
        # PyTorch's `lstsq` is wrong on these.
        "deficient-fit": lambda: linalg.pinv(a) @ b,
        "eigh": lambda: linalg.eigh(a),
        "eigvalsh": lambda: linalg.eigvalsh(a),
        "svd": lambda: linalg.svd(a, full_matrices=False),
        "singular-values": lambda: linalg.svdvals(a),
        "pseudo-inverse": lambda: linalg.pinv(a),
        "full-svd": lambda: linalg.svd(a),
        "eig": lambda: linalg.eig(a),
        "eigvals": lambda: linalg.eigvals(a),
        "expm": lambda: linalg.matrix_exp(a),
        "banded": lambda: linalg.solve_ex(a, b),
        "product": lambda: a @ b,
        "add": lambda: a + b,
        "scaled": lambda: 2 * a,
        "diagonal": lambda: torch.diagonal_copy(a, dim1=-2, dim2=-1),
        "transpose": lambda: a.mT.clone(memory_format=torch.contiguous_format),
        "sum-all": lambda: a.sum(),
        "sum-rows": lambda: a.sum(-2),
        "sum-cols": lambda: a.sum(-1),
        "mean-batch": lambda: batched.mean(0),
        "norm-one": lambda: linalg.matrix_norm(a, 1),
        "norm-infinity": lambda: linalg.matrix_norm(a, torch.inf),
        "norm-frobenius": lambda: linalg.matrix_norm(a),
        "norm-max": lambda: linalg.vector_norm(a, torch.inf, dim=(-2, -1)),
        "uniform": lambda: a.uniform_(),
        "normal": lambda: a.normal_(),
    }
    return runs[operation]


def takes_minutes(case: dict[str, Any]) -> bool:
    """Whether PyTorch would call cuSOLVER once for each matrix of a large batch."""
    operation, rows = case["operation"], case["rows"]
    has_no_batched_routine = operation in ("form-q", "apply-q") or (
        operation in ("qr", "least-squares") and (rows > 256 or rows < case["cols"])
    )
    return has_no_batched_routine and case["batch"] > 1000


def milliseconds(case: dict[str, Any], shapes: list[list[int]]) -> float | None:
    if takes_minutes(case):
        return None
    try:
        return median_milliseconds(prepare(case, shapes))
    except RuntimeError as error:
        print(f"PyTorch fails at {case}: {error}", file=sys.stderr)
        return None


# MAGMA prints advice to standard output, which must hold nothing but the answer.
answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
with answer:
    json.dump([milliseconds(*question) for question in json.load(sys.stdin)], answer)
