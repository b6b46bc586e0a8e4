"""What `run` does in a model, a bank and a panel alike."""

import dataclasses
from collections.abc import Callable, Iterable

from .._base import checks
from .._base.progress import progress_bar
from .._base.typing import Floats
from .._engine import drive
from .._io import frames
from .reports import Request
from .result import Result, framed, result_of
from .slots import Slots


@dataclasses.dataclass(frozen=True)
class RunInput:
    """The arrays of a run, as the engine takes them, and what the caller gave for them."""

    x: Floats | None
    y: Floats
    weights: Floats | None
    named: frames.Argument  # whose columns are the model's
    source: frames.Argument  # which the result's series and frames resemble
    is_flat: bool  # whether a prediction is a number, and not an array
    slots: Slots | None = None  # if the arrays have been padded for a season

    def recording(self, record: str | Iterable[str], every: int) -> tuple[list[str], int]:
        names, every = recording(record, every)
        return names, 1 if self.slots else every

    def result(
        self,
        batch: drive.Job,
        run: Callable[[], object],
        progress: bool,
        request: Request | None,
        every: int = 1,
    ) -> Result:
        """Call `run`, and return the batch's result. An exception gets that of the rows done."""

        def done() -> Result:
            result = result_of(batch, self.is_flat, request)
            if self.slots:
                result = self.slots.result_of_rows(result, every)
            return framed(result, self.source)

        bar = progress_bar(checks.flag("progress", progress), len(self.y), "row")
        if request:
            batch.ask_for_reports(request.level)
        if self.slots:
            self.slots.mark_absent(batch)
        try:
            with bar as batch.progress, self.named.naming_errors():
                run()
            return done()
        except BaseException as error:
            if batch.started:
                vars(error)["result"] = done()
            raise


def recording(record: str | Iterable[str], every: int) -> tuple[list[str], int]:
    names = [record] if isinstance(record, str) else record
    names = [checks.choice("record", name, list(drive.RECORDS)) for name in names]
    return names, checks.count("every", every)
