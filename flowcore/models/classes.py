"""The names of a classifier's classes, and which of them a label means."""

from collections import Counter
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from flowcore.errors import InputError
from flowcore.inputs.text import clean
from flowcore.limits import MAX_LABELS


def class_names(id2label: dict[int, str]) -> list[str]:
    """In the order of the outputs, whichever number `id2label` counts from."""
    return [str(id2label[key]) for key in sorted(id2label, key=int)]


def _is_imagenet(names: Sequence[str]) -> bool:
    """Its names list synonyms after a comma. Anyone else's comma is part of the name."""
    return any(name.lower().startswith("tench, tinca") for name in names)


def short_class_names(names: Sequence[str]) -> list[str]:
    """A name that repeats gets its number: ImageNet has two cranes and two maillots."""
    firsts = [name.split(",")[0] for name in names] if _is_imagenet(names) else names
    counts = Counter(firsts)
    return [f"{first} ({index})" if counts[first] > 1 else first for index, first in enumerate(firsts)]


def find_class(label: str | int, names: Sequence[str], short: Sequence[str], suggests: bool = True) -> int:
    """By name or synonym in any letter case, or else by number. Looking for suggestions is slow."""
    wanted, lists_synonyms = str(label).strip().casefold(), _is_imagenet(names)
    if isinstance(label, str):
        spellings: list[Callable[[int], list[str]]] = [
            lambda i: [short[i], names[i]],
            lambda i: names[i].split(",") if lists_synonyms else [],
        ]
        for spelled in spellings:
            found = [
                i for i in range(len(names)) if wanted in (name.strip().casefold() for name in spelled(i))
            ]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(
                    f"“{label}” fits several classes; choose {' or '.join(short[i] for i in found)}."
                )
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    near = [name for name in short if wanted in name.casefold().split()]
    near += get_close_matches(wanted, short) if suggests else []
    offered = short if len(short) <= 10 else (list(dict.fromkeys(near)) or short)[:6]
    raise InputError(f"The model has no class “{label}”; try {', '.join(offered)}.")


def listed_labels(given: Sequence[str] | str) -> list[str]:
    listed = given.split(",") if isinstance(given, str) else list(given)
    labels = list(dict.fromkeys(clean(str(label), "label").strip() for label in listed if str(label).strip()))
    if not 0 < len(labels) <= MAX_LABELS:
        raise InputError(f"Give from 1 to {MAX_LABELS} labels, such as “travel, cooking”, not {len(labels)}.")
    return labels
