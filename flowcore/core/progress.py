"""How long work says where it is. A listener that raises stops the work."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(message: str, fraction: float | None = None) -> None:
    """Tell the current thread's listener, if it has one."""
    if listener := _listener.get():
        listener(message, fraction)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def silenced() -> AbstractContextManager[None]:
    """For one step of a larger job, whose own progress would write over that of the whole."""
    return listening(lambda _message, _fraction: None)
