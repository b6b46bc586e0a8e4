"""Ending a command on a signal as on Ctrl-C, so that it removes its drafts."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextlib.contextmanager
def unwinding(*, restore: bool) -> Iterator[None]:
    """Turn each ending signal into an exception, unless it was set to be ignored, as by nohup."""
    before = {number: signal.getsignal(number) for number in _endings()}
    for number in before:
        if before[number] == signal.SIG_DFL:
            signal.signal(number, _unwind)
    try:
        yield
    finally:
        for number in before if restore else ():
            signal.signal(number, before[number])


def ignore_endings() -> None:
    """From here on the command will succeed: a run that has moved its state must say so."""
    for number in _endings():
        signal.signal(number, signal.SIG_IGN)


def _endings() -> list[signal.Signals]:
    return _ENDINGS if threading.current_thread() is threading.main_thread() else []


def _unwind(number: int, _: FrameType | None) -> None:
    ignore_endings()  # A second signal must not cut the cleaning short.
    raise SystemExit(128 + number)
