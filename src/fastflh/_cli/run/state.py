"""What `fastflh run --state` keeps: a saved model, with notes on the files that it has learned."""

import base64
import contextlib
import dataclasses
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..._checkpoint import codec
from ..._io.calendar import Calendar
from ..._many.panel import Panel
from ..._models.loading import load
from ..._models.model import Model
from ..files import Settings, TableStream
from ..files.dates import WEEKS, read_day
from ..files.table import Order, Spelling, name_key
from .bookmark import Bookmark
from .clock import Duration
from .scores import Baselines, Waiting, new_regression

Key: TypeAlias = tuple[str, ...]
"""A series' cells in the columns of --by. Without those, the one series has the key ()."""

_NOTE = "run"
# These are stored only if they are set.
_ASKED: dict[str, Any] = {"by": [], "level": None, "horizon": None}
_ASKED |= {"duration": None, "known_at": None, "time_kind": None}
_SERIES_OPTIONS = ("pending", "recent_times")

# The file's keys, which never change, and the fields that they fill.
_FIELDS = {
    "baselines": {
        "recent_labels": "recent_labels", "origin": "origin", "scale": "scale",
        "complete_rows": "complete_rows",
    },
    "columns": {
        "target": "target", "features": "features", "time": "time", "missing": "missing",
        "unnamed_width": "unnamed_width", "is_time_open": "is_time_open",
    },
    "waiting": {"known_at": "known_at", "labels": "labels", "complete": "complete"},
    "spelling": {"decimal": "decimal", "date_order": "date_order", "parts": "parts"},
    "bookmark": {
        "scale": "scale", "key": "instant", "time": "time", "rows_at_key": "rows_at_instant",
        "has_ties": "has_ties", "last_row": "last_row", "file_rows": "file_rows",
        "openings": "openings", "tail": "tail",
    },
}  # fmt: skip


@dataclass
class ColumnChoice:
    """The columns that a model was given, by name, and what marks a missing value in them."""

    target: str
    features: list[str]
    time: list[str]
    missing: list[str]
    unnamed_width: int | None
    is_time_open: bool = False  # Whether the time was guessed from too few rows to tell.

    @classmethod
    def of(cls, stream: TableStream, settings: Settings) -> "ColumnChoice":
        table, roles = stream.table, stream.roles
        return cls(
            table.labels[roles.target],
            [table.labels[column] for column in roles.features],
            [table.labels[column] for column in roles.time],
            list(settings.missing),
            None if any(table.names) else len(table.names),
        )

    def complete(self, settings: Settings) -> Settings:
        """Fill in what today's options leave out."""
        return dataclasses.replace(
            settings,
            features=self.features if settings.features is None else settings.features,
            time=self.time if settings.time is None else settings.time,
            missing=list(dict.fromkeys([*self.missing, *settings.missing])),
        )

    def check(self, today: "ColumnChoice") -> None:
        """Refuse columns other than those learned."""
        advice = "use the same, or another --state file"
        if name_key(today.target) != name_key(self.target):
            raise ValueError(f"the state predicts {self.target!r}, not {today.target!r}; {advice}")
        if list(map(name_key, today.features)) != list(map(name_key, self.features)):
            raise ValueError(
                f"the state's features are {self.features}, not {today.features}; "
                "leave out --features and --exclude, or use another --state file"
            )
        if today.unnamed_width != self.unnamed_width:
            raise ValueError(
                "the state's files and this one differ in their header or number of columns, "
                f"so columns cannot be matched by number; {advice}"
            )


@dataclass
class Series:
    model: Model
    baselines: Baselines
    bookmark: Bookmark
    pending: list[float] = field(default_factory=list)
    """With a season or a delay in rows, the instants of the rows after the last label."""
    recent_times: list[str] = field(default_factory=list)
    """With a calendar, the last time as it was written. Before version 3 there were 30."""
    calendar: Calendar | None = None
    waiting: Waiting = field(default_factory=Waiting)
    """With a clock, the labels that the baselines do not know yet."""

    def fresh(self) -> "Series":
        """A copy of a series that has had no rows, which is quicker to make than a new one."""
        plain = Baselines(self.baselines.regression.copy(), self.baselines.recent_labels)
        return Series(self.model.copy(), plain, self.bookmark)


@dataclass
class State:
    """`template` has the models' settings, and with `by` it is what a new series starts from."""

    kind: str
    order: Order
    template: Model
    columns: ColumnChoice
    spelling: Spelling
    by: list[str]
    level: float | None
    horizon: int | None
    duration: int | None  # In nanoseconds.
    known_at: str | None
    time_kind: str | None  # That of the `Clock`, with either of those.
    series: dict[Key, Series]

    @property
    def delay(self) -> int | Duration | None:
        """As --delay gives it, or None if a column says when each label is known."""
        if self.duration:
            return Duration(self.duration)
        return None if self.known_at else self._late_rows

    @property
    def _late_rows(self) -> int:
        return int(self.template.settings["delay"])

    @property
    def imputes(self) -> bool:
        return bool(self.template.settings["on_missing"] == "impute")

    @property
    def outputs(self) -> list[str]:
        """The names of the columns that the model gives."""
        band = ["low", "high"] if self.level else []
        return ["prediction", *band, *["change"] * self.template.settings["changes"]]

    def new_series(self) -> Series:
        baselines = Baselines(self._new_regression(), [None] * (self._late_rows + 1))
        return Series(self.template.copy(), baselines, Bookmark())

    def _new_regression(self) -> Model:
        return new_regression(len(self.columns.features), self._late_rows)

    def forget_times(self) -> None:
        """They were those of other columns. A file that comes again is then known by its values."""
        for series in self.series.values():
            series.bookmark = dataclasses.replace(series.bookmark, scale=None, instant=None)
            series.calendar, series.recent_times = None, []

    def take_months_for_weeks(self) -> None:
        """Times such as 2015-07 were read as months, until a file went beyond 12."""
        for series in self.series.values():
            series.calendar, series.recent_times = None, []
            if week := read_day(series.bookmark.time.replace("-", "-W"), WEEKS):
                series.bookmark = dataclasses.replace(series.bookmark, instant=week[0])

    def to_bytes(self) -> bytes:
        """A file that `fastflh.load` reads as the model, or with `by` as a panel."""
        notes = {"kind": self.kind, "order": self.order, **_as_notes(self, "columns", "spelling")}
        notes |= _optional(self, _ASKED)
        own = [
            _as_notes(series, "baselines", "bookmark") | _optional(series, _SERIES_OPTIONS)
            for series in self.series.values()
        ]
        for entry, series in zip(own, self.series.values(), strict=True):
            if series.calendar:
                entry["calendar"] = vars(series.calendar)
            if series.waiting:
                arrays = _as_notes(series, "waiting")["waiting"]
                entry["waiting"] = {key: array.tolist() for key, array in arrays.items()}
        if not self.by:
            (series,) = self.series.values()
            own[0]["baselines"]["regression"] = _as_text(series.baselines.regression)
            series.model._notes[_NOTE] = notes | own[0]
            return _saved(series.model)
        regressions = {key: series.baselines.regression for key, series in self.series.items()}
        plain = _as_text(self._panel(self._new_regression(), regressions))
        panel = self._panel(self.template, {key: each.model for key, each in self.series.items()})
        panel._template._notes[_NOTE] = notes | {"series": own, "regressions": plain}
        return _saved(panel)

    def _panel(self, template: Model, models: dict[Key, Model]) -> Panel:
        keyed = {key if len(key) > 1 else key[0]: model for key, model in models.items()}
        return Panel._of(template, keyed)

    @classmethod
    def read(cls, path: Path) -> "State":
        stored = load(path)
        try:
            template = stored._template if isinstance(stored, Panel) else stored
            notes = template._notes.pop(_NOTE)
            if isinstance(stored, Panel):
                plain = _from_text(notes["regressions"], path)
                series = {
                    key if isinstance(key, tuple) else (key,): _series(stored[key], plain[key], own)
                    for key, own in zip(stored, notes["series"], strict=True)
                }
            else:
                plain = _from_text(notes["baselines"]["regression"], path)
                series = {(): _series(stored, plain, notes)}
            notes["columns"].setdefault("is_time_open", False)  # It came with version 3.
            columns = ColumnChoice(**_fields(notes, "columns"))
            # Before version 3, numbers in several columns were always year, month and so on.
            notes["spelling"].setdefault("parts", "YMDhms"[: len(columns.time)])
            spelling = Spelling(**_fields(notes, "spelling"))
            asked = {name: notes.get(name, default) for name, default in _ASKED.items()}
            kind, order = notes["kind"], notes["order"]
            return cls(kind, order, template, columns, spelling, series=series, **asked)
        except (AttributeError, KeyError, TypeError):
            raise ValueError(f"{path} is a saved model, but not a state of `fastflh run`") from None


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep other runs from this state. The system frees the lock of a run that is killed."""
    import portalocker  # It is slow to import, and only a state needs it.

    state = Path(path).resolve()
    state.parent.stat()  # The error for a missing folder should name that, and not the lock.
    lock = portalocker.TemporaryFileLock(str(state.with_name(f".{state.name}.lock")))
    try:
        lock.acquire()
    except portalocker.AlreadyLocked:
        raise ValueError(f"another run is using {path}; try again when it has ended") from None
    except portalocker.LockException as error:
        raise OSError(f"{path} cannot be locked: {error}") from None
    try:
        yield
    finally:
        lock.release()


def _as_notes(owner: object, *parts: str) -> dict[str, Any]:
    return {
        part: {key: getattr(getattr(owner, part), name) for key, name in _FIELDS[part].items()}
        for part in parts
    }


def _optional(owner: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(owner, name))}


def _fields(notes: dict[str, Any], part: str) -> dict[str, Any]:
    return {name: notes[part][key] for key, name in _FIELDS[part].items()}


def _series(model: Model, regression: Model, notes: dict[str, Any]) -> Series:
    notes["bookmark"].setdefault("tail", [])  # It came with version 3.
    baselines = Baselines(regression, **_fields(notes, "baselines"))
    lists = _fields(notes, "waiting") if "waiting" in notes else {}
    waiting = Waiting(**{name: np.array(values) for name, values in lists.items()})
    options = {name: notes.get(name, []) for name in _SERIES_OPTIONS}
    options["calendar"] = Calendar(**notes["calendar"]) if "calendar" in notes else None
    return Series(
        model, baselines, Bookmark(**_fields(notes, "bookmark")), **options, waiting=waiting
    )


def _saved(stored: Model | Panel) -> bytes:
    file = io.BytesIO()
    if isinstance(stored, Panel):
        stored._write(file)
    else:
        codec.write(stored, file)
    return file.getvalue()


def _as_text(stored: Model | Panel) -> str:
    return base64.b64encode(_saved(stored)).decode()


def _from_text(text: str, path: Path) -> Any:
    return codec.read(io.BytesIO(base64.b64decode(text)), str(path))
