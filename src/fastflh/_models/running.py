"""What `run` does in a model, a bank and a panel alike."""

import dataclasses
from collections.abc import Callable, Iterable

from .._base import checks
from .._base.progress import progress_bar
from .._base.typing import Floats
from .._engine import core
from .._io import frames
from .reports import Request
from .result import Result, framed, result_of


@dataclasses.dataclass(frozen=True)
class RunInput:
    """The arrays of a run, as the engine takes them, and what the caller gave for them."""

    x: Floats | None
    y: Floats
    weights: Floats | None
    named: frames.Argument  # whose columns are the model's
    source: frames.Argument  # which the result's series and frames resemble
    is_flat: bool  # whether a prediction is a number, and not an array

    def result(
        self, batch: core.Job, run: Callable[[], object], progress: bool, request: Request | None
    ) -> Result:
        """Call `run`, and return the batch's result. An exception gets that of the rows done."""
        bar = progress_bar(checks.flag("progress", progress), len(self.y), "row")
        if request:
            batch.ask_for_reports(request.level)
        try:
            with bar as batch.progress, self.named.naming_errors():
                run()
            return framed(result_of(batch, self.is_flat, request), self.source)
        except BaseException as error:
            if batch.started:
                vars(error)["result"] = framed(result_of(batch, self.is_flat, request), self.source)
            raise


def recording(record: str | Iterable[str], every: int) -> tuple[list[str], int]:
    names = [record] if isinstance(record, str) else record
    names = [checks.choice("record", name, list(core.RECORDS)) for name in names]
    return names, checks.count("every", every)
