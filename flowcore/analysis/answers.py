"""A whole generated answer at once: what each of its tokens drew on."""

from typing import NamedTuple

import numpy as np

from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.progress import report


class AnswerMap(NamedTuple):
    last: Explanation
    """Of the last step, whose tokens the columns are."""
    scores: np.ndarray
    """[generated token, token]"""

    @property
    def nbytes(self) -> int:
        return self.scores.nbytes + self.last.nbytes


def answer_map(result: Explanation, method: str) -> AnswerMap:
    """Evidence takes a pass for each token. For the rest, a causal mask lets the last pass serve all."""
    steps = len(result.record.generated)
    if not steps:
        raise InputError("Nothing was generated; pass generate= to write an answer first.")
    last = result.ask(step=steps - 1)
    scores = np.zeros((steps, len(last.tokens)))
    for step in range(steps):
        report(f"Explaining token {step + 1} of {steps}", step / steps)
        view = result.ask(step=step) if method == "evidence" else last.view(target=step - steps)
        row = view.scores(method)
        scores[step, : len(row)] = row
    return AnswerMap(last, scores)
