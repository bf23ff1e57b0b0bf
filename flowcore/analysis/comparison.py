"""Two explanations, aligned word by word."""

from difflib import SequenceMatcher
from typing import NamedTuple

from flowcore.analysis.result import Result


class AlignedWord(NamedTuple):
    """Each side's score is a share of that side's total, since two models' scales are unrelated."""

    word: str
    first: float | None
    second: float | None

    @property
    def difference(self) -> float:
        return (self.second or 0) - (self.first or 0)


def compare(first: Result, second: Result, method: str) -> list[AlignedWord]:
    """In reading order. A word that only one side has is None on the other."""
    words, shares = [], []
    for result in (first, second):
        values = result.unit_scores(method)
        words.append([unit.token.label for unit in result.units])
        shares.append((values / (abs(values).sum() or 1)).tolist())
    keys = [[word.casefold() for word in side] for side in words]
    rows = []
    for tag, start, stop, other_start, other_stop in SequenceMatcher(
        None, keys[0], keys[1], autojunk=False
    ).get_opcodes():
        ones, others = range(start, stop), range(other_start, other_stop)
        if tag == "equal":
            rows += [
                AlignedWord(words[0][i], shares[0][i], shares[1][j])
                for i, j in zip(ones, others, strict=True)
            ]
        else:
            rows += [AlignedWord(words[0][i], shares[0][i], None) for i in ones]
            rows += [AlignedWord(words[1][j], None, shares[1][j]) for j in others]
    return rows
