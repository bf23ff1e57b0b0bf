"""One self-describing result: a record, the settings it is read with, and everything computed from them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from flowcore.analysis import cutting
from flowcore.analysis.display import Display
from flowcore.analysis.trust import CURVE, RUN_BY_CHECK, SCORED, Trust, check
from flowcore.core.lock import low_priority
from flowcore.core.tokens import Unit, unit_scores, units
from flowcore.engine.network import as_array
from flowcore.engine.pair import PairFlow
from flowcore.engine.routing import route
from flowcore.engine.solve import Flows
from flowcore.errors import InputError
from flowcore.methods import networks
from flowcore.methods.ablation import measuring
from flowcore.methods.builtin import attention
from flowcore.methods.builtin.evidence import Evidence
from flowcore.methods.method import Method, Stored
from flowcore.methods.registry import DEFAULT_METHODS, METHODS, checked_methods
from flowcore.methods.run import Run
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.record import FOR, Answer


@dataclass(frozen=True, eq=False)
class Result(Run):
    """A run with its scores. The examples use the `result` in `Explanation`'s docstring."""

    added: tuple[Method, ...] = ()
    """Methods to show beside the usual four."""
    stored: dict[str, Stored] = field(default_factory=dict)
    """Scores that came with a file, in place of the model that could compute them."""
    display: Display = field(default_factory=Display)
    captions: dict[str, str] = field(default_factory=dict)
    """A presenter's own words, by slide."""
    _checks: dict[Hashable, Trust] = field(default_factory=dict)
    """Kept apart from the memo, since a saved file could not compute them again."""

    @classmethod
    def of(cls, model: Model, given: ModelInput, choice: OutputChoice, **fields: Any) -> Self:
        """Run the model, and measure evidence."""
        from flowcore.models.capture import prepare  # here, since these load torch
        from flowcore.models.reruns import Reruns

        reruns = Reruns(prepare(model, given), choice)
        result = cls(reruns.record, reruns=reruns, **fields)
        return result.refine(result.effort)

    @property
    def methods(self) -> tuple[str, ...]:
        """Those of evidence, flow, rollout and attention that this result has, and then any added."""
        is_measured = self.settings.target is None and (self.can_rerun or bool(self.attributions))
        usual = DEFAULT_METHODS if is_measured or self.record.relevance else DEFAULT_METHODS[1:]
        sound = (name for name in usual if not (self.record.no_flow and METHODS[name].needs_flow))
        return (*sound, *(method.name for method in self.added if method.name not in DEFAULT_METHODS))

    @property
    def routed_methods(self) -> tuple[str, ...]:
        """Those of `methods` that have routes."""
        return tuple(name for name in self.methods if self.method(name).has_routes)

    @property
    def units(self) -> list[Unit]:
        """The words or tokens that are drawn."""
        return units(
            self.record.tokens, self.display.words, self.display.specials or not len(self.record.content)
        )

    @property
    def by_target(self) -> list[Self]:
        """If the target is a word, the result for each of its tokens."""
        target = self.settings.target
        return [self.view(target=one) for one in target] if isinstance(target, tuple) else [self]

    @property
    def nbytes(self) -> int:
        return self.record.nbytes + self.record.attention.mean.nbytes + self._memo.limit  # with its routes

    def method(self, method: str | Method) -> Method:
        """A method by name, as it applies to this result."""
        if (known := self._known(method)).needs_flow:
            networks.require_flow(self.record)
        return known.on(self)

    def view(self, **settings: Any) -> Self:
        """The same pass of the model under other `settings`, which are fields of `Settings`.

        >>> result.view(target=4, layers=(0, 2)).targets
        array([4])
        """
        return replace(self, settings=self.settings.changed(**settings))

    def displayed(self, **options: Any) -> Self:
        return replace(self, display=replace(self.display, **options))

    def refine(self, effort: float = measuring.DEFAULT_EFFORT) -> Self:
        """The same result with evidence measured at another `effort`. No rerun is repeated.

        >>> result.refine(0).attribution.reruns < result.attribution.reruns
        True
        """
        refined = replace(self, effort=effort)
        if refined.attribution is None and effort != self.effort and self.record.answer:
            self.require_model()  # raises, with the reason
        return refined

    def including(self, *added: str | Method) -> Self:
        """The same result with the methods `added` to its tables, reports, saved file and trust check.

        >>> result.including("attnlrp").methods
        ('evidence', 'flow', 'rollout', 'attention', 'attnlrp')
        """
        known = [self._known(method) for method in added]
        new = [method for method in known if method not in self.added]
        checked_methods(method for method in (*self.added, *new) if not isinstance(method, Stored))
        return replace(self, added=(*self.added, *new))

    def ask(
        self, label: str | int | None = None, against: str | int | None = None, step: int | None = None
    ) -> Self:
        """Run the model again to explain another output. `label`, `against` and `step` are as in `explain`.

        >>> result.ask("NEGATIVE").answer.rejected
        True
        """
        choice = OutputChoice(label, against, self.record.step if step is None else step)
        reruns = (self.reruns or self.require_model()).ask(choice)
        settings = replace(self.settings, target=None)
        return type(self)(reruns.record, settings, reruns, self.effort, added=self.added).refine(self.effort)

    def scores(self, method: str | Method) -> np.ndarray:
        """One score for each token, by a `method` that is given by name or as a `Method`.

        >>> result.tokens[result.scores("evidence").argmax()]
        'lovely'
        """
        applied = self.method(method)

        def compute() -> np.ndarray:
            if isinstance(self.settings.target, tuple) and applied.name in DEFAULT_METHODS:
                return applied.merge_targets(np.array([view.scores(method) for view in self.by_target]))
            return _one_for_each_token(applied, applied.scores(self), len(self.record.tokens))

        return self.memoised(self._scores_key(method), compute).copy()

    def unit_scores(self, method: str) -> np.ndarray:
        """One score for each of `units`."""
        return unit_scores(self.units, self.scores(method), self.method(method).additive)

    def remember_scores(self, method: str, scores: np.ndarray) -> None:
        """Take a saved file's own numbers for these settings."""
        self.memoised(self._scores_key(method), lambda: scores)

    def shares(self, method: str | Method) -> np.ndarray:
        """The sizes of a `method`'s scores, scaled to sum to 1 over the input's own tokens.

        >>> print(result.shares("evidence").sum().round(6))
        1.0
        """
        sizes = np.zeros(len(self.record.tokens))
        sizes[self.record.content] = abs(self.scores(method)[self.record.content])
        return sizes / (sizes.sum() or 1)

    def evidence(self, side: int = FOR) -> np.ndarray:
        """Each token's evidence for the answer if `side` is 0, or against it if `side` is 1.

        >>> result.tokens[result.evidence(1).argmax()]
        'dull'
        """
        return np.sum([Evidence().on(view).side(view, side) for view in self.by_target], axis=0)

    def flows(self) -> Flows:
        """Attention flow with the capacity at its two ends."""
        each = np.array([attention.flows(view) for view in self.by_target])  # [target, field, source]
        return Flows(*each[each[:, 0].argmax(axis=0), :, np.arange(each.shape[2])].T)

    def matrix(self, method: str | Method) -> np.ndarray:
        """A `method`'s score for every pair of tokens, as [target, source].

        >>> result.matrix("flow").shape
        (7, 7)
        """
        every = self.view(target=None)
        key = "matrix", self._known(method).scores, every.settings, self.effort
        return self.memoised(key, lambda: every.method(method).matrix(every)).copy()

    def route(self, source: int, method: str | Method = "flow", side: int = FOR) -> PairFlow:
        """One maximum flow from the position `source` to the target, with its edges and minimum cut.

        `method` is "flow" or "evidence". Evidence has a `side` for the answer (0) and one against it (1).

        >>> result.route(4).cut_by_layer.shape
        (6,)
        """
        networks = (view.method(method).network(view, source, side) for view in self.by_target)
        return max((route(net, source, target) for net, target in networks), key=lambda found: found.value)

    def without(self, positions: Iterable[int]) -> Answer:
        """The model's answer when the tokens at `positions` are removed.

        >>> result.without([4]).candidates[0][0]
        'NEGATIVE'
        """
        chosen = set(positions)
        if not chosen <= set(self.record.content.tolist()):
            raise InputError("Only the input's own tokens can be removed, not special ones.")
        return self.answers(np.isin(np.arange(len(self.record.tokens)), list(chosen))[None])[0]

    def cut(self, edges: Any, seed: int = 0) -> cutting.Cut:
        """The model's answer with attention blocked along `edges`, beside that of random controls.

        Each edge is (layer, query, key), counted from 0. `seed` draws the controls.

        >>> found = result.route(4, "evidence")  # from "lovely"
        >>> tested = result.cut(found.edges[found.in_cut])
        >>> tested.answer.value < min(control.value for control in tested.controls)
        True
        """
        return cutting.cut(self, edges, seed)

    def trust(
        self, seed: int = 0, *, curves: bool = True, occlusion: bool = True, hide: bool = False
    ) -> Trust:
        """Test every method, by removing the parts that it ranks highest and rerunning the model.

        Args:
            seed: Breaks ties, and draws the random orders.
            curves: Whether to measure whole curves, rather than the scored shares alone.
            occlusion: Whether to include leave-one-out, which costs one rerun for each part.
            hide: Whether to mask text from attention instead of deleting it.

        >>> checks = result.trust().checks
        >>> checks["evidence"].comprehensiveness > checks["random"].comprehensiveness
        True
        """
        is_full = curves and occlusion and not hide
        if is_full and self.checked and self.checked.seed == seed:
            return self.checked
        self.require_model()
        of_output = self.view(target=None)
        possible = [name for name, one in METHODS.items() if self.record.relevance or not one.needs_gradients]
        possible = [name for name in possible if not (self.record.no_flow and METHODS[name].needs_flow)]
        names = [name for name in dict.fromkeys([*of_output.methods, *possible]) if name not in RUN_BY_CHECK]
        with low_priority():
            scores = [(of_output.method(name), of_output.scores(name)) for name in names]
            found = check(of_output, scores, CURVE if curves else SCORED, seed, occlusion, hide)
        return self.remember_trust(found) if is_full else found

    @property
    def checked(self) -> Trust | None:
        """The full trust check under these settings, if it has been run."""
        return self._checks.get(self._check_key)

    def remember_trust(self, checked: Trust) -> Trust:
        self._checks[self._check_key] = checked
        return checked

    @property
    def _check_key(self) -> Hashable:
        return replace(self.settings, target=None), self.effort, tuple(one.scores for one in self.added)

    def _scores_key(self, method: str | Method) -> Hashable:
        # A user's method may have no hash, but its bound function has one, by identity.
        return "scores", self._known(method).scores, self.method(method).depends_on(self)

    def _known(self, method: str | Method) -> Method:
        if isinstance(method, str):
            own: dict[str, Method] = {**self.stored, **{added.name: added for added in self.added}}
            if method in own:
                return own[method]
        return checked_methods([method])[0]


def _one_for_each_token(method: Method, given: Any, count: int) -> np.ndarray:
    scores = as_array(given).astype(float)
    if scores.shape != (count,) or not np.isfinite(scores).all():
        raise InputError(f"The method {method.name!r} must give {count} finite numbers, one for each token.")
    return scores
