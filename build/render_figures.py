"""Writes the figures in the README and the manual, and the charts, from the benchmarks' results.

Each generated block stands between `<!-- figures: NAME -->` and `<!-- end -->`.
With --check, nothing is written, and the exit status tells whether anything is out of date.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from charts import operations_chart, survey_chart
from results import (
    BENCHMARKS,
    COMPLEX,
    FUSION_ROWS,
    KNOWN_SLOW_ROWS,
    NOT_PEERS,
    OTHER_SPECTRA,
    PROGRAMS,
    PROJECT,
    REAL,
    ROWS,
    SURVEY_ROWS,
    TYPE_NAMES,
    WORKLOADS,
    Row,
    SurveyRow,
    of_any_height,
    only,
    select,
    survey_groups,
)


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):g}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}×"


def table(heading: list[str], lines: Iterable[list[str]]) -> str:
    text = ["| " + " | ".join(cells) + " |" for cells in [heading, *lines]]
    return "\n".join([text[0], "|---" * len(heading) + "|", *text[1:]])


def by_order(operations: list[str], elements: list[str], *, batched: bool) -> str:
    def cell(row: Row) -> str:
        share = f", {row.share_of_ceiling}" if "ceiling" in row.milliseconds else ""
        return f"{number(row.ours)} ({times(row.speed_up)}{share})"

    rows = select(operations, elements, batched=batched)
    cells = {(row.n, row.operation, row.element): cell(row) for row in rows}
    columns = [(operation, element) for operation in operations for element in elements]
    names = {"lu": "LU", "cholesky-inverse": "Inverse from it"}
    titles = [
        f"{names.get(operation, operation.capitalize())}, `{TYPE_NAMES[element]}`"
        for operation, element in columns
    ]
    orders = sorted({row.n for row in rows})
    return table(["n", *titles], ([str(n), *(cells[n, *key] for key in columns)] for n in orders))


def by_element(title: str, labelled: Iterable[tuple[str, Row]]) -> str:
    """A table with a line for each label, and a column for each element type."""
    cells: dict[str, dict[str, str]] = {}
    for label, row in labelled:
        mark = "†" if row.has_wider_peer else ""
        cell = f"{number(row.ours)} ({times(row.speed_up)}{mark})"
        cells.setdefault(label, {})[row.element] = cell
    elements = REAL + COMPLEX
    heading = [title, *(f"`{TYPE_NAMES[name]}`" for name in elements)]
    return table(
        heading, ([label, *(own[name] for name in elements)] for label, own in cells.items())
    )


def oblong(operation: str) -> str:
    def shape(row: Row) -> str:
        return f"{row.batch:,} of {int(row.operation.split()[-2]):,}×{row.n:,}"

    title = f"`{operation.replace(' ', '_')}`"
    return by_element(title, ((shape(row), row) for row in of_any_height(operation)))


def other_spectra() -> str:
    labelled = (
        (f"{kind}, n = {row.n}", row)
        for operation, kind in OTHER_SPECTRA.items()
        for row in of_any_height(operation)
    )
    return by_element("One `svd`", labelled)


def general() -> str:
    labels = {
        "eig": "`eig` of {batch:,} of order {n}",
        "expm": "`expm` of {batch:,} of order {n}",
        "tridiagonal": "Tridiagonal solves, {batch:,} of order {n:,}",
    }
    labelled = (
        (label.format(batch=row.batch, n=row.n), row)
        for operation, label in labels.items()
        for row in ROWS
        if row.operation == operation
    )
    return by_element("Work", labelled)


def values_alone() -> str:
    def cells(name: str, operation: str) -> list[str]:
        shares = [row.milliseconds["values alone"] / row.ours for row in of_any_height(operation)]
        figures = [min(shares), statistics.median(shares), max(shares)]
        return [f"`{name}`", *(f"{share:.0%}" for share in figures)]

    heading = ["Share of the time with vectors", "Least", "Median", "Greatest"]
    return table(heading, [cells("eigvalsh", "eigh"), cells("singular_values", "svd")])


def ceilings() -> str:
    copy, fill = only("copy"), only("fill")
    flops = {element: 2e-9 * only("gemm", element).n ** 3 for element in REAL}
    return table(
        ["Ceiling", "Rate"],
        [
            ["Copy, read plus write", f"{8e-6 * copy.n / copy.ours:,.0f} GB/s"],
            ["Fill", f"{4e-6 * fill.n / fill.ours:,.0f} GB/s"],
            *(
                [f"cuBLAS's GEMM, `{element}`", f"{work / only('gemm', element).ours:.0f} TFLOP/s"]
                for element, work in flops.items()
            ),
        ],
    )


def random_numbers() -> str:
    rows = [only(operation, element) for operation in ["uniform", "normal"] for element in REAL]
    return table(
        ["", "ms", "Speed-up", "Share of fill speed", "Fastest peer"],
        (
            [
                f"{row.operation.capitalize()}, `{row.element}`",
                number(row.ours),
                times(row.speed_up),
                row.share_of_ceiling,
                row.fastest_peer.removeprefix("raw "),
            ]
            for row in rows
        ),
    )


def beside_peers(label: str, row: Row, unit: str = "ms", scale: float = 1) -> list[str]:
    peers = sorted(row.milliseconds.keys() - (NOT_PEERS - {"ordinary calls"}))
    others = "; ".join(f"{peer} {number(scale * row.milliseconds[peer])}" for peer in peers)
    return [label, f"{number(scale * row.ours)} {unit}", others]


def workloads() -> str:
    def cells(name: str, label: str) -> list[str]:
        _, ours, peers = beside_peers(label, only(name))
        return [label, ours, times(only(name).speed_up), peers]

    labels = WORKLOADS | {"mimo": "`mimo`: 2¹⁸ detections, 16×8, `Complex32`"}
    lines = (cells(name, label) for name, label in labels.items())
    return table(["Example", "cusafe", "Speed-up", "Peers"], lines)


def programs(prefix: str) -> str:
    lines = (
        [
            label.format(n=row.n),
            f"{row.batch:,}",
            number(row.ours),
            number(row.milliseconds[row.fastest_peer]),
            times(row.speed_up),
            number(row.milliseconds["first call"]),
        ]
        for name, label in PROGRAMS.items()
        for row in ROWS
        if row.operation == f"{prefix} {name}"
    )
    return table(["Program", "Batch", "cusafe", "Peer", "Speed-up", "First call"], lines)


def fused_steps() -> str:
    steps = {
        "A Kalman step for 10⁶ filters": "fused kalman",
        "The same with one model for all": "fused kalman with a shared model",
        "A Levenberg-Marquardt step for 10⁶ fits": "fused fit",
        "A control step for 256 systems": "control step",
        "`exp` of 8192² numbers": "map of exp",
    }
    lines = (beside_peers(label, only(name)) for label, name in steps.items())
    return table(["In `f32`", "cusafe", "Others"], lines)


def slicing() -> str:
    names = [
        "broadcast of a row",
        "broadcast of a column",
        "block",
        "blocks of small matrices",
        "concatenation",
        "concatenation of small matrices",
        "gather of columns",
    ]
    rows = (only(name) for name in names)
    lines = ([row.operation.capitalize(), number(row.ours), row.share_of_ceiling] for row in rows)
    return table(["From 2²⁶ `f32` elements", "ms", "Share of copy speed"], lines)


def fusion() -> str:
    def summary(formula: str) -> list[str]:
        rows = [row for row in FUSION_ROWS if row.formula == formula]
        ratios = [row.speed_up for row in rows]
        slower = f"{sum(row.is_slower for row in rows)} of {len(rows)}"
        figures = [min(ratios), statistics.median(ratios), max(ratios)]
        return [f"`{formula}`", *map(times, figures), slower]

    formulas = dict.fromkeys(row.formula for row in FUSION_ROWS)
    heading = ["Formula", "Least speed-up", "Median", "Greatest", "Marked as slower"]
    return table(heading, map(summary, formulas))


def host_side() -> str:
    def for_each_launch(label: str, row: Row) -> list[str]:
        return beside_peers(label, row, "µs", 1000 / row.batch)

    return table(
        ["", "cusafe", "Peers"],
        [
            for_each_launch("A launch with three buffers", only("launch")),
            for_each_launch("The same, beside other streams", only("launch beside other streams")),
            for_each_launch("A repeated `map`", only("calls of a short map")),
            for_each_launch("A repeated Kalman step", only("calls of a kalman step")),
            beside_peers("Allocate and free 256 MiB", only("allocate and free"), "µs", 1000),
            beside_peers("Load from the disk cache", only("slowest load from the disk cache")),
            beside_peers("Upload 512 MiB from a slice", only("upload")),
            beside_peers("Download it", only("download")),
            beside_peers("Upload it from pinned memory", only("pinned upload")),
            beside_peers("Download it", only("pinned download")),
        ],
    )


def cpu_backend() -> str:
    return table(
        ["", "cusafe", "Peers"],
        [
            beside_peers("Invert n = 2048, `f64`", only("cpu inverse", n=2048)),
            beside_peers("Invert 2¹⁷ of order 4, `f64`", only("cpu inverse", n=4)),
            beside_peers(
                "A fused Kalman step for 10⁶ filters, `f32`", only("cpu kalman", batch=10**6)
            ),
            beside_peers("The same for 2¹⁷ filters", only("cpu kalman", batch=2**17)),
            beside_peers("2²² normals on one core, `f32`", only("cpu normal on one core", "f32")),
            beside_peers("The same, `f64`", only("cpu normal on one core", "f64")),
        ],
    )


def survey() -> str:
    def summary(label: str, rows: list[SurveyRow]) -> list[str]:
        ratios = [row.speed_up for row in rows]
        figures = [min(ratios), statistics.median(ratios), max(ratios)]
        return [label, str(len(rows)), *map(times, figures)]

    lines = [summary(label, rows) for label, rows in survey_groups().items()]
    heading = ["Operations", "Shapes", "Least speed-up", "Median", "Greatest"]
    return table(heading, [*lines, summary("All", SURVEY_ROWS)])


def slow_shapes() -> str:
    def cells(row: SurveyRow) -> list[str]:
        share = f"{row.share_of_reading_speed:.0%}" if row.share_of_reading_speed else ""
        return [f"`{row.case}`", *map(number, [row.cusafe, row.pytorch, row.vendor_route]), share]

    heading = ["Marked shape", "cusafe, ms", "PyTorch", "Vendor's route", "Share of copy speed"]
    marked = [row for row in SURVEY_ROWS if row.is_slow]
    return table(heading, [cells(row) for row in marked + KNOWN_SLOW_ROWS if row.is_slow])


def first_calls() -> str:
    programs = {
        "The README's example": "first run of the README",
        "One inverse of order 1000": "first inverse of order 1000",
        "Five operations at 20 orders": "first calls at 20 sizes",
        "The fused Kalman step": "first kalman step",
        "The fused Levenberg-Marquardt step": "first fit step",
        "Warming the cache": "warming the cache",
        "The 20 orders, after warming": "first calls at 20 sizes, warmed",
    }
    cases = (row.operation for row in ROWS if row.operation.startswith("first case "))
    programs |= {f"`{name.removeprefix('first case ')}`": name for name in cases}
    lines = ([label, number(only(name).ours / 1000)] for label, name in programs.items())
    return table(["Program", "Seconds"], lines)


def headlines() -> str:
    rows = {
        "Invert one `f64` matrix of order 4096": only("inverse", "f64", 4096, 1),
        "Multiply `f32` matrices of order 8192": only("product", "f32", 8192, 1),
        "Invert 2¹⁸ `f32` matrices of order 16": only("inverse", "f32", 16, 2**18),
        "Solve 2¹⁶ `f64` systems of order 32": only("solve", "f64", 32, 2**16),
        "`eigh` of 2¹⁴ `f32` matrices of order 32": only("eigh with 32 rows", "f32", 32, 2**14),
        "A fused Kalman step for 10⁶ filters": only("fused kalman"),
    }

    def cells(label: str, row: Row) -> list[str]:
        name = "NVIDIA's own" if row.fastest_peer.startswith("raw") else row.fastest_peer
        return [label, number(row.ours), f"{number(row.milliseconds[row.fastest_peer])} ({name})"]

    lines = (cells(label, row) for label, row in rows.items())
    return table(["Work", "cusafe", "Fastest peer"], lines)


BLOCKS: dict[str, Callable[[], str]] = {
    "headlines": headlines,
    "ceilings": ceilings,
    "one inverse": lambda: by_order(["inverse"], REAL + COMPLEX, batched=False),
    "one factorisation": lambda: by_order(["lu", "solve"], REAL, batched=False),
    "one Cholesky factor": lambda: by_order(["cholesky", "cholesky-inverse"], REAL, batched=False),
    "one product": lambda: by_order(["product"], ["f32", "c32"], batched=False),
    "batched inverses": lambda: by_order(["inverse", "product"], REAL, batched=True),
    "batched solves": lambda: by_order(["solve", "cholesky"], REAL, batched=True),
    "complex batches": lambda: by_order(["inverse", "solve"], COMPLEX, batched=True),
    "qr": lambda: oblong("qr"),
    "eigh": lambda: oblong("eigh"),
    "svd": lambda: oblong("svd"),
    "other spectra": other_spectra,
    "values alone": values_alone,
    "general": general,
    "least squares": lambda: oblong("least squares"),
    "survey": survey,
    "slow shapes": slow_shapes,
    "first calls": first_calls,
    "random numbers": random_numbers,
    "workloads": workloads,
    "programs": lambda: programs("program"),
    "cpu programs": lambda: programs("cpu program"),
    "fused steps": fused_steps,
    "slicing": slicing,
    "fusion": fusion,
    "host side": host_side,
    "cpu backend": cpu_backend,
}


def with_figures(page: Path) -> str:
    return re.sub(
        r"(<!-- figures: (.+?) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{BLOCKS[match[2]]()}\n\n{match[3]}",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only compare")
    is_check = parser.parse_args().check

    pages = [PROJECT / "README.md", BENCHMARKS / "tables.md"]
    charts = {
        BENCHMARKS / "speed.svg": operations_chart(),
        BENCHMARKS / "survey.svg": survey_chart(),
    }
    files = {page: with_figures(page) for page in pages} | charts
    for path, text in files.items():
        if not is_check:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path.name} is out of date; run build/render_figures.py")


if __name__ == "__main__":
    main()
