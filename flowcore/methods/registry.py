"""The built-in methods by name, and the check on a user's own."""

import pkgutil
import re
from collections.abc import Iterable
from importlib import import_module

from flowcore.errors import InputError
from flowcore.methods import builtin
from flowcore.methods.method import Method

DEFAULT_METHODS = ("evidence", "flow", "rollout", "attention")
"""Those that a result shows without being asked. All others are baselines."""

_FOUND: dict[str, Method] = {
    method.name: method
    for module in pkgutil.iter_modules(builtin.__path__)
    for method in import_module(f"{builtin.__name__}.{module.name}").METHODS
}
METHODS = {name: _FOUND[name] for name in (*DEFAULT_METHODS, *_FOUND)}


def checked_methods(given: Iterable[str | Method] | str | Method) -> tuple[Method, ...]:
    """Built-in methods by name, and a user's own."""
    found: dict[str, Method] = {}
    for method in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if isinstance(method, str):
            if method not in METHODS:
                raise InputError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
            method = METHODS[method]
        if not isinstance(method, Method):
            raise InputError(f"A method is a name or an instance of a flowcore.Method, not {method!r}.")
        name = getattr(method, "name", None)
        if not (
            isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,39}", name) and isinstance(method.title, str)
        ):
            raise InputError(f"Give {type(method).__name__} a short `name` of letters, digits and dashes.")
        if (
            type(METHODS.get(name, method)) is not type(method)
            or found.setdefault(name, method) is not method
        ):
            raise InputError(f"There is already a method called {name!r}; give yours another name.")
    return tuple(found.values())
