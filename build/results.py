"""The benchmarks' results, as the files in docs/benchmarks have them."""

import json
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
BENCHMARKS = PROJECT / "docs/benchmarks"
NOT_PEERS = {"cusafe", "vendor route", "ordinary calls", "values alone", "first call", "ceiling"}
TYPE_NAMES = {"f32": "f32", "f64": "f64", "c32": "Complex32", "c64": "Complex64"}
REAL = ["f32", "f64"]
COMPLEX = ["c32", "c64"]


@dataclass
class Row:
    """One problem, with everyone's time for it."""

    operation: str
    element: str
    n: int
    batch: int
    milliseconds: dict[str, float]

    @property
    def ours(self) -> float:
        return self.milliseconds["cusafe"]

    @property
    def fastest_peer(self) -> str:
        peers = self.milliseconds.keys() - NOT_PEERS
        return min(sorted(peers), key=self.milliseconds.__getitem__)

    @property
    def has_wider_peer(self) -> bool:
        """Whether the fastest peer needs double precision for a problem in single."""
        return self.fastest_peer.endswith(" in double")

    @property
    def speed_up(self) -> float:
        return self.milliseconds[self.fastest_peer] / self.ours

    @property
    def share_of_ceiling(self) -> str:
        return f"{min(self.milliseconds['ceiling'] / self.ours, 1):.0%}"


ROWS = [Row(**row) for row in json.loads((BENCHMARKS / "benchmark.json").read_bytes())["rows"]]


@dataclass
class SurveyRow:
    """One shape of the survey. Times are in milliseconds."""

    case: str
    cusafe: float
    vendor_route: float
    pytorch: float
    share_of_reading_speed: float | None

    @property
    def operation(self) -> str:
        return self.case.split()[0]

    @property
    def speed_up(self) -> float:
        return self.pytorch / self.cusafe

    @property
    def is_slow(self) -> bool:
        """Whether the survey marks this shape, as `survey/main.rs` does."""
        is_behind = self.cusafe > 1.1 * min(self.pytorch, self.vendor_route) + 0.01
        return is_behind or (self.share_of_reading_speed or 1) < 0.8


SURVEY = json.loads((BENCHMARKS / "survey.json").read_bytes())
# PyTorch has no time where it fails or would take too long.
SURVEY_ROWS = [SurveyRow(**row) for row in SURVEY["rows"] if row["pytorch"] is not None]
KNOWN_SLOW_ROWS = [
    SurveyRow(**row) for row in json.loads((BENCHMARKS / "slow_shapes.json").read_bytes())["rows"]
]


@dataclass
class FusionRow:
    """One formula at one size. Times are in milliseconds."""

    formula: str
    element: str
    n: int
    batch: int
    fused: float
    ordinary_calls: float

    @property
    def speed_up(self) -> float:
        return self.ordinary_calls / self.fused

    @property
    def is_slower(self) -> bool:
        """Whether the benchmark marks this row, as `fusion.rs` does."""
        return self.fused > 1.05 * self.ordinary_calls + 0.002


FUSION_ROWS = [
    FusionRow(**row) for row in json.loads((BENCHMARKS / "fusion.json").read_bytes())["rows"]
]
WORKLOADS = {
    "point clouds": "`point_clouds`: normals and motions of 100,000 patches, `f32`",
    "curve fit": "`curve_fit`: up to ten steps of 10⁶ fits, `f32`",
    "regression": "`regression`: 10⁶ samples of 50 variables, `f64`",
    "ensemble filter": "`ensemble_filter`: 20,000 analyses with 40 members, `f32`",
}
PROGRAMS = {
    "smoother": "Kalman filter and smoother, {n:,} steps",
    "heston": "Heston paths of {n} steps",
    "robertson": "Robertson's stiff system, `f64`",
    "ilqr": "iLQR, {n} knots, 20 iterations",
    "particle filter": "Particle filter, {n} steps",
    "mixture": "Mixture of {n} Gaussians, 20 steps",
    "hamiltonian": "Hamiltonian Monte Carlo, 1,000 gradients",
    "viterbi": "Viterbi, 8 states, {n:,} steps",
    "sinkhorn": "Sinkhorn, {n}×{n}",
    "scatter": "`scatter_add` into {n:,} sums",
    "crank nicolson": "Crank-Nicolson, {n} points, 20 steps",
    "likelihood": "Kalman log-likelihood and gradient, {n:,} steps",
    "heston slopes": "Heston paths with their slopes",
    "spots": "Fit of a spot on {n}×{n} pixels, 10 steps",
    "recurrence": "Recurrent network of 10 units, {n:,} steps",
    "recurrence gradient": "The same, with its gradient in 100 weights",
    "process gradient": "Gradient of a Gaussian process of order {n:,}, `f64`",
    "logistic": "Logistic regression, {n} samples, 8 steps with the Hessian",
    "stress": "Stress from an elastic energy, 3×3",
}
OTHER_SPECTRA = {"uncentred svd": "Uncentred", "ill-conditioned svd": "Ill-conditioned"}
SURVEY_GROUPS = {
    "Inverses, factors and determinants": "inverse lu cholesky determinant log-determinant",
    "Solves": "solve triangular-solve",
    "From factors": "lu-solve cholesky-solve lu-inverse cholesky-inverse rcond",
    "QR and least squares": "qr form-q apply-q least-squares",
    "Least squares on dependent columns, against `pinv`": "deficient-fit",
    "Eigenvalues and the SVD": "eigh eigvalsh svd singular-values pseudo-inverse",
    "General and banded": "eig eigvals expm banded full-svd",
    "Products": "product gemm",
    "Sums and means": "sum-all sum-rows sum-cols mean-batch",
    "Norms": "norm-one norm-infinity norm-frobenius norm-max",
    "Elementwise and random": "add scaled diagonal transpose uniform normal",
}


def select(operations: list[str], elements: list[str], *, batched: bool) -> list[Row]:
    return [
        row
        for row in ROWS
        if row.operation in operations and row.element in elements and (row.batch > 1) == batched
    ]


def of_any_height(operation: str) -> list[Row]:
    """The rows of an operation that has its matrices' height in its name."""
    return [row for row in ROWS if row.operation.startswith(f"{operation} with ")]


def survey_groups() -> dict[str, list[SurveyRow]]:
    groups = {
        label: [row for row in SURVEY_ROWS if row.operation in operations.split()]
        for label, operations in SURVEY_GROUPS.items()
    }
    return {label: rows for label, rows in groups.items() if rows}


def only(
    operation: str, element: str | None = None, n: int | None = None, batch: int | None = None
) -> Row:
    (row,) = (
        row
        for row in ROWS
        if row.operation == operation
        and element in (None, row.element)
        and n in (None, row.n)
        and batch in (None, row.batch)
    )
    return row
