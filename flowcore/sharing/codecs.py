"""The kinds of value that a saved file holds. Each is written as JSON, and checked when it is read back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
"""The file's other members, which the JSON names."""


def require(condition: Any) -> None:
    if not condition:
        raise ValueError("the manifest and the arrays do not describe an explanation")


class Codec:
    def write(self, value: Any, arrays: Arrays) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    def read(self, value: Any, arrays: Arrays) -> Any:
        raise NotImplementedError


@dataclass
class Plain(Codec):
    fits: Callable[[Any], bool]

    def read(self, value: Any, arrays: Arrays) -> Any:
        require(self.fits(value))
        return value


class Array(Codec):
    def write(self, value: np.ndarray, arrays: Arrays) -> str:
        arrays[name := f"array{len(arrays)}"] = value
        return name

    def read(self, value: Any, arrays: Arrays) -> np.ndarray:
        return arrays[value]


@dataclass
class Maybe(Codec):
    inner: Codec

    def write(self, value: Any, arrays: Arrays) -> Any:
        return None if value is None else self.inner.write(value, arrays)

    def read(self, value: Any, arrays: Arrays) -> Any:
        return None if value is None else self.inner.read(value, arrays)


@dataclass
class Many(Codec):
    inner: Codec

    def write(self, value: Any, arrays: Arrays) -> list[Any]:
        return [self.inner.write(item, arrays) for item in value]

    def read(self, value: Any, arrays: Arrays) -> tuple[Any, ...]:
        require(isinstance(value, list))
        return tuple(self.inner.read(item, arrays) for item in value)


@dataclass
class Named(Codec):
    inner: Codec

    def write(self, value: Any, arrays: Arrays) -> dict[str, Any]:
        return {name: self.inner.write(item, arrays) for name, item in value.items()}

    def read(self, value: Any, arrays: Arrays) -> dict[str, Any]:
        return {name: self.inner.read(item, arrays) for name, item in dict.items(value)}


class Fields(Codec):
    """An object with the listed fields. One that a file lacks takes the object's default, if it has one."""

    def __init__(self, build: Callable[..., Any], /, **fields: Codec) -> None:
        self.build, self.fields = build, fields

    def write(self, value: Any, arrays: Arrays) -> dict[str, Any]:
        return {name: codec.write(getattr(value, name), arrays) for name, codec in self.fields.items()}

    def read(self, value: Any, arrays: Arrays) -> Any:
        given = {name: item for name, item in dict.items(value) if name in self.fields}
        return self.build(**{name: self.fields[name].read(item, arrays) for name, item in given.items()})


ANY = Plain(lambda _value: True)
TEXT = Plain(lambda value: type(value) is str)
COUNT = Plain(lambda value: type(value) is int and value >= 0)
FLAG = Plain(lambda value: type(value) is bool)
NUMBER = Plain(lambda value: type(value) in (int, float) and math.isfinite(value))
ARRAY = Array()
