"""Model passes take turns, first come first served, except that patient work lets the rest go ahead.

One pass already uses every core, hooks on a shared model must not see another request's tensors, and
fast tokenizers keep their options as state.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from flowcore.core.progress import report

STATUS_SECONDS = 1.0

_patient = ContextVar("patient", default=False)


@contextmanager
def patiently(patient: bool = True) -> Iterator[None]:
    """This thread's turns come after those of anyone who has nothing to look at yet."""
    token = _patient.set(patient)
    try:
        yield
    finally:
        _patient.reset(token)


class Ticket(NamedTuple):
    called: threading.Event
    patient: bool


class Turns:
    def __init__(self) -> None:
        self._line: list[Ticket] = []
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait in line, reporting the place in it. A listener that raises leaves the line."""
        ticket = Ticket(threading.Event(), _patient.get())
        try:
            with self._lock:
                self._line.append(ticket)
                self._line[1:] = sorted(self._line[1:], key=lambda waiting: waiting.patient)
                self._line[0].called.set()
            while not ticket.called.wait(STATUS_SECONDS):
                with self._lock:
                    ahead = self._line.index(ticket)
                report(f"Waiting for the model: {ahead} ahead of you")
            yield
        finally:
            with self._lock:
                self._line.remove(ticket)
                if self._line:
                    self._line[0].called.set()


MODEL_TURNS = Turns()
