"""Fits the polynomials of the portable random distributions, and prints them as Rust.

The output is safe/src/backend/philox/coefficients.rs. The sequence of numbers is a promise, so
those coefficients never change; this script records where they came from. Needs mpmath.
"""

import struct
from collections.abc import Callable

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 80
Curve = Callable[[mp.mpf], mp.mpf]
NEAR_ZERO = mp.mpf("1e-20")


def log_tail(f: mp.mpf) -> mp.mpf:
    """log(1 + f) = f + f² P(f)."""
    return (mp.log1p(f) - f) / f**2


def sine(square: mp.mpf) -> mp.mpf:
    """sin(πx/2) = x P(x²)."""
    return mp.sinpi(mp.sqrt(square) / 2) / mp.sqrt(square)


def cosine_tail(square: mp.mpf) -> mp.mpf:
    """cos(πx/2) = 1 + x² P(x²)."""
    return (mp.cospi(mp.sqrt(square) / 2) - 1) / square


def exp_tail(r: mp.mpf) -> mp.mpf:
    """exp(r) = 1 + r P(r)."""
    return mp.expm1(r) / r if abs(r) > NEAR_ZERO else mp.mpf(1)


# Name, curve, interval, and the number of terms in f32 and f64.
FITS: list[tuple[str, Curve, tuple[float, float], tuple[int, int]]] = [
    ("LOG", log_tail, (-0.293, 0.4143), (8, 20)),
    ("SIN", sine, (0.0, 0.25), (4, 7)),
    ("COS", cosine_tail, (0.0, 0.25), (4, 7)),
    ("EXP", exp_tail, (-0.3467, 0.3467), (6, 11)),
]


def shortest(value: float, kind: str) -> str:
    """The fewest digits that read back as the same number of that type."""
    if kind == "f64":
        return repr(value)
    texts = (f"{value:.{digits}e}" for digits in range(1, 9))
    bits = struct.pack("f", value)
    return next(text for text in texts if struct.pack("f", float(text)) == bits)


def main() -> None:
    print("//! Chebyshev fits from `build/fit_polynomials.py`, the highest power first.")
    print("\n#![allow(clippy::approx_constant)]\n")
    for name, curve, interval, terms in FITS:
        for kind, count in zip(("f32", "f64"), terms, strict=True):
            fit = mp.chebyfit(curve, interval, count)
            values = ", ".join(shortest(float(value), kind) for value in fit)
            print(f"pub(super) const {name}_{kind.upper()}: &[{kind}] = &[{values}];")


if __name__ == "__main__":
    main()
