"""One self-describing result: a record, the settings it is read with, and everything computed from them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from flowcore.analysis import methods
from flowcore.analysis.methods import AGAINST, FOR, Settings
from flowcore.analysis.trust import CURVE, SCORED, Trust, check, leave_one_out
from flowcore.cache import ByteCache
from flowcore.engine.network import layer_range
from flowcore.engine.pair import PairFlow
from flowcore.engine.prune import DEFAULT_THRESHOLD, layer_budget
from flowcore.engine.solve import Flows
from flowcore.errors import InputError
from flowcore.query import Live, Question
from flowcore.record import Answer, Record

if TYPE_CHECKING:
    import plotly.graph_objects as go

MAIN_METHODS = ("evidence", "flow", "rollout", "attention")
SMALLEST_MEMO = 2**20


@dataclass(frozen=True, eq=False)
class Explanation:
    record: Record
    settings: Settings = field(default_factory=Settings)
    live: Live | None = None
    """The model, which a saved file or someone's own attention comes without."""
    captions: dict[str, str] = field(default_factory=dict)
    """A presenter's own words, by slide."""
    _checks: dict[Settings, Trust] = field(default_factory=dict)
    """Kept apart from the memo, since a saved file could not compute them again."""
    _memo: ByteCache = field(default_factory=lambda: ByteCache(0))

    def __post_init__(self) -> None:
        # Room for every method's matrix under two settings. All views of a record share it.
        self._memo.limit = SMALLEST_MEMO + 8 * 8 * len(self.record.tokens) ** 2

    @property
    def tokens(self) -> list[str]:
        """One label per model token, special ones included."""
        return [token.label for token in self.record.tokens]

    @property
    def answer(self) -> Answer | None:
        return self.record.answer

    @property
    def methods(self) -> tuple[str, ...]:
        """Those of evidence, flow, rollout and attention that this result has, the leading one first."""
        return MAIN_METHODS if self.record.evidence else MAIN_METHODS[1:]

    @property
    def approximate(self) -> bool:
        """Whether bridges stand in for layers, so that `flow` is an upper bound."""
        first, stop = layer_range(self.settings.layers, self.record.layers)
        return layer_budget(stop - first, self.settings.retain) < stop - first

    @property
    def targets(self) -> np.ndarray:
        """The positions that scores lead to."""
        return np.flatnonzero(methods.target_weights(self.record, self.settings))

    @property
    def nbytes(self) -> int:
        return self.record.nbytes + self._memo.limit

    def view(self, **settings: Any) -> Explanation:
        """The same pass of the model under other `Settings`."""
        known = [setting.name for setting in fields(Settings)]
        if unknown := set(settings) - set(known):
            raise InputError(f"There is no setting {min(unknown)!r}; choose from {', '.join(known)}.")
        if settings.get("layers") is not None:
            settings["layers"] = tuple(settings["layers"])
        return replace(self, settings=replace(self.settings, **settings))

    def ask(
        self, label: str | int | None = None, against: str | int | None = None, step: int | None = None
    ) -> Explanation:
        """Explain another output for the same input. This runs the model again."""
        record, live = self._model().record(
            Question(label, against, self.record.step if step is None else step)
        )
        return Explanation(record, replace(self.settings, target=None), live)

    def scores(self, method: str) -> np.ndarray:
        """[token]: each token's score for the target."""
        match method:
            case "evidence":
                weight = methods.evidence_of(self.record).against_weight
                return self.evidence(FOR) - weight * self.evidence(AGAINST)
            case "flow":
                return self._relative(method, lambda weights: self.flows(weights is not None).values)
            case "rollout" | "attention":
                rows = methods.target_weights(self.record, self.settings)
                return self._relative(
                    method,
                    lambda weights: methods.linear_rows(self.record, self.settings, method, rows, weights),
                )
            case "gradient-rollout":
                return methods.evidence_of(self.record).gradient_rollout.copy()
            case "column-sum":
                return methods.evidence_of(self.record).column_sums.copy()
            case "occlusion":
                return self._occlusion(hide=False).copy()
            case "random":
                return np.random.default_rng(0).random(len(self.record.tokens))
        raise InputError(f"There is no method {method!r}; choose from {', '.join(methods.TITLES)}.")

    def shares(self, method: str) -> np.ndarray:
        """[token]: the sizes of the scores, scaled to sum to 1 over the input's own tokens."""
        sizes = np.zeros(len(self.record.tokens))
        sizes[self.record.content] = abs(self.scores(method)[self.record.content])
        return sizes / (sizes.sum() or 1)

    def evidence(self, side: int = FOR) -> np.ndarray:
        """[token]: the evidence flow for (0) or against (1) the answer."""
        settings = self.settings
        key = ("evidence", side, settings.target, min(settings.threshold, DEFAULT_THRESHOLD))
        return self._memo.get(key, lambda: methods.evidence_flow(self.record, settings, side)).copy()

    def flows(self, uniform: bool = False) -> Flows:
        """Attention flow with the capacity at its two ends."""
        weights = methods.uniform_weights(self.record) if uniform else None
        return self._memo.get(
            ("flows", uniform, self.settings), lambda: methods.flows(self.record, self.settings, weights)
        )

    def matrix(self, method: str) -> np.ndarray:
        """[target, source]"""
        if method not in MAIN_METHODS:
            raise InputError(f"There is no matrix for {method!r}; choose from {', '.join(MAIN_METHODS)}.")
        every = self.view(target=None, relative=self.settings.relative and method != "evidence")
        return every._relative(
            ("matrix", method),
            lambda weights: methods.pair_matrix(self.record, self.settings, method, weights),
        )

    def route(self, source: int, method: str = "flow", side: int = FOR) -> PairFlow:
        """One maximum flow from `source` to the target, widest paths first, with its minimum cut."""
        return methods.routes(self.record, self.settings, method, source, side)[1]

    def without(self, positions: Iterable[int]) -> Answer:
        """The model's answer with some tokens removed."""
        removed = np.zeros(len(self.record.tokens), bool)
        chosen = list(positions)
        if not set(chosen) <= set(self.record.content.tolist()):
            raise InputError("Only the input's own tokens can be removed, not special ones.")
        removed[chosen] = True
        if removed.all():
            raise InputError("The model needs at least one token; put one back.")
        return self._model().answer_without(removed)

    def trust(
        self, seed: int = 0, *, curves: bool = True, occlusion: bool = True, hide: bool = False
    ) -> Trust:
        """Test every method by removing tokens. `hide` masks text from attention instead of deleting it."""
        of_output = self.view(target=None)

        def run() -> Trust:
            live = self._model()
            baselines = ("gradient-rollout", "column-sum") if self.record.evidence else ()
            scores = {method: of_output.scores(method) for method in (*self.methods, *baselines)}
            if occlusion:
                scores["occlusion"] = self._occlusion(hide)
            return check(self.record, live, scores, CURVE if curves else SCORED, seed, hide)

        found = self.checked
        if not (curves and occlusion) or hide:
            return run()
        return found if found and found.seed == seed else self.remember(run())

    @property
    def checked(self) -> Trust | None:
        """The full trust check under these settings, if it has been run."""
        return self._checks.get(replace(self.settings, target=None))

    def remember(self, checked: Trust) -> Trust:
        self._checks[replace(self.settings, target=None)] = checked
        return checked

    def figure(self, kind: str = "scores", method: str | None = None, **options: Any) -> go.Figure:
        """A Plotly figure: "scores", "heatmap", "sankey", "heads" or "trust"."""
        from flowcore.figures.catalogue import draw

        return draw(self, kind, method or self.methods[0], **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `flowcore.load` reopens with no model."""
        from flowcore.sharing.storage import to_bytes, write_whole

        write_whole(Path(path), to_bytes(self))

    def to_html(self) -> str:
        """A self-contained, interactive report."""
        from flowcore.sharing.report import explanation_report

        return explanation_report(self)

    def _repr_html_(self) -> str:
        from flowcore.sharing.notebook import summary_html

        return summary_html(self)

    def __repr__(self) -> str:
        answer = f", answer={self.answer.label!r}" if self.answer else ""
        return f"Explanation(model={self.record.model!r}, tokens={len(self.record.tokens)}{answer})"

    def _model(self) -> Live:
        if self.live is None:
            raise InputError(
                "This needs the model itself, which a saved file or an attention file comes without."
            )
        return self.live

    def _occlusion(self, hide: bool) -> np.ndarray:
        return self._memo.get(("occlusion", hide), lambda: leave_one_out(self.record, self._model(), hide))

    def _relative(self, name: Any, compute: Any) -> np.ndarray:
        """`compute(None)`; or, under `relative`, its ratio to `compute(uniform causal attention)`."""

        def run() -> np.ndarray:
            if not self.settings.relative:
                return compute(None)
            uniform = compute(methods.uniform_weights(self.record))
            return np.divide(compute(None), uniform, out=np.zeros_like(uniform), where=uniform > 0)

        return self._memo.get((name, self.settings), run).copy()
