"""The questions that a file leaves open, and their answers. A reader asks here instead of guessing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flowcore.errors import InputError

YES, NO = "yes", "no"
OPTIONS = "sheet header column pair_column answer_column gold series_id decimal gap_code date_order direction"
OPTIONS += " repeats"
ASKING = {"header": "say whether it is a header:", "direction": "say how the rows run:"}
ASKING |= {"repeats": "choose what to do with them:", "gap_code": "say what it is:"}
ASKING |= {"decimal": "choose the decimal mark from", "series_id": "choose the series from"}


class Choice(NamedTuple):
    chosen: str
    choices: tuple[str, ...]


class AmbiguousInput(InputError):
    """The file can be read in several ways: pass one of `choices` as the argument `option`."""

    def __init__(self, message: str, option: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.option, self.choices, self.doubt, self.settled = option, tuple(choices), "", dict[str, Choice]()


@dataclass
class Reading:
    """One reading of a file: the answers that were `given`, the `choices` it met, and what it changed."""

    given: Mapping[str, object]
    choices: dict[str, Choice] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if unknown := self.given.keys() - OPTIONS.split():
            raise InputError(f"A file has no option {min(unknown)!r}; use {', '.join(OPTIONS.split())}.")

    def note(self, applies: object, note: str) -> None:
        self.notes += [note] if applies and note not in self.notes else []

    def named(self, option: str, names: Sequence[str]) -> str | None:
        """Which of `names` was given, in any letter case."""
        wanted = str(given := self.given.get(option))
        matches = [wanted] if wanted in names else [one for one in names if name_key(one) == name_key(wanted)]
        return matches[0] if len(matches) == 1 and given is not None else None

    def choose(self, option: str, choices: Sequence[str], doubt: str = "", usual: str | None = None) -> str:
        """The given answer, or else the `usual` one where the file itself settles the matter."""
        chosen = choices[0] if len(choices) == 1 else usual
        if (given := self.given.get(option)) is not None:
            chosen, doubt = self.named(option, choices), f"Nothing here is named {quoted(str(given))}"
        if chosen is None:
            listed = ", ".join(map(quoted, choices[:12])) + ", …" * (len(choices) > 12)
            asking = ASKING.get(option, f"choose the {option.replace('_', ' ')} from")
            error = AmbiguousInput(f"{doubt}; {asking} {listed}.", option, choices)
            error.doubt, error.settled = doubt, self.choices
            raise error
        if len(choices) > 1:
            self.choices[option] = Choice(chosen, tuple(choices))
        return chosen


def name_key(name: str) -> str:
    """What is left of a name without letter case, spaces and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")
