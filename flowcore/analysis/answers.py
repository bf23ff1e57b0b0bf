"""A whole generated answer at once: what each of its tokens drew on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.progress import report, silenced
from flowcore.errors import InputError
from flowcore.methods.ablation.measuring import QUICK


class AnswerMap(NamedTuple):
    last: Result
    """Of the last step, whose tokens the columns are."""
    scores: np.ndarray
    """[generated token, token]"""

    @property
    def nbytes(self) -> int:
        return self.scores.nbytes + self.last.nbytes


def answer_map(result: Result, method: str) -> AnswerMap:
    """Evidence is measured for each token. For attention, a causal mask lets the last pass serve all."""
    steps = len(result.record.generated)
    if not steps:
        raise InputError("Nothing was generated; pass generate= to write an answer first.")
    reads_attention = result.method(method).reads_attention
    result = replace(result, effort=QUICK) if reads_attention else result
    last = result.ask(step=steps - 1)
    scores = np.zeros((steps, len(last.tokens)))
    for step in range(steps):
        report(f"Explaining token {step + 1} of {steps}", step / steps)
        is_shared = reads_attention and not last.record.no_flow
        view = last.view(target=step - steps) if is_shared else last
        if not is_shared and step < steps - 1:
            with silenced():
                view = result.ask(step=step)
        if view.answer is None and not reads_attention:  # a forced token draws on nothing
            continue
        row = view.scores(method)
        scores[step, : len(row)] = row
    return AnswerMap(last, scores)
