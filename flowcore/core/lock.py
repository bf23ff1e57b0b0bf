"""The lock on all models. It serves threads in order of arrival, and those of low priority last.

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

_is_low_priority = ContextVar("is_low", default=False)


@contextmanager
def low_priority(is_low: bool = True) -> Iterator[None]:
    """Let everyone who has nothing to look at yet take a lock before this thread."""
    token = _is_low_priority.set(is_low)
    try:
        yield
    finally:
        _is_low_priority.reset(token)


class Ticket(NamedTuple):
    called: threading.Event
    is_low: bool


class PriorityLock:
    def __init__(self) -> None:
        self._line: list[Ticket] = []
        self._lock = threading.Lock()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Wait in line, reporting the place in it. A listener that raises leaves the line."""
        ticket = Ticket(threading.Event(), _is_low_priority.get())
        try:
            with self._lock:
                self._line.append(ticket)
                self._line[1:] = sorted(self._line[1:], key=lambda waiting: waiting.is_low)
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


MODEL_LOCK = PriorityLock()
