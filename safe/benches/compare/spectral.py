"""Times PyTorch's eigh and SVD for the `compare` benchmark.

Reads its rows as JSON on standard input, and prints each row's milliseconds by peer.
"""

import json
import re
import sys
from typing import Any

import torch  # type: ignore[import-not-found]
from timing import TYPES, median_milliseconds

# Above order 32, PyTorch's SVD takes one matrix after another. So a few are timed, and stand for all.
SAMPLED_MATRICES = 16


def times(operation: str, element: str, n: int, batch: int, **_: Any) -> dict[str, float]:
    match = re.fullmatch(r"(eigh|svd) with (\d+) rows", operation)
    if not match:
        return {}
    is_svd, rows = match[1] == "svd", int(match[2])
    # Its other routines are timed directly, and are faster at these sizes.
    if (batch > 1 and not is_svd) or (batch == 1 and n > 512):
        return {}

    count = min(batch, SAMPLED_MATRICES) if n > 32 else batch
    # Columns are contiguous, as in cusafe, which spares PyTorch a transposing copy.
    shape = (count, n, rows) if count > 1 else (n, rows)
    a = torch.randn(shape, dtype=getattr(torch, TYPES[element]), device="cuda").mT
    if is_svd:
        time = median_milliseconds(lambda: torch.linalg.svd(a, full_matrices=False))
    else:
        time = median_milliseconds(lambda: torch.linalg.eigh(a))
    return {"PyTorch": time * batch / count}


json.dump([times(**row) for row in json.load(sys.stdin)], sys.stdout)
