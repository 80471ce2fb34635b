"""A bar chart of a run's ratios."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .results import MODES, Result, summarize

SUFFIXES = tuple(f".{suffix}" for suffix in FigureCanvasBase.get_supported_filetypes())

# The share of a case's row that its bars fill.
_BARS_HEIGHT = 0.8
_INCHES_PER_BAR = 0.16


def save_chart(
    results: Sequence[Result], path: Path, *, title: str, baseline: str | None = None
) -> None:
    """Draw each case that has the baseline. Bars grow from 1x, so that losses point left."""
    raced = [result for result in results if result.ratios_to(baseline)]
    summaries = summarize(results, baseline)
    inches = 1.8 + _INCHES_PER_BAR * len(summaries) * len(raced)
    figure = Figure(figsize=(10, inches), layout="constrained")
    axes = figure.subplots()
    rows = np.arange(len(raced))

    for place, (mode, summary) in enumerate(summaries.items()):
        has_mode = [mode in result.seconds for result in raced]
        ratios = np.array([r.ratios_to(baseline)[mode] for r in compress(raced, has_mode)])
        label = f"{mode} (geometric mean {summary.geometric_mean:.2f}x)"
        height = _BARS_HEIGHT / len(summaries)
        offset = (place + 0.5) * height - _BARS_HEIGHT / 2
        bars = axes.barh(rows[has_mode] + offset, ratios - 1, height, left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.2f}x" for ratio in ratios], padding=2, fontsize=7)

    # A case's name is the user's own text: a pair of dollar signs in it is not a formula.
    names = [f"{result.case.name} (vs {baseline or result.best_peer})" for result in raced]
    axes.set_yticks(rows, names, parse_math=False, fontsize=9)
    axes.set_ylim(max(len(raced), 1) - 0.4, -0.6)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.use_sticky_edges = False
    axes.margins(x=0.08)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(f"The {baseline or 'best peer'}'s time over lanewise's (higher is better)")
    figure.suptitle(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=len(MODES), frameon=False)
    figure.savefig(path, dpi=150)
