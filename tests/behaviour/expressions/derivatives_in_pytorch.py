"""Prints PyTorch's gradients for the test beside this file, which passes it a matrix as JSON."""

import json
import sys

import torch
from torch import linalg


def qr(a):
    q, r = linalg.qr(a[:, 1:])
    signs = r.diagonal().sgn().detach()
    return (q * signs) @ (r / signs[:, None]) ** 2


def eigh(a):
    values, vectors = linalg.eigh(a + a.mH)
    return vectors.abs() ** 2 * values


def svd(a):
    u, values, vh = linalg.svd(a[:, 1:], full_matrices=False)
    return (u * values.log()) @ vh


FUNCTIONS = {
    "solve": lambda a: linalg.solve(a, a.T),
    "inverse": linalg.inv,
    "triangular": lambda a: linalg.solve_triangular(a.triu(), a.T, upper=True),
    "determinant": lambda a: linalg.det(a / len(a)).reshape(1, 1),
    "log_determinant": lambda a: torch.mul(*linalg.slogdet(a)).reshape(1, 1),
    "lu": lambda a: torch.add(*linalg.lu(a)[1:]),
    "cholesky": lambda a: linalg.cholesky(a @ a.mH),
    "qr": qr,
    "least_squares": lambda a: linalg.lstsq(a[:, 1:], a[:, :1]).solution,
    "pseudo_inverse": lambda a: linalg.pinv(a[1:]),
    "eigh": eigh,
    "svd": svd,
}


def gradient(function, a):
    a = a.clone().requires_grad_()
    value = function(a)
    rows, cols = (torch.arange(extent, dtype=torch.float64) for extent in value.shape)
    (value * (rows[:, None] + 3 * cols + 1).sin()).real.sum().backward()
    return torch.view_as_real(a.grad.to(torch.complex128).resolve_conj()).tolist()


n, is_complex, entries = json.loads(sys.argv[1])
matrix = torch.view_as_complex(torch.tensor(entries, dtype=torch.float64)).reshape(n, n)
matrix = matrix if is_complex else matrix.real
json.dump({name: gradient(function, matrix) for name, function in FUNCTIONS.items()}, sys.stdout)
