"""Model passes take turns, first come first served.

One pass already uses every core, hooks on a shared model must not see another request's tensors, and
fast tokenizers keep their options as state.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from flowcore.progress import report

STATUS_SECONDS = 1.0


class Turns:
    def __init__(self) -> None:
        self._line: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait in line, reporting the place in it. A listener that raises leaves the line."""
        called = threading.Event()
        try:
            with self._lock:
                self._line.append(called)
                self._line[0].set()
            while not called.wait(STATUS_SECONDS):
                with self._lock:
                    ahead = self._line.index(called)
                report(f"Waiting for the model: {ahead} ahead of you")
            yield
        finally:
            with self._lock:
                self._line.remove(called)
                if self._line:
                    self._line[0].set()


MODEL_TURNS = Turns()
