"""A least-recently-used cache, bounded in bytes, that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)


class ByteCache:
    """`keep_newest` holds on to one entry past the limit, for callers that will ask for it again at once."""

    def __init__(self, limit: int, keep_newest: bool = False) -> None:
        self.limit, self.nbytes = limit, 0
        self._fewest = int(keep_newest)
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        found = self.peek(key)
        return self.put(key, compute()) if found is None else found

    def peek(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            self.nbytes += value.nbytes - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, value.nbytes
            while self.nbytes > self.limit and len(self._entries) > self._fewest:
                self.nbytes -= self._entries.popitem(last=False)[1][1]
        return value

    def names(self) -> list[Any]:
        """The keys, from the one that has gone unused longest."""
        with self._lock:
            return list(self._entries)

    def drop(self, unwanted: Callable[[Any], bool]) -> None:
        """Forget the entries whose key is unwanted."""
        with self._lock:
            for key in [key for key in self._entries if unwanted(key)]:
                self.nbytes -= self._entries.pop(key)[1]
