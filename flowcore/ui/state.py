"""The one owner of a page's choices. Widgets and the address only show them, and ask for changes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any


@dataclass(frozen=True, repr=False)
class Upload:
    name: str
    data: bytes

    @cached_property
    def digest(self) -> str:
        return sha256(self.name.encode() + self.data).hexdigest()

    def __repr__(self) -> str:
        return self.digest


@dataclass
class PageState:
    page: str
    defaults: Mapping[str, Any]
    inputs: tuple[str, ...] = ()
    """The choices that say what the model is given."""
    resets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a choice, those that mean nothing once it changes."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    examples: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.scratch: dict[str, Any] = {}
        """What no link carries. It is emptied by any change that resets other choices."""
        self.restore({})

    def restore(self, link: Mapping[str, str], **more: Any) -> None:
        """Start again from a link's parameters. A number out of range gives the nearest one in it."""
        self.values: dict[str, Any] = {
            name: self._parsed(name, link.get(name)) for name in self.defaults
        } | more
        self.scratch.clear()
        self.problem = ""
        """Shown above the page, until the next change."""

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    @property
    def input_key(self) -> str:
        return sha256(ascii([self[name] for name in self.inputs]).encode()).hexdigest()[:16]

    @property
    def changed(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if value != self.defaults[name]}

    def set(self, **changes: Any) -> None:
        for name in [name for name in changes.keys() & self.resets if changes[name] != self[name]]:
            self.values |= {other: self.defaults[other] for other in self.resets[name]}
            self.scratch.clear()
        self.values, self.problem = self.values | changes, ""

    def _parsed(self, name: str, text: str | None) -> Any:
        default = self.defaults[name]
        if text is None or default is None:
            return default
        try:
            if isinstance(default, tuple):
                return tuple(map(int, text.split("-")))
            value = text == "1" if isinstance(default, bool) else type(default)(text)
        except ValueError:
            return default
        if isinstance(value, float) and not math.isfinite(value):
            return default
        return sorted([*self.ranges[name], value])[1] if name in self.ranges else value


def spelled(values: Mapping[str, Any]) -> dict[str, str]:
    """As the parameters of a link."""
    plain = {name: int(value) if isinstance(value, bool) else value for name, value in values.items()}
    return {
        name: "-".join(map(str, one)) if isinstance(one, tuple) else str(one) for name, one in plain.items()
    }
