"""Compile with Numba. It caches beside the source, or else in the user's cache folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class OptionalCache(FunctionCache):
    """A cache file that cannot be read or written costs a compilation, and nothing more."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling a damaged file can raise any kind.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may be damaged and read-only.
            super().save_overload(*arguments)


def compiled(function: Callable[..., Any], reorder_sums: bool = False) -> Callable[..., Any]:
    """Compile without the GIL."""
    dispatcher = numba.njit(nogil=True, fastmath={"reassoc", "nsz"} if reorder_sums else False)(function)
    with suppress(RuntimeError):  # Neither folder is writable.
        dispatcher._cache = OptionalCache(function)
    return dispatcher


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop whose sum may be taken in any order, so that it can use SIMD."""
    return compiled(function, reorder_sums=True)
