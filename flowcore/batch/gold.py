"""Match the right labels that come with a data set to a model's classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from flowcore.errors import InputError
from flowcore.inputs.reading import quoted
from flowcore.models.classes import find_class, short_class_names

MOST_NAMED = 5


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
        # No label would mean the first class, and the highest would mean none.
        is_from_one = set(counts) == {str(number + 1) for number in range(len(names))} != set(names)
        found = {label: int(label) - 1 if is_from_one else _class(label, names, short) for label in counts}
        unmatched = {label: count for label, count in counts.most_common() if found[label] is None}
        notes = [f"The labels count from 1, so 1 was read as {quoted(short[0])}."] * is_from_one
        if unmatched:
            notes.append(
                f"Accuracy leaves out {sum(unmatched.values()):,} of the rows, whose labels match no class: "
                f"{_some(list(unmatched))}. Use the names {_some(short)}, or their numbers from 0."
            )
        return cls({label: short[at] for label, at in found.items() if at is not None}, unmatched, notes)


def _class(label: str, names: Sequence[str], short: Sequence[str]) -> int | None:
    for spelling in (label, label.replace("_", " "), label.replace(" ", "_"), label.removesuffix(".0")):
        with suppress(InputError):
            return find_class(spelling, names, short, suggests=False)
    return None


def _some(labels: Sequence[str]) -> str:
    return ", ".join(map(quoted, labels[:MOST_NAMED])) + ", …" * (len(labels) > MOST_NAMED)
