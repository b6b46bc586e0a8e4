"""Interrupting a call, as Ctrl-C does."""

import contextlib
import gc
import signal


@contextlib.contextmanager
def every_millisecond(handler):
    gc.disable()  # An exception raised inside a collector's callback would be swallowed.
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        gc.enable()
