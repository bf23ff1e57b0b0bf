"""One question about some documents, its answer, and every run of the model that a citation needs."""

from collections.abc import Callable, Sequence

import numpy as np

from flowcore.core.counting import counted
from flowcore.errors import InputError
from flowcore.inputs.context import Context, Passage
from flowcore.inputs.sentences import sentence_spans
from flowcore.limits import MAX_DOCUMENT_CHARACTERS
from flowcore.models import kernels, lengths, memory, tokenizing
from flowcore.models.capture import capture, model_in_use, prepare
from flowcore.models.citing import relevance
from flowcore.models.citing.nodes import NodeReducer
from flowcore.models.citing.prompts import Frame
from flowcore.models.citing.reading import Chances, Reader
from flowcore.models.generation import ANSWER, LanguageModel
from flowcore.models.greedy import WRITING
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput, OutputChoice, Query
from flowcore.record import Attention, Relevance

# A prompt that leaves less room than this for its answer is too long.
LEAST_ROOM = 16
# How far another answer is written: this many tokens past the point where it parts from the first.
MOST_INSTEAD = 28
READING = "Reading the documents"


class Asking:
    def __init__(
        self, model: Model, context: Context, query: Query, on_text: Callable[[str], object] | None = None
    ) -> None:
        """Writes the answer, unless one is supplied. `on_text` is shown it as it grows."""
        if (model.family.without_picture or model.family) is not LanguageModel:
            raise InputError(
                f"{model.name} is {model.family.description}, and citing needs a causal language model, "
                "such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )
        self.model, self.context, self.query = model, context, query
        self._chances: dict[tuple[Passage, ...], Chances] = {}
        with model_in_use(model):
            self._frame = Frame(model, query.question, query.system)
            self.prompt, self.notes = self._frame.prompt(context.text()), [self._frame.note]
            supplied = None if query.answer is None else self._frame.answer_ids(query.answer)
            room = self._room(len(supplied) if supplied else min(query.generate, LEAST_ROOM))
            count = len(supplied) if supplied else min(query.generate, room)
            tokens = len(self.prompt.ids) + count
            memory.require_room_to_cite(model.module, tokens, count, kernels.can_fuse(model.module))
        self.no_flow = self._why_no_flow()
        with model_in_use(model):
            self._reader = Reader(model)
            self.ids = supplied or self._write(count, on_text)
            self.pieces = self._pieces(self.ids)

    @property
    def nbytes(self) -> int:
        return self._reader.nbytes + 2**20

    def chances(self, removed: tuple[Passage, ...], doing: str) -> Chances:
        """Of the whole answer, with those passages deleted from the documents."""
        if removed not in self._chances:
            with model_in_use(self.model):
                prompt = self._frame.prompt(self.context.text(removed))
                self._chances[removed] = self._reader.chances(prompt.ids, self.ids, doing)
        return self._chances[removed]

    def trace(
        self, span: range, node_of: np.ndarray, is_source: np.ndarray
    ) -> tuple[np.ndarray, tuple[Attention, Relevance] | None]:
        """Each prompt token's relevance to the answer's tokens in `span`, and the attention between nodes."""
        unaided = self.chances(self.context.wholes, "Asking without the documents").log[span]
        reducer, doing = NodeReducer(node_of, is_source), "Tracing the answer back to the documents"
        with model_in_use(self.model):
            found = relevance.trace(
                self._reader, self.prompt.ids, self.ids[: span.stop], unaided, doing, reducer
            )
        if span.stop == len(self.ids):
            self._chances.setdefault((), found.chances)
        return found.by_token, reducer.result()

    def instead(self, removed: tuple[Passage, ...], span: range) -> str:
        """What the model writes from the start of `span`, to the end of the first sentence that differs."""
        doing = "Asking what the model says instead"
        # Up to its first other choice it writes the same, so that much need not be written again.
        agreed = span.start + int(np.append(self.chances(removed, doing).is_likeliest[span], False).argmin())
        with model_in_use(self.model):
            prompt, same = self._frame.prompt(self.context.text(removed)).ids, self.ids[span.start : agreed]
            before, known = len(self._text(self.ids[: span.start])), len(self._text(self.ids[:agreed]))

            def text(ids: Sequence[int]) -> str:
                return self._text([*self.ids[: span.start], *same, *ids])

            def end(written: str) -> int | None:
                # A sentence has ended only once enough of the next one shows, for "Fig." may go on.
                stops = (
                    stop for _, stop in sentence_spans(written) if known < stop < len(written.rstrip()) - 3
                )
                return next(stops, None)

            count = min(MOST_INSTEAD, self._room(0) - agreed + 1)
            ids = self._reader.write(
                [*prompt, *self.ids[:agreed]],
                count,
                lambda ids: self._ends(ids) or bool(end(text(ids))),
                doing,
                doing,
            )
            written = text(ids)
            is_cut = not (end(written) or self._ends(ids))
            return written[before : end(written)].strip() + "…" * is_cut

    def _why_no_flow(self) -> str:
        """Found as for any explanation, on a short text. That also refuses a model that it cannot follow."""
        if (known := self.model.inspected.get(LanguageModel)) is not None:
            return known
        given = ModelInput(f"{self.query.question[:30]} one two three")
        return capture(prepare(self.model, given), OutputChoice())[0].no_flow

    def _room(self, needed: int) -> int:
        """How many tokens the model can take after the prompt."""
        count, most = len(self.prompt.ids), lengths.limit(self.model, MAX_DOCUMENT_CHARACTERS)
        if count + needed > most:
            raise InputError(
                f"The documents and the question make {count:,} tokens, the answer needs {needed:,} more, "
                f"and {self.model.name} reads at most {most:,}; shorten them by {count + needed - most:,} "
                "tokens, or choose a model with a longer context."
            )
        return most - count

    def _write(self, count: int, on_text: Callable[[str], object] | None) -> list[int]:
        def is_done(ids: list[int]) -> bool:
            if on_text:
                on_text(self._text(ids).rstrip("\ufffd").strip())
            return self._ends(ids)

        ids = list(self._reader.write(self.prompt.ids, count, is_done, READING, WRITING))
        if not self._ends(ids):
            self.notes.append(f"The answer is unfinished: it was stopped after {counted(count, 'token')}.")
        while ids and (ids[-1] in self._end_ids or self.model.tokenizer.decode(ids[-1:]).isspace()):
            ids.pop()
        if not self._text(ids).strip():
            raise InputError(f"{self.model.name} wrote no answer; reword the question, or supply an answer.")
        return ids

    @property
    def _end_ids(self) -> set[int]:
        return {*np.ravel(self.model.module.generation_config.eos_token_id).tolist()}

    def _ends(self, ids: Sequence[int]) -> bool:
        """With no chat template, a model would go on to make up the next question."""
        return ids[-1] in self._end_ids or (not self._frame.is_chat and "\n" in self._text(ids).lstrip())

    def _text(self, ids: Sequence[int]) -> str:
        kept = [index for index in ids if index not in self._end_ids]
        return self.model.tokenizer.decode(kept, clean_up_tokenization_spaces=False)

    def _pieces(self, ids: Sequence[int]) -> tuple[str, ...]:
        """Each token's share of the answer, which starts with no space."""
        pieces = [token.text for token in tokenizing.generated_tokens(self.model.tokenizer, ids, ANSWER)]
        first = next((at for at, piece in enumerate(pieces) if piece.strip()), 0)
        return (*[""] * first, pieces[first].lstrip(), *pieces[first + 1 :])
