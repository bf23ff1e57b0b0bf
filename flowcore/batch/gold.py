"""Match the right labels that come with a data set to a model's classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from flowcore.errors import InputError
from flowcore.inputs.reading import quoted
from flowcore.models.classes import find_class, short_class_names

MOST_NAMED = 5
NUMBER = re.compile(r"(-?[0-9]{1,9})(\.0)?")


@dataclass(frozen=True)
class Gold:
    matched: dict[str | None, str]
    """By label as it is written, the class as predictions spell it."""
    unmatched: dict[str, int]
    """With the number of rows that have it."""
    notes: list[str]

    @classmethod
    def of(cls, labels: Mapping[str, int], names: Sequence[str]) -> Self | None:
        """`labels` counts the rows that have each. None if there are none, or no `names` of classes."""
        if not ((counts := Counter(labels)) and names):
            return None
        short = short_class_names(names)
        first = _first_number(counts, len(names))
        found = {label: _class(label, names, short, first) for label in counts}
        is_from_one = first == 1 and set(counts) != set(names)
        unmatched = {label: count for label, count in counts.most_common() if found[label] is None}
        notes = [f"The labels count from 1, so 1 was read as {quoted(short[0])}."] * is_from_one
        if unmatched:
            notes.append(
                f"Accuracy leaves out {sum(unmatched.values()):,} of the rows, whose labels match no class: "
                f"{_some(list(unmatched))}. Use the names {_some(short)}, or their numbers from 0."
            )
        return cls({label: short[at] for label, at in found.items() if at is not None}, unmatched, notes)


def _first_number(labels: Iterable[str], classes: int) -> int | None:
    """Where the labels start counting. None if they have a scale of their own, such as five stars."""
    numbers = {int(found[1]) for label in labels if (found := NUMBER.fullmatch(label))}
    if numbers == set(range(1, classes + 1)):
        return 1
    strays = numbers - set(range(classes))
    return 0 if not strays or ({0, classes - 1} <= numbers and 2 * len(strays) < len(numbers)) else None


def _class(label: str, names: Sequence[str], short: Sequence[str], first: int | None) -> int | None:
    if (number := NUMBER.fullmatch(label)) and label not in names:
        return (
            int(number[1]) - first if first is not None and 0 <= int(number[1]) - first < len(names) else None
        )
    for spelling in (label, label.replace("_", " "), label.replace(" ", "_")):
        with suppress(InputError):
            return find_class(spelling, names, short, suggests=False)
    return None


def _some(labels: Sequence[str]) -> str:
    return ", ".join(map(quoted, labels[:MOST_NAMED])) + ", …" * (len(labels) > MOST_NAMED)
