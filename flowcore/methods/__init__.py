"""The ways to score an input's tokens. Each is one `Method`, listed here by name."""

import re
from collections.abc import Iterable

from flowcore.errors import InputError
from flowcore.methods.builtin import attention, baselines
from flowcore.methods.builtin.evidence import Evidence
from flowcore.methods.method import Method

EVIDENCE, FLOW, ROLLOUT, ATTENTION = (
    Evidence(),
    attention.AttentionFlow(),
    attention.Rollout(),
    attention.RawAttention(),
)
DEFAULT_METHODS = tuple(method.name for method in (EVIDENCE, FLOW, ROLLOUT, ATTENTION))
ATTENTION_GRADIENTS = (baselines.GradientRollout(), baselines.ColumnSum())
GRADIENT_BASELINES = (*ATTENTION_GRADIENTS, baselines.IntegratedGradients(), baselines.AttnLRP())
LEAVE_ONE_OUT, RANDOM = baselines.LeaveOneOut(), baselines.Random()
METHODS: dict[str, Method] = {
    method.name: method
    for method in (EVIDENCE, FLOW, ROLLOUT, ATTENTION, *GRADIENT_BASELINES, LEAVE_ONE_OUT, RANDOM)
}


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
