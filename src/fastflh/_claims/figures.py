"""Drawing an experiment's charts."""

from pathlib import Path
from typing import Any

from .._base.atomic import replacing
from .._base.extras import require
from .findings import Chart


def new_figure() -> Any:
    """Return a figure that needs no display."""
    return require("matplotlib.figure", extra="plot").Figure(layout="constrained")


def save(charts: list[Chart], path: Path) -> None:
    figure = new_figure()
    rows = 2 if len(charts) > 3 else 1
    columns = -(-len(charts) // rows)
    figure.set_size_inches(5.2 * columns, 4.8 * rows)
    for index, chart in enumerate(charts, 1):
        _draw(chart, figure.add_subplot(rows, columns, index))
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _draw(chart: Chart, axes: Any) -> None:
    colour, drawn = "black", 0
    for index, curve in enumerate(chart.curves):
        if curve.is_bound:
            axes.plot(curve.x, curve.y, "--" if index else ":", color=colour, label=curve.label)
        else:
            colour, drawn = f"C{drawn}", drawn + 1
            marker = "o" if len(curve.x) < 20 else ""
            axes.plot(curve.x, curve.y, marker=marker, ms=4, color=colour, label=curve.label)
            axes.fill_between(curve.x, curve.low, curve.high, color=colour, alpha=0.25, lw=0)
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    axes.grid(alpha=0.3)
    ticks = sorted({x for curve in chart.curves for x in curve.x})
    if len(ticks) <= 6:
        axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks], fontsize="small")
        axes.set_xticks([], minor=True)
    axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
