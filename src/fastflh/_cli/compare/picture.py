"""The picture of `fastflh compare --plot`: a column for each stream, with its time and its loss."""

from typing import TYPE_CHECKING

import numpy as np

from ... import plot
from ..._parts.learners import Learner
from ..pictures import Canvas
from .measuring import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw(canvas: Canvas, learner: Learner, streams: list[list[Comparison]]) -> None:
    """Each stream has a comparison for ever longer starts of it."""
    canvas.figure.set_size_inches(max(8, 6 * len(streams)), 8)
    canvas.figure.suptitle(f"FLH against AFLH, over {learner!r}")
    panels = canvas.figure.subplots(2, len(streams), squeeze=False, height_ratios=[3, 2])
    for starts, (above, below) in zip(streams, panels.T, strict=True):
        above.set_title(f"{starts[0].stream}; dimension {starts[0].dim}", parse_math=False)
        _draw_times(above, starts)
        _draw_losses(below, starts[-1])


def _draw_times(ax: "Axes", starts: list[Comparison]) -> None:
    rounds = np.array([start.rounds for start in starts])
    seconds = {
        name: np.array([start.measurements[name].ns_per_round for start in starts]) * rounds / 1e9
        for name in starts[0].measurements
    }
    plot.timing(rounds, seconds, ax=ax)
    for label, growth, name, style in (
        ("slope T²", rounds**2.0, "eager FLH", "--"),
        ("slope T log T", rounds * np.log1p(rounds), "AFLH", ":"),
    ):
        guide = seconds[name][-1] * growth / growth[-1]
        ax.plot(rounds, guide, style, color="0.35", linewidth=1.2, label=label, zorder=1)
    ax.set_xticks(rounds, [f"{count:,}" for count in rounds])
    ax.set_xticks([], minor=True)
    ax.set_ylabel("CPU seconds")
    ax.legend()


def _draw_losses(ax: "Axes", whole: Comparison) -> None:
    rounds = np.arange(1, whole.rounds + 1)
    # The first rounds' losses tell of the start at 0, and would flatten the rest.
    shown = slice(whole.rounds // 50, None)
    for label, measurement, color, style in (
        ("FLH, lazy or eager", whole.flh, "C0", "-"),
        ("AFLH", whole.aflh, "C2", "--"),
    ):
        means = measurement.losses.cumsum() / rounds
        ax.plot(rounds[shown], means[shown], style, color=color, label=label)
    ax.set(xlabel="round", ylabel="mean loss so far")
    ax.grid(alpha=0.3)
    ax.legend()
