"""What `fastflh run` reports: facts for JSON, and the same as text."""

import math
from typing import Any

from ..file_options import describe, description_lines, printable
from ..files.table import counted
from .clock import Duration
from .scores import FORECASTS
from .series import Run, Track

_LISTED_ALARMS = 10


def facts_of(run: Run) -> dict[str, Any]:
    state, table = run.state, run.stream.table
    if run.has_only_zeros_and_ones and run.scores.rows and state.kind == "regressor":
        table.note("the labels are 0 and 1: --model classifier gives probabilities")
    rows = state.delay if isinstance(state.delay, int) else None
    reach_further = state.horizon or any(len(t.unlabelled) > 1 for t in run.tracks.values())
    if reach_further and rows is not None:
        table.note(
            "the errors are not those of the forecasts beyond the last label, which reach further; "
            "--delay K measures forecasts made K + 1 rows ahead"
        )
    if run.absent:
        table.note(f"kept the place of {counted(run.absent, 'absent row')}; --order file would not")
    if run.extra:
        table.note(
            f"did not learn {counted(run.extra, 'row')} at a doubled or unusual time, "
            "to keep the season; --order file counts every row"
        )
    facts = {
        "model": type(state.template).__name__,
        "delay": str(state.delay) if isinstance(state.delay, Duration) else rows,
        **describe(run.stream),
        "rows": run.rows,
        "skipped": run.skipped,
        "repeated": run.repeated,
        "scored": run.scores.rows,
        "rows_ahead": None if rows is None else rows + 1,
        "errors": run.scores.summary(),
    }
    if rows is None:
        facts["known_at"] = state.known_at
        facts["waiting"] = sum(len(track.series.waiting) for track in run.tracks.values())
    if state.by:
        facts |= {"by": state.by, "series": len(run.tracks)}
        facts["new_series"] = sum(track.key not in state.series for track in run.tracks.values())
    if state.level:
        facts["interval"] = {"level": state.level, **run.coverage.summary()}
    if "change" in state.outputs:
        facts["changes"] = _changes(run)
    if state.horizon:
        facts["forecast"] = [row for track in run.tracks.values() for row in _forecast(track)]
    return facts


def _keyed(track: Track) -> dict[str, Any]:
    return {"key": list(track.key)} if track.key else {}


def _changes(run: Run) -> list[dict[str, Any]]:
    """A change that began before this file has no line or time of its start."""
    places, changes = run.places_of_alarms(), []
    for number, track in run.tracks.items():
        for row, start in track.alarms:
            line, time = places[number, row]
            start_line, start_time = places.get((number, start), (None, None))
            alarm = {"line": line, "time": time or None}
            began = {"start_line": start_line, "start_time": start_time or None}
            changes.append(_keyed(track) | alarm | began)
    return changes


def _forecast(track: Track) -> list[dict[str, Any]]:
    return [
        _keyed(track)
        | {"ahead": row + 1, "time": time or None}
        | {name: _finite(values[row]) for name, values in track.forecast_columns().items()}
        for row, time in enumerate(track.future_times)
    ]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def as_text(facts: dict[str, Any], line_word: str) -> str:
    counts = [f"{facts['rows']:,}"]
    if "by" in facts:
        counts[0] += f" in {facts['series']:,} series by {printable(', '.join(facts['by']))}"
        counts[0] += f" ({facts['new_series']:,} new)"
    if facts["skipped"]:
        counts.append(f"of which {facts['skipped']:,} with missing values were not learned")
    if facts["repeated"]:
        counts.append(f"after {facts['repeated']:,} that the state had passed")
    found = [("rows", ", ".join(counts))]
    if "waiting" in facts:
        column = facts["known_at"]
        when = (
            f"at the time in {printable(column)}"
            if column
            else f"{facts['delay']} after their rows"
        )
        found.append(("labels", f"known {when}; {facts['waiting']:,} not yet by the last row"))
    elif facts["errors"]:
        found.append(("scored", f"predictions made {counted(facts['rows_ahead'], 'row')} ahead"))
    if (band := facts.get("interval")) and band["rows"]:
        held = f"held {band['coverage']:.1%} of {counted(band['rows'], 'label')}"
        width = f"with a mean width of {band['mean_width']:.5g}"
        found.append(("interval", f"at {100 * band['level']:g}% {held}, {width}"))
    if "changes" in facts:
        found += _alarm_lines(facts["changes"], line_word)
    if "forecast" in facts:
        horizon = counted(facts["forecast"][-1]["ahead"], "row")
        found.append(("forecast", f"{horizon} beyond the last, for --output, --json and --plot"))
    lines = [*description_lines(facts), *(f"{title:<9} {fact}" for title, fact in found), ""]
    return "\n".join([*lines, *_error_lines(facts)])


def _alarm_lines(changes: list[dict[str, Any]], line_word: str) -> list[tuple[str, str]]:
    lines = [("changes", counted(len(changes), "alarm"))]
    for change in changes[:_LISTED_ALARMS]:
        raised = change["time"] or f"{line_word} {change['line']}"
        start = change["start_time"] or f"{line_word} {change['start_line']}"
        began = f"at {start}" if change["start_line"] else "before this file"
        key = f"{printable(', '.join(change['key']))}: " if "key" in change else ""
        lines.append(("", f"{key}at {raised}, of a change that began {began}"))
    if len(changes) > _LISTED_ALARMS:
        lines.append(("", f"and {len(changes) - _LISTED_ALARMS:,} more (--json lists all)"))
    return lines


def _error_lines(facts: dict[str, Any]) -> list[str]:
    if facts["errors"] is None:
        return ["There are too few complete rows to measure an error."]
    heads = {"rmse": "RMSE", "mae": "MAE", "error_rate": "error rate"}
    title = f"error over {counted(facts['scored'], 'row')}"
    lines = [f"{title:<30}" + "".join(f"{heads[name]:>12}" for name in facts["errors"]["model"])]
    for name, errors in facts["errors"].items():
        figures = "".join(f"{value:>12.5g}" for value in errors.values())
        lines.append(f"{FORECASTS[name] or facts['model']:<30}{figures}")
    return lines
