"""Encoders and classifiers of text. Removing a token deletes it, as if it had not been typed."""

import re
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
import transformers

from flowcore.errors import InputError, ModelError
from flowcore.inputs.text import clean
from flowcore.models import lengths, request, tokenizing
from flowcore.models.output_heads import ChoiceHead, word_head
from flowcore.models.probe import Pass, Probe, one_token
from flowcore.models.request import ModelInput, OutputChoice

MASK = "[MASK]"
LONGEST_ANSWER = 30
# About one in ten million: what an answer gets once its own words are gone.
SPAN_LOG_ODDS_LIMIT = 16.0


class TextProbe(Probe):
    description = "a text encoder"
    signature = request.TEXT
    parts = ("Text", "Second text")
    cut_parts: tuple[str, ...] = ()
    """Those that truncation may shorten; by default, any."""
    encoded: tokenizing.Encoded

    def read(self, given: ModelInput) -> None:
        texts = [text for text in (given.text, given.text_pair) if text is not None]
        cleaned = [clean(text, part.lower()) for text, part in zip(texts, self.parts, strict=False)]
        self.use(tokenizing.encode(self.model.tokenizer, cleaned, self.parts))

    def use(self, encoded: tokenizing.Encoded, generate: int = 0) -> None:
        self.encoded = self.fitted(encoded, generate)
        self.tokens = self.encoded.tokens
        self.readout = one_token(0, len(self.tokens))

    def fitted(self, encoded: tokenizing.Encoded, generate: int = 0) -> tokenizing.Encoded:
        fitting = lengths.fitted(encoded, self.model, generate, self.may_truncate, self.cut_parts)
        self.dropped += len(encoded.ids) - len(fitting.ids)
        return fitting

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return (int(keep.sum()),)

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        return np.ones_like(keep) if hide else keep

    def inputs(self, keep: torch.Tensor, hide: bool) -> dict[str, Any]:
        return self.inputs_of(self.encoded, keep, hide)

    def inputs_of(self, encoded: tokenizing.Encoded, keep: torch.Tensor, hide: bool) -> dict[str, Any]:
        """The kept tokens alone; or all of them, with the rest hidden from attention."""
        present = torch.ones_like(keep) if hide else keep
        return {
            "input_ids": kept(encoded.ids, present, self.start_id),
            "attention_mask": kept(keep.long(), present, 1),
            **{name: kept(values, present, 0) for name, values in encoded.extras.items()},
        }

    @property
    def start_id(self) -> int:
        """What a model with no special tokens of its own reads when all the text is removed."""
        tokenizer = self.model.tokenizer
        ids = (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id)
        return next((index for index in ids if index is not None), 0)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        output = self.module(**self.inputs(keep, hide), output_attentions=attention)
        return Pass(output[0], output.get("attentions") or ())

    def run_word_head(self, inputs: dict[str, Any], at: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """The logits at one position for each case, and the model's output.

        The vocabulary is projected there alone if the model allows it, which saves most of a pass.
        """
        cases, projection = torch.arange(len(at), device=at.device), self.module.get_output_embeddings()

        def gather(_module: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor | None:
            return arguments[0][cases, at, None] if arguments[0].ndim == 3 else None

        with ExitStack() as hooks:
            if projection is not None and not self.is_plain:
                hooks.enter_context(projection.register_forward_pre_hook(gather))
            output = self.module(**inputs)
        return output[0][cases, at if output[0].shape[1] > 1 else 0], output

    @property
    def why_no_answer(self) -> str:
        head = (self.module.config.architectures or [""])[0]
        if head not in ("", type(self.module).__name__) and (
            "For" in head or not hasattr(transformers, head)
        ):
            return f"flowcore has no adapter for the head of a {head}, so this is its encoder alone."
        return super().why_no_answer


class MaskedLanguageModel(TextProbe):
    """Explains the word predicted at the mask. With no mask in the text, it is a plain encoder."""

    description = "a masked language model"

    def read(self, given: ModelInput) -> None:
        tokenizer, text = self.model.tokenizer, clean(given.text)
        if tokenizer.mask_token is None:
            raise ModelError(f"{self.model.name} fills masks, but its tokenizer has no mask token; add one.")
        mask = re.compile(f"{re.escape(MASK)}|{re.escape(tokenizer.mask_token)}", re.IGNORECASE)
        before, *after = mask.split(text)
        if len(after) > 1:
            raise InputError(f"The text has {len(after)} masks; keep one {MASK}, for the word to explain.")
        if given.text_pair is not None and (after or mask.search(clean(given.text_pair))):
            raise InputError(f"A {MASK} is explained in a single text; join the two texts into one.")
        if not after:
            return super().read(given)
        whole = before + tokenizer.mask_token + after[0]
        typed = [(0, len(before)), (len(whole) - len(after[0]), len(whole))]
        encoded = tokenizing.encode_framed(tokenizer, whole, typed, self.parts[0], add_special=True)
        self.use(encoded)
        if (at := self.encoded.ids.index(tokenizer.mask_token_id)) != encoded.ids.index(
            tokenizer.mask_token_id
        ):
            raise InputError(f"The {MASK} lies past what the model can read; remove some text before it.")
        self.readout = one_token(at, len(self.tokens))
        self.head = word_head(tokenizer, "Word at the mask")

    @property
    def why_no_answer(self) -> str:
        return f"The text has no {MASK}, so there is no predicted word to find evidence for."

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        inputs = self.inputs(keep, hide) | {"output_attentions": attention}
        at = (inputs["input_ids"] == self.model.tokenizer.mask_token_id).long().argmax(dim=1)
        logits, output = self.run_word_head(inputs, at)
        return Pass(logits, output.get("attentions") or ())


class QuestionAnswerer(TextProbe):
    """Chooses among the context's spans, by the sum of a start and an end logit."""

    description = "a question-answering model"
    signature = request.TEXT_PAIR
    parts, cut_parts = ("Question", "Context"), ("Context",)
    spans: np.ndarray

    def read(self, given: ModelInput) -> None:
        super().read(given)
        context = [
            i for i, token in enumerate(self.tokens) if (token.part, token.kind) == ("Context", "text")
        ]
        self.spans = np.array(
            [(start, end) for i, start in enumerate(context) for end in context[i : i + LONGEST_ANSWER]]
        )
        self.head = ChoiceHead("Answer", self._span_text, self._spans_reading, limit=SPAN_LOG_ODDS_LIMIT)

    def select_output(self, outputs: torch.Tensor, choice: OutputChoice) -> None:
        super().select_output(outputs, choice)
        assert isinstance(self.head, ChoiceHead)
        ends = self.spans[[index for index in (self.head.chosen, self.head.rival) if index is not None]]
        self.readout = np.bincount(ends.ravel(), minlength=len(self.tokens)) / ends.size
        self.quoted = tuple(position for start, end in ends.tolist() for position in range(start, end + 1))

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        return present

    def _spans_reading(self, label: str | int) -> list[int]:
        wanted = str(label).strip().casefold()
        if found := [
            index for index in range(len(self.spans)) if self._span_text(index).casefold() == wanted
        ]:
            return found
        raise InputError(f"“{label}” is not a span of the context; copy a few words from it exactly.")

    def _span_text(self, index: int) -> str:
        start, end = self.spans[index]
        return (
            "".join(token.text for token in self.tokens[start : end + 1]).strip() or self.tokens[start].label
        )

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        output = self.module(**self.inputs(keep, hide), output_attentions=attention)
        present = torch.ones_like(keep) if hide else keep
        # A deleted token cannot start or end the answer.
        start, end = (
            torch.full(keep.shape, -torch.inf, device=keep.device).masked_scatter(present, logits.float())
            for logits in (output.start_logits, output.end_logits)
        )
        return Pass(start[:, self.spans[:, 0]] + end[:, self.spans[:, 1]], output.get("attentions") or ())


def kept(values: Any, present: torch.Tensor, padding: int) -> torch.Tensor:
    """[case, kept token], from one value per token or per case and token. No case is left empty."""
    counts = present.sum(dim=1, keepdim=True)
    filled = torch.arange(max(1, int(counts.max())), device=present.device) < counts
    given = torch.as_tensor(values, device=present.device).expand_as(present)[present]
    return torch.full_like(filled, padding, dtype=given.dtype).masked_scatter(filled, given)


def last_tokens(present: np.ndarray) -> np.ndarray:
    return present & (present.cumsum(axis=1) == present.sum(axis=1, keepdims=True))
