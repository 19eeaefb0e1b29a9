"""Prints exponentials.json: hard matrices and their exponentials from mpmath, to 80 digits before rounding.

Every entry of a matrix is exact in single precision.
"""

import json
import random
import struct

import mpmath

mpmath.mp.dps = 80
random.seed(1)


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def square(n, entry):
    return [[single(entry(row, col)) for col in range(n)] for row in range(n)]


def generator(n, rate):
    """The rates are multiples of 2⁻⁸ below 2¹³, so that each row adds up to exactly zero."""
    rates = [
        [0 if row == col else round(rate(row, col) * 256) / 256 for col in range(n)]
        for row in range(n)
    ]
    return square(n, lambda row, col: -sum(rates[row]) if row == col else rates[row][col])


# Each has the roundings that are allowed, in units of the norm or of each entry.
CASES = [
    ("a fast decay into a faster one", [[-247.04, 0], [6283.2, -6283.2]], "entry", 2000),
    ("a large corner", [[1, 1e8], [0, -1]], "entry", 30),
    ("a large corner beside close values", [[1, 1e8], [0, 1.0001]], "entry", 60),
    ("slow beside fast", [[-1e-3, 0, 0], [1e-3, -1e7, 0], [0, 1e7, -1e-2]], "entry", 60),
    ("a corner near the top of the range", [[-1, 1e30], [0, -2]], "entry", 200),
    ("Moler and Van Loan's hump", [[-49, 24], [-64, 31]], "norm", 2000),
    ("nilpotent", square(7, lambda row, col: 100 * (col == row + 1)), "entry", 30),
    ("nilpotent and full", [[1000, -1000], [1000, -1000]], "norm", 4),
    (
        "a Jordan block",
        square(9, lambda row, col: 5 * (col == row + 1) - 3 * (col == row)),
        "entry",
        100,
    ),
    (
        "triangular",
        square(6, lambda row, col: random.gauss(0, 1 + 50 * (col > row)) * (col >= row)),
        "norm",
        60,
    ),
    ("many turns", [[0, -100], [100, 0]], "norm", 400),
    ("a Markov generator", generator(8, lambda row, col: random.random()), "entry", 100),
    (
        "a stiff Markov chain",
        generator(6, lambda row, col: 10 ** (3 - row) * (abs(row - col) == 1)),
        "entry",
        4000,
    ),
    ("tiny", square(3, lambda row, col: random.gauss(0, 1e-20)), "entry", 4),
    ("random", square(10, lambda row, col: random.gauss(0, 2)), "norm", 100),
]

lines = []
for name, rows, measure, roundings in CASES:
    a = [[single(entry) for entry in row] for row in rows]
    exponential = [
        [float(entry) for entry in row] for row in mpmath.expm(mpmath.matrix(a)).tolist()
    ]
    case = {
        "name": name,
        "measure": measure,
        "roundings": roundings,
        "a": a,
        "exponential": exponential,
    }
    lines.append(json.dumps(case))
print("[\n" + ",\n".join(lines) + "\n]")
