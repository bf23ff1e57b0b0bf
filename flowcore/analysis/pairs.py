"""Token to token at a size that can be read: by word, by sentence, or for the words of one sentence."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from flowcore.analysis.lanes import summed
from flowcore.analysis.result import Result
from flowcore.core.progress import report, silenced
from flowcore.core.tokens import Token, Unit, joined, ninth, unit_scores
from flowcore.engine.network import Network
from flowcore.engine.prune import prune
from flowcore.engine.solve import flow_matrix
from flowcore.methods import networks, parts
from flowcore.methods.builtin.evidence import Evidence

MOST_ROWS, MOST_TOKENS, SPANS_TOGETHER = 48, 160, 8
ANSWER = Token("the answer", "special", "")


class Pairs(NamedTuple):
    method: str
    rows: list[Unit]
    """The targets."""
    columns: list[Unit]
    cells: np.ndarray


def by_word(result: Result, method: str) -> Pairs:
    shown, applied = result.units, result.method(method)
    by_source = unit_scores(shown, result.matrix(method), applied.additive)
    rows = _with_answer(result, method, shown)
    cells = np.array([applied.merge_targets(by_source[list(unit.positions)]) for unit in rows])
    return _between(result, Pairs(method, rows, shown, cells))


def groups(result: Result) -> list[Unit]:
    """Sentences, ninths of a photo or runs of spans; or none, if every word can have a row."""
    is_short = len(result.units) <= MOST_ROWS and len(result.tokens) <= MOST_TOKENS
    if is_short or not len(result.record.content):
        return []
    tokens, sentence = result.record.tokens, parts.sentences(parts.words(result.record)).of_token
    members: dict[object, list[int]] = {}
    for at in result.record.content.tolist():
        token = tokens[at]
        key = (
            ninth(token)
            if token.kind == "patch"
            else at // SPANS_TOGETHER
            if token.kind == "span"
            else sentence[at]
        )
        members.setdefault((token.kind, key), []).append(at)
    return [Unit(_group_token(tokens, positions), tuple(positions)) for positions in members.values()]


def by_group(result: Result, method: str) -> Pairs:
    """Attention flow is solved in a network with one node for each group. Others add up their pairs."""
    shown, whole = groups(result), result.view(target=None, relative=False)
    rows = _with_answer(result, method, shown)
    if (applied := whole.method(method)).additive:
        matrix = applied.edges(whole).sum(axis=0) if isinstance(applied, Evidence) else whole.matrix(method)
        by_source = summed(matrix, shown)
        cells = np.array([applied.merge_targets(by_source[list(unit.positions)]) for unit in rows])
        return _between(result, Pairs(method, rows, shown, cells))
    specials = np.setdiff1d(np.arange(len(result.tokens)), result.record.content).tolist()
    runs = groupby(
        enumerate(specials), lambda entry: (entry[1] - entry[0], result.record.tokens[entry[1]].part)
    )
    nodes = shown + [Unit(ANSWER, tuple(at for _, at in run)) for _, run in runs]
    net = networks.attention_network(whole.record, whole.settings)
    merged = summed(net.capacity, nodes, 2) / np.array([len(node.positions) for node in nodes])[:, None]
    cells = flow_matrix(prune(Network(merged), whole.settings.threshold, whole.settings.retain))
    return Pairs(method, shown, shown, np.nan_to_num(cells[: len(shown), : len(shown)], posinf=1))


def within(result: Result, method: str, group: Unit) -> Pairs:
    """Only these words' rows are computed."""
    rows, cells = [unit for unit in result.units if unit.positions[0] in group.positions], []
    for done, unit in enumerate(rows):
        report(f"Solving row {done + 1} of {len(rows)}", done / len(rows))
        with silenced():
            cells.append(result.view(target=unit.positions).unit_scores(method))
    return _between(result, Pairs(method, rows, result.units, np.array(cells)))


def strongest_columns(found: Pairs, most: int) -> Pairs:
    kept = np.sort(np.argsort(-abs(found.cells).max(axis=0), kind="stable")[:most])
    return found._replace(columns=[found.columns[at] for at in kept], cells=found.cells[:, kept])


def row_difference(found: Pairs) -> float:
    """How far rows lie from their mean, from 0 for vertical stripes to 1."""
    return float(abs(found.cells - found.cells.mean(axis=0)).sum() / (2 * abs(found.cells).sum() or 1))


def _group_token(tokens: tuple[Token, ...], positions: list[int]) -> Token:
    first, last = tokens[positions[0]], tokens[positions[-1]]
    if first.kind == "text":
        return joined(tokens, positions)
    label = f"{first.label.split(' to ')[0]} to {last.label.split(' to ')[-1]}"
    return Token(ninth(first) if first.kind == "patch" else label, first.kind, first.part)


def _is_handed(result: Result, method: str) -> bool:
    return result.view(target=None).method(method).is_measured


def _with_answer(result: Result, method: str, shown: list[Unit]) -> list[Unit]:
    """Most evidence is handed to the token that the output reads, so it gets a row even if it is special."""
    read = np.flatnonzero(result.record.readout).tolist()
    if not _is_handed(result, method) or len(read) > 1 or any(read[0] in unit.positions for unit in shown):
        return shown
    return sorted([*shown, Unit(ANSWER, tuple(read))], key=lambda unit: unit.positions[0])


def _between(result: Result, found: Pairs) -> Pairs:
    """What a word's own tokens hand to each other stays within the word."""
    if _is_handed(result, found.method):
        starts = [[unit.positions[0] for unit in side] for side in (found.rows, found.columns)]
        found.cells[np.equal.outer(*starts)] = 0
    return found
