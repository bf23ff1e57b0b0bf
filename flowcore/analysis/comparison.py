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
    """In the first side's order. A word that moved is the same word; a missing one scores None."""
    words, shares = [], []
    for result in (first, second):
        values = result.unit_scores(method)
        words.append([unit.token.label for unit in result.units])
        shares.append((values / (abs(values).sum() or 1)).tolist())
    keys = [[word.casefold() for word in side] for side in words]
    blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
    partner = {other + step: one + step for one, other, size in blocks for step in range(size)}
    free = sorted(set(range(len(keys[0]))) - set(partner.values()))
    rows = {(at, -1): AlignedWord(word, shares[0][at], None) for at, word in enumerate(words[0])}
    after = -1
    for other, key in enumerate(keys[1]):
        if other in partner:
            one = after = partner[other]
        elif (one := next((at for at in free if keys[0][at] == key), -1)) >= 0:
            free.remove(one)
        if one >= 0:
            rows[one, -1] = rows[one, -1]._replace(second=shares[1][other])
        else:  # It goes before the next word that both sides have in the same order.
            following = min((at for at in partner.values() if at > after), default=len(keys[0]))
            rows[following - 1, other] = AlignedWord(words[1][other], None, shares[1][other])
    return [rows[place] for place in sorted(rows)]
