"""What `fastflh run --state` keeps: a saved model, with notes on the files that it has learned."""

import base64
import dataclasses
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._files import Bookmark, Order, Settings, Spelling, Stream, name_key
from .._model import Model
from .._storage import checkpoint
from .run_scores import Baselines

_NOTE = "run"


@dataclass
class Columns:
    """The columns that a model was given, by name, and what marks a missing value in them."""

    target: str
    features: list[str]
    time: list[str]
    missing: list[str]
    unnamed_width: int | None

    @classmethod
    def of(cls, stream: Stream, settings: Settings) -> "Columns":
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

    def check(self, today: "Columns") -> None:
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
    columns: Columns
    spelling: Spelling
    bookmark: Bookmark

    @property
    def delay(self) -> int:
        return int(self.model._settings["delay"])

    def to_bytes(self) -> bytes:
        """A file that `fastflh.load` reads as the model."""
        regression = base64.b64encode(_saved(self.baselines.regression)).decode()
        self.model._notes[_NOTE] = {
            "kind": self.kind,
            "order": self.order,
            "baselines": vars(self.baselines) | {"regression": regression},
            **{name: dataclasses.asdict(getattr(self, name)) for name in _PLAIN_PARTS},
        }
        return _saved(self.model)

    @classmethod
    def read(cls, path: Path) -> "State":
        model = checkpoint.load(path)
        try:
            notes = model._notes.pop(_NOTE)
            inner = io.BytesIO(base64.b64decode(notes["baselines"]["regression"]))
            regression = checkpoint.read(inner, str(path))
            baselines = Baselines(**notes["baselines"] | {"regression": regression})
            parts = {name: kind(**notes[name]) for name, kind in _PLAIN_PARTS.items()}
            return cls(notes["kind"], notes["order"], model, baselines, **parts)
        except (KeyError, TypeError):
            raise ValueError(f"{path} is a saved model, but not a state of `fastflh run`") from None


_PLAIN_PARTS: dict[str, Any] = {"columns": Columns, "spelling": Spelling, "bookmark": Bookmark}


def _saved(model: Model) -> bytes:
    checkpoint.write(model, file := io.BytesIO())
    return file.getvalue()
