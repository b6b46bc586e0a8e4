"""What `fastflh run --state` keeps: a saved model, with notes on the files that it has learned."""

import base64
import dataclasses
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._checkpoint import codec
from .._models.loading import load
from .._models.model import Model
from .files import Bookmark, Order, Settings, Spelling, TableStream, name_key
from .run_scores import Baselines

_NOTE = "run"

# The file's keys, which never change, and the fields that they fill.
_FIELDS = {
    "baselines": {
        "recent_labels": "recent_labels", "origin": "origin", "scale": "scale",
        "complete_rows": "complete_rows",
    },
    "columns": {
        "target": "target", "features": "features", "time": "time", "missing": "missing",
        "unnamed_width": "unnamed_width",
    },
    "spelling": {"decimal": "decimal", "date_order": "date_order"},
    "bookmark": {
        "scale": "scale", "key": "key", "time": "time", "rows_at_key": "rows_at_key",
        "has_ties": "has_ties", "last_row": "last_row", "file_rows": "file_rows",
        "openings": "openings",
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
class State:
    kind: str
    order: Order
    model: Model
    baselines: Baselines
    columns: ColumnChoice
    spelling: Spelling
    bookmark: Bookmark

    @property
    def delay(self) -> int:
        return int(self.model._settings["delay"])

    def to_bytes(self) -> bytes:
        """A file that `fastflh.load` reads as the model."""
        notes: dict[str, Any] = {
            part: {key: getattr(getattr(self, part), field) for key, field in fields.items()}
            for part, fields in _FIELDS.items()
        }
        regression = base64.b64encode(_saved(self.baselines.regression)).decode()
        notes["baselines"]["regression"] = regression
        self.model._notes[_NOTE] = {"kind": self.kind, "order": self.order, **notes}
        return _saved(self.model)

    @classmethod
    def read(cls, path: Path) -> "State":
        model = load(path)
        try:
            notes = (model._notes if isinstance(model, Model) else {}).pop(_NOTE)

            def fields(part: str) -> dict[str, Any]:
                return {field: notes[part][key] for key, field in _FIELDS[part].items()}

            regression = io.BytesIO(base64.b64decode(notes["baselines"]["regression"]))
            return cls(
                notes["kind"],
                notes["order"],
                model,
                Baselines(codec.read(regression, str(path)), **fields("baselines")),
                ColumnChoice(**fields("columns")),
                Spelling(**fields("spelling")),
                Bookmark(**fields("bookmark")),
            )
        except (KeyError, TypeError):
            raise ValueError(f"{path} is a saved model, but not a state of `fastflh run`") from None


def _saved(model: Model) -> bytes:
    codec.write(model, file := io.BytesIO())
    return file.getvalue()
