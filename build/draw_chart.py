"""Draws the README's chart from the benchmark's JSON: draw_chart.py benchmark.json chart.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

NOT_PEERS = {"cusafe", "vendor route", "ceiling"}

source, target = sys.argv[1:]
table = json.loads(Path(source).read_text(encoding="utf-8"))
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False})
figure, panels = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for panel, title, is_batched in zip(
    panels, ["One inverse", "Batched inverses"], [False, True], strict=True
):
    for element in ["f32", "f64"]:
        ratios = {
            row["n"]: min(time for who, time in row["milliseconds"].items() if who not in NOT_PEERS)
            / row["milliseconds"]["cusafe"]
            for row in table["rows"]
            if (row["operation"], row["element"], row["batch"] > 1)
            == ("inverse", element, is_batched)
        }
        panel.plot(list(ratios), list(ratios.values()), "o-", markersize=4, label=element)
    panel.axhline(1, color="grey", linestyle="--", label="fastest peer")
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:.0f}")
    panel.yaxis.set_major_formatter("{x:g}×")
    panel.spines["right"].set_visible(False)
    panel.set(title=title, xlabel="order n", ylim=(0, None))
panels[0].set_ylabel("speed-up")
panels[0].legend(frameon=False)
figure.savefig(target, metadata={"Date": None})
