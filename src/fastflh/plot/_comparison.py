"""The picture of a comparison: each model's time and loss along the stream."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.extras import require
from ._drawing import fit_vertically

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

_STYLES = "-", "--", "-.", ":"  # Lazy and eager FLH have the same loss, and both must show.


def compare(
    table: np.recarray[Any, Any], *, figure: Figure | SubFigure | None = None
) -> Figure | SubFigure:
    """Draw each model's time per round, and below it its cumulative loss less the best model's.

    Args:
        table: what `fastflh.compare` returns, or some of its rows.
        figure: a figure or subfigure to draw on, and to return. By default it is a new one.

    Examples:
        >>> from fastflh import plot
        >>> parts = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
        >>> models = {"FLH": ff.FLH(*parts), "AFLH": ff.AFLH(*parts)}
        >>> plot.compare(ff.compare(models, ff.streams.Jumps(1000))).savefig("compare.png")
    """
    if not len(getattr(table, "curves", ())):
        raise ValueError("this plot needs a table from fastflh.compare, with at least one model")
    # A model that stopped has a small total only because it had fewer rows.
    best = min(table.curves, key=lambda own: (-len(own), own.cumulative_loss[-1:].tolist()))
    excess = [own.cumulative_loss - best.cumulative_loss[: len(own)] for own in table.curves]
    if figure is None:
        pyplot = require("matplotlib.pyplot", extra="plot")
        figure = pyplot.figure(figsize=(8, 7), layout="constrained")
    above, below = figure.subplots(2)
    for place, own in enumerate(table.curves):
        style = _STYLES[place % len(_STYLES)]
        above.plot(own.rounds, own.seconds_per_round, style)
        below.plot(own.rounds, excess[place], style)
    above.set(xscale="log", yscale="log", xlabel="round", ylabel="CPU seconds per round")
    above.set_xlim(
        left=min(best.rounds.max(initial=10) / 10, 100)
    )  # Those before are timed as one.
    below.set(xlabel="round", ylabel="cumulative loss less the best model's")
    fit_vertically(
        below, *(own for own in excess if len(own) == len(best))
    )  # not one that diverged
    # The names come afterwards: a legend drops one that starts with "_", and reads "$" as TeX.
    texts = above.legend(above.lines, ["name"] * len(table), fontsize="small").get_texts()
    for text, name, error in zip(texts, table.model, table.error, strict=True):
        stop = f" (stopped: {error.partition(':')[0]})" if error else ""
        text.set(text=f"{name}{stop}", parse_math=False)
    above.grid(alpha=0.3)
    below.grid(alpha=0.3)
    return figure
