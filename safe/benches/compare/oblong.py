"""Times PyTorch's QR and least squares for the `compare` benchmark.

Reads its rows as JSON on standard input, and prints each row's milliseconds by peer.
"""

import json
import re
import sys
from typing import Any

import torch  # type: ignore[import-not-found]
from timing import TYPES, median_milliseconds


def times(operation: str, element: str, n: int, batch: int, **_: Any) -> dict[str, float]:
    match = re.fullmatch(r"(qr|least squares) with (\d+) rows", operation)
    if not match:
        return {}

    def normal(rows: int, cols: int) -> Any:
        # Columns are contiguous, as in cusafe, which spares PyTorch a transposing copy.
        shape = (batch, cols, rows) if batch > 1 else (cols, rows)
        return torch.randn(shape, dtype=getattr(torch, TYPES[element]), device="cuda").mT

    a, b = normal(int(match[2]), n), normal(int(match[2]), 1)
    if match[1] == "qr":
        return {"PyTorch": median_milliseconds(lambda: torch.geqrf(a))}
    return {"PyTorch": median_milliseconds(lambda: torch.linalg.lstsq(a, b))}


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
