"""Evidence's routes: how much of each measured score passes from one token to another, in which layer.

The input is faded in, and `models/fading.py` gives what each edge carries at each step. That is linear in how
far each gate opens, so every word can be scaled until what leaves it is its measured score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from flowcore.core.progress import report
from flowcore.methods import parts
from flowcore.record import Record

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns

# Multiplications to spend, which set the number of steps. They are counts, not times, so that results repeat.
USUAL_WORK, FEWEST_STEPS, MOST_STEPS = 5e10, 4, 12
# A gate is t³, since a token takes most of its effect while its gate is still nearly shut.
POWER = 3
# Stretching a slight effect further would draw its noise as routes.
MOST_STRETCH = 4


@dataclass(frozen=True, eq=False)
class Handovers:
    """Every token has a lane through the layers. It starts with the token's score, less what is `untraced`,
    gains and loses by its `edges`, and ends with what the output has `read` there. All are in score units.
    """

    edges: np.ndarray
    """[layer, query, key]: from the key to the query. The diagonal is 0."""
    by_head: np.ndarray
    """[layer, head]: the same amounts, summed over each head's edges."""
    read: np.ndarray
    """[token]"""
    untraced: np.ndarray
    """[token]"""

    @classmethod
    def none(cls, record: Record, scores: np.ndarray) -> "Handovers":
        heads = 1 if record.attention.heads is None else record.attention.heads.shape[1]
        edges = np.zeros(record.attention.mean.shape, np.float32)
        return cls(edges, np.zeros((record.layers, heads)), np.zeros(len(scores)), scores)


def trace(reruns: "Reruns", scores: np.ndarray, effort: float) -> Handovers:
    record = reruns.record
    if record.no_flow:
        return Handovers.none(record, scores)
    steps = int(np.clip(effort * USUAL_WORK / reruns.cost, FEWEST_STEPS, MOST_STEPS * max(1, effort)))
    log_gates, opening = fade_in(record, steps)
    batches = reruns.equal_batches(steps)
    slopes = [found for batch in _reported(batches, 0) if (found := reruns.slopes(log_gates[batch]))]
    if len(slopes) < len(batches) or not len(record.content):
        return Handovers.none(record, scores)
    by_gate = np.concatenate([found.by_gate for found in slopes])
    opening = opening * _weights(parts.words(record), by_gate * opening, scores)
    edges, by_head = np.zeros(record.attention.mean.shape, np.float32), []
    for batch, found in zip(_reported(batches, 1), slopes, strict=True):
        if (heads := reruns.carry(found, opening[batch], edges)) is not None:
            by_head.append(heads)
    if len(by_head) < len(batches) or not np.isfinite(edges).all():
        return Handovers.none(record, scores)
    sent = edges.sum(axis=(0, 1), dtype=float) - edges.sum(axis=(0, 2), dtype=float)
    # A lane that nothing reads ends empty. Should a model hand evidence on in some other way, it is untraced.
    traced = np.where(reruns.is_read, (by_gate * opening).sum(axis=0), sent)
    return Handovers(edges, np.sum(by_head, axis=0), traced - sent, scores - traced)


def fade_in(record: Record, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """[step, token], twice: the log of each gate, and how far it rises during that step."""
    time = (np.arange(steps)[:, None] + 0.5) / steps
    is_own = np.isin(np.arange(len(record.tokens)), record.content)
    log_gates, opening = POWER * np.log(time) * is_own, POWER / (time * steps) * is_own
    if record.causal and record.attention.idle is None:
        # A decoder parks its spare attention on the first token, and falls apart if it cannot.
        log_gates[:, 0], opening[:, 0] = 0, is_own[0] / steps
    return log_gates, opening


def _weights(words: parts.Parts, effects: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[step, token]: what makes each word's `effects[step, token]` add up to its score.

    Only the steps in which a word pushes the way that it was measured to push can show how it does so.
    """
    effects, measured = words.totals(effects), words.totals(scores)
    agrees = effects * measured > 0
    faded = (effects * agrees).sum(axis=0)
    stretch = np.divide(measured, faded, out=np.zeros_like(faded), where=faded != 0)
    usual = max(1, abs(measured).sum() / (abs(faded).sum() or 1))
    return words.removing(agrees * stretch.clip(max=MOST_STRETCH * usual))


def _reported(batches: list[slice], half: int) -> Iterator[slice]:
    for done, batch in enumerate(batches):
        report("Tracing the routes through the layers", (half + done / len(batches)) / 2)
        yield batch
