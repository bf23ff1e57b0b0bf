"""Which sentences of some documents an answer rests on, and the reruns that show it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from flowcore.analysis.claims import Claim, claim_spans, is_helped, sources_of
from flowcore.analysis.result import Result
from flowcore.analysis.spans import token_span
from flowcore.core.tokens import is_content
from flowcore.errors import InputError
from flowcore.inputs.context import Context, Passage
from flowcore.methods.ablation.attribution import Attribution, Finding, Removal
from flowcore.methods.citing import layout, routing, scoring
from flowcore.methods.citing.scoring import HALVING
from flowcore.models.probe import Provenance
from flowcore.record import Answer, Attention, Record, Relevance

if TYPE_CHECKING:
    from flowcore.models.citing.asking import Asking

FEWEST_RERUNS, MOST_RERUNS = 3, 10
# Tokens to reread for one level of zoom, if that buys more than the fewest reruns. It is a count, not a time,
# so that results repeat.
RERUN_WORK = 1600
RERUNNING = "Rerunning the model"
NO_MODEL = "This needs the model itself, which a saved file comes without."
NO_ATTENTION = "This model's attention cannot be read between sentences."

Removed = tuple[Passage, ...]


@dataclass(frozen=True)
class Effect:
    """One run of the model, with some passages deleted."""

    removed: Removed
    log_probability: float
    """Of the explained words, after the answer's earlier ones."""
    is_written: bool
    """Whether the model would write those very words."""
    instead: str | None = None
    """What it writes in their place, once that has been asked."""

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)


class Scored(NamedTuple):
    """A document, a sentence or a word."""

    text: str
    score: float
    """Its share of what the documents add to the log-probability."""
    document: str
    start: int
    stop: int
    page: int | None
    effect: Effect | None
    """If it has been deleted in a rerun."""


class Zoom(NamedTuple):
    """One sentence's words."""

    words: Removed
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class Sourcing:
    origin: Provenance
    context: Context
    question: str
    system: str
    pieces: tuple[str, ...]
    """Each token's share of the answer."""
    is_supplied: bool
    prompt_tokens: int
    notes: tuple[str, ...]
    tokens: range
    """Those of the answer that are explained."""
    effort: float
    scores: np.ndarray
    """[sentence]"""
    effects: dict[Removed, Effect] = field(default_factory=dict)
    needs_documents: bool = False
    """False if deleting them all changes little, or leaves the model writing the same."""
    together: tuple[int, ...] = ()
    """Sentences that stand in for one another, so that only deleting them all shows."""
    claims: tuple[Claim, ...] = ()
    """The answer's own sentences, if it has several and all of it is explained."""
    zooms: dict[int, Zoom] = field(default_factory=dict)
    """By sentence."""
    graph: Result | None = None
    no_flow: str = ""
    asking: "Asking | None" = None
    by_token: np.ndarray | None = None
    """The pass's relevance for each token of the prompt."""

    graph_kind: ClassVar[type[Result]] = Result

    @classmethod
    def of(cls, asking: "Asking", span: Any = None, effort: float = 1.0) -> Self:
        context, query, pieces = asking.context, asking.query, asking.pieces
        found = cls(
            asking.model.provenance,
            context,
            query.question,
            query.system,
            pieces,
            query.answer is not None,
            len(asking.prompt.ids),
            tuple(
                filter(None, (*(one.note for one in context.documents), *asking.notes, *asking.model.notes))
            ),
            token_span(pieces, span),
            effort,
            np.zeros(len(context.sentences)),
            asking=asking,
        )
        layers = getattr(asking.model.module.config.get_text_config(), "num_hidden_layers", None) or 1
        nodes = layout.layout(context, asking.prompt.ends, found.tokens, found.explained, layers)
        by_token, between = asking.trace(found.tokens, nodes.node_of, is_content(nodes.tokens))
        found = replace(found, by_token=by_token)._judged()._measured()
        found = replace(found, claims=found._claims())
        no_flow = asking.no_flow or NO_ATTENTION * (between is None)
        return replace(
            found, no_flow=no_flow, graph=found._graph(nodes, *between) if between and not no_flow else None
        )

    @property
    def answer(self) -> str:
        return "".join(self.pieces)

    @property
    def span(self) -> tuple[int, int]:
        """Where the explained words lie in the answer, as (start, stop) characters."""
        stop = len("".join(self.pieces[: self.tokens.stop]).rstrip())
        return stop - len(self.explained), stop

    @property
    def explained(self) -> str:
        return "".join(self.pieces[self.tokens.start : self.tokens.stop]).strip()

    @property
    def whole(self) -> Effect:
        """With all of the documents."""
        return self.effect(())

    @property
    def baseline(self) -> Effect:
        """With none of them."""
        return self.effect(self.context.wholes)

    @property
    def sources(self) -> list[Scored]:
        """Every sentence, in the documents' order."""
        return self._scored(self.context.sentences, self.scores)

    @property
    def documents(self) -> list[Scored]:
        """Each document, with the sum of its sentences' scores."""
        owners = [sentence.document for sentence in self.context.sentences]
        return self._scored(self.context.wholes, np.bincount(owners, self.scores))

    @property
    def cited(self) -> list[int]:
        """The positions in `sources` that a rerun showed the answer to rest on, strongest first."""
        shown = {*np.flatnonzero(self._falls >= scoring.least_notable(self._falls)).tolist(), *self.together}
        if self.claims:  # a little help to every sentence of the answer is a source of none
            shown &= {at for claim in self.claims for at in claim.sources}
        return sorted(shown, key=lambda at: -self.scores[at]) if self.needs_documents else []

    @property
    def cited_sets(self) -> list[tuple[int, ...]]:
        """`cited`, as they were deleted: those that back each other up together, and the others alone."""
        return [self.together] * bool({*self.together} & {*self.cited}) + [
            (at,) for at in self.cited if at not in self.together
        ]

    @property
    def opposing(self) -> list[int]:
        """Like `cited`, those without which the answer is much likelier."""
        shown = np.flatnonzero(-self._falls >= scoring.least_notable(self._falls)).tolist()
        return sorted(shown, key=lambda at: self.scores[at])

    @property
    def nbytes(self) -> int:
        texts = 4 * sum(len(document.text) for document in self.context.documents)
        return texts + sum(part.nbytes for part in (self.graph, self.asking) if part)

    def select(self, span: Any) -> Self:
        """Explain another `span` of the same answer: some of its words, (start, stop), or None for all.

        >>> citation.select("1962").explained
        '1962'
        """
        if token_span(self.pieces, span) == self.tokens:
            return self
        return self.of(self._model(), span, self.effort)

    def without(self, sentences: int | Iterable[int]) -> Effect:
        """Rerun the model without the `sentences` at those positions of `sources`, and see what it writes.

        >>> citation.without(1).probability < citation.whole.probability / 100
        True
        """
        chosen = set(sentences) if isinstance(sentences, Iterable) else {sentences}
        return self.answered(self.passages(chosen))

    def words(self, sentence: int) -> list[Scored]:
        """Divide the score of the `sentence` at that position of `sources` among its words, by more reruns.

        >>> max(citation.words(1), key=lambda word: word.score).text
        '1962'
        """
        words = self.context.words(self._sentence(sentence))
        if sentence not in self.zooms:
            scores = self._measure(words, self.scores[sentence], self._usual_reruns, "word")
            self.zooms[sentence] = Zoom(words, scores)
        return self._scored(*self.zooms[sentence])

    def try_documents(self) -> None:
        """Delete each of the strongest documents in turn."""
        for at in np.argsort([-abs(one.score) for one in self.documents])[: self._usual_reruns]:
            self.effect((self.context.wholes[at],), f"Rerunning without document {at + 1}")

    def effect(self, removed: Removed, doing: str = RERUNNING) -> Effect:
        if removed not in self.effects:
            log, is_likeliest = (values[self.tokens] for values in self._model().chances(removed, doing))
            self.effects.setdefault(removed, Effect(removed, float(log.sum()), bool(is_likeliest.all())))
        return self.effects[removed]

    def answered(self, removed: Removed) -> Effect:
        """`effect`, with what the model writes instead if it is at hand."""
        found = self.effect(removed)
        if self.asking and found.instead is None and not found.is_written:
            self.effects[removed] = replace(found, instead=self.asking.instead(removed, self.tokens))
        return self.effects[removed]

    def passages(self, sentences: Iterable[int]) -> Removed:
        return tuple(sorted(map(self._sentence, sentences)))

    def fall(self, effect: Effect) -> float:
        return self.whole.log_probability - effect.log_probability

    @property
    def _falls(self) -> np.ndarray:
        """[sentence]: NaN unless it has been deleted alone."""
        found = (self.effects.get((sentence,)) for sentence in self.context.sentences)
        return np.array([self.fall(effect) if effect else np.nan for effect in found])

    @property
    def _usual_reruns(self) -> int:
        affordable = RERUN_WORK // (self.prompt_tokens + len(self.pieces))
        return round(self.effort * min(MOST_RERUNS, max(FEWEST_RERUNS, affordable)))

    def _measured(self) -> Self:
        sentences, total = self.context.sentences, self.fall(self.baseline)
        most = round(self.effort * MOST_RERUNS)
        found = replace(self, scores=self._measure(sentences, total, most, "sentence"))
        alone = np.nan_to_num(found._falls).clip(min=0)
        if not found.needs_documents or alone.max() >= max(HALVING, total / 4):
            return found
        for backers in scoring.backing_sets(self._guide(sentences), most):
            effect = self.effect(self.passages(backers), "Rerunning without several sentences")
            if self.fall(effect) > max(2 * alone[backers].sum() + HALVING, total / 4):
                return replace(found, together=tuple(backers))
        return found

    def _judged(self) -> Self:
        """With whether the documents matter to the explained words, or to any sentence of them."""
        runs = [self._model().chances(removed, RERUNNING) for removed in ((), self.context.wholes)]
        parts = self.tokens, *claim_spans(self.pieces, self.tokens).values()
        return replace(self, needs_documents=any(is_helped(tokens, *runs) for tokens in parts))

    def _claims(self) -> tuple[Claim, ...]:
        chances = partial(self._model().chances, doing=RERUNNING)
        without = {own: chances(self.passages(own)) for own in self.cited_sets}
        return tuple(
            Claim(*span, sources_of(tokens, chances(()), chances(self.context.wholes), without))
            for span, tokens in claim_spans(self.pieces, self.tokens).items()
            if without
        )

    def _measure(self, parts: Removed, total: float, most: int, noun: str) -> np.ndarray:
        def fall_without(at: int) -> float:
            return self.fall(self.effect((parts[at],), f"Rerunning without {noun} {at + 1}"))

        return scoring.measure(self._guide(parts), total, fall_without, self._usual_reruns, most)

    def _guide(self, parts: Removed) -> np.ndarray:
        ends, places = self._model().prompt.ends, self.context.places(parts)
        owners = layout.owners(ends, places)
        is_inside = (places[owners, 0] <= ends) & (ends < places[owners, 1])
        return np.bincount(owners, self.by_token * is_inside, len(parts))

    def _graph(self, nodes: layout.NodeLayout, attention: Attention, relevance: Relevance) -> Result:
        def answer(effect: Effect) -> Answer:
            return Answer(
                "Log-probability", "score", effect.log_probability, False, output=effect.log_probability
            )

        count, top = len(nodes.tokens), int(self.scores.argmax())
        scores, finding = np.bincount(nodes.of_sentence, self.scores, count), None
        if not nodes.note and (effect := self.sources[top].effect):
            finding = Finding((Removal((int(nodes.of_sentence[top]),), answer(effect)),), True, False)
        name, revision, precision = self.origin
        readout, notes = np.eye(1, count, count - 1)[0], tuple(filter(None, [nodes.note]))
        record = Record(name, revision, nodes.tokens, attention, readout, answer(self.whole), relevance)
        return self.graph_kind(
            replace(record, notes=notes, precision=precision),
            effort=self.effort,
            attributions={
                self.effort: Attribution(
                    scores, answer(self.baseline), self.effort, len(self.effects) - 1, finding
                )
            },
            traces={self.effort: routing.routed(relevance, scores)},
        )

    def _scored(self, passages: Removed, scores: np.ndarray) -> list[Scored]:
        documents = self.context.documents
        return [
            Scored(
                self.context.text_of(one),
                score,
                documents[one.document].name,
                one.start,
                one.stop,
                documents[one.document].page_at(one.start),
                self.effects.get((one,)),
            )
            for one, score in zip(passages, scores.tolist(), strict=True)
        ]

    def _sentence(self, position: int) -> Passage:
        if not (isinstance(position, Integral) and 0 <= position < len(self.scores)):
            raise InputError(f"There is no sentence {position!r}; choose from 0 to {len(self.scores) - 1}.")
        return self.context.sentences[position]

    def _model(self) -> "Asking":
        if self.asking is None:
            raise InputError(NO_MODEL)
        return self.asking
