"""Stand-ins for a model, whose output is a formula over the words that are left."""

from dataclasses import replace

import numpy as np

import flowcore
from flowcore.record import Answer


class Formula:
    cost = 1e6

    def __init__(self, function, is_probability):
        self.function, self.is_probability, self.cases = function, is_probability, set()

    def answers(self, removed, hide=False):
        self.cases |= {row.tobytes() for row in removed}
        return [self.answer(float(self.function(~row))) for row in removed]

    def outputs(self, removed, hide=False):
        return np.array([answer.output for answer in self.answers(removed)])

    def answer(self, output):
        if self.is_probability:
            return Answer("Prediction", "YES", float(1 / (1 + np.exp(-output))), output=output)
        return Answer("Prediction", "score", output, is_probability=False, output=output, noticeable=0.1)


def explained(text, function, is_probability=True, cost=Formula.cost):
    words, reruns = text.split(), Formula(function, is_probability)
    reruns.cost = cost
    attention = np.random.default_rng(0).dirichlet(np.ones(len(words)), (2, 1, len(words)))
    record = flowcore.explain_attention(attention, words).record
    answer = reruns.answer(float(function(np.ones(len(words), bool))))
    reruns.record = replace(record, answer=answer, no_evidence="")
    return flowcore.Explanation(reruns.record, reruns=reruns)
