"""Names in the tables of a bank or a panel: the models' columns, and the labels of copies."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .._io import frames
from .._models.model import Model

# For "X" and "Y", the columns of the first such table of a run that had one for each copy.
Labels: TypeAlias = dict[str, list[str]]

_NOTES = {"X": "x_labels", "Y": "labels"}


def read_features(
    name: str, value: Any, models: Sequence[Model], *, is_one_row: bool = False
) -> frames.Argument:
    """Read rows in the order of the first model that has columns. Any may be new or reset."""
    known = next((own._notes["columns"] for own in models if "columns" in own._notes), None)
    named = (frames.read_row if is_one_row else frames.read_rows)(name, value, known)
    check_columns(named, models)
    return named


def check_columns(named: frames.Argument, models: Iterable[Model]) -> None:
    """Refuse named rows if a model that was fed on its own would read them in another order."""
    if named.columns is None:
        return
    read = named.titles
    for model in models:
        if (own := model._notes.get("columns", read)) != read:
            raise ValueError(
                f"{named.name} is read as the columns {read!r:.200}, but one of the models has "
                f"learned {own!r:.200}; reset that model, or pass an array"
            )


def name_columns(named: frames.Argument, models: Iterable[Model]) -> None:
    if named.columns is not None:
        for model in models:
            named.name_columns(model._notes)


def labels_after_run(known: Labels, tables: Iterable[frames.Argument]) -> Labels:
    """Check the names of tables that have a column for each copy, and return all to remember."""
    known = dict(known)
    for table in tables:
        if table.columns is not None:
            given = list(map(str, table.columns))
            _check_labels(table.name, given, known, known.get(table.name))
            if table.name in _NOTES:
                known[table.name] = given
    return known


def check_tick(known: Labels, arguments: Mapping[str, Any]) -> None:
    """Check the names of a tick's rows. They are not remembered, since they may be any row ids."""
    if not known:
        return
    for name, value in arguments.items():
        is_indexed = frames.has_index(value)
        given = list(value.index if is_indexed else getattr(value, "_fields", ()))
        # X and y must share an index, so either's labels will do. Numbers may only count rows.
        if given and (texts := list(map(str, given))) not in known.values():
            must_match = is_indexed and all(isinstance(label, str) for label in given)
            _check_labels(name, texts, known, known.get(name.upper()) if must_match else None)


def as_notes(known: Labels) -> dict[str, Any]:
    return {note: known.get(name) for name, note in _NOTES.items()}


def from_notes(notes: Mapping[str, Any]) -> Labels:
    return {name: found for name, note in _NOTES.items() if (found := stored(notes, note))}


def stored(notes: Mapping[str, Any], note: str) -> list[str] | None:
    found = notes.get(note)
    if found is None or (isinstance(found, list) and all(type(each) is str for each in found)):
        return found
    raise ValueError(f"its note {note!r} is not a list of names")


def _check_labels(name: str, given: list[str], known: Labels, own: list[str] | None) -> None:
    """Refuse names other than a table's `own`, and any table's names in another order."""
    for labels in [own] if own else known.values():
        if given != labels and (own or sorted(given) == sorted(labels)):
            raise ValueError(
                f"the copies have learned the columns {labels!r:.200}, but {name} has "
                f"{given!r:.200}; use the same names in the same order, or pass an array"
            )
