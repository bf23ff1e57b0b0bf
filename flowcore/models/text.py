"""Encoders and classifiers of text. Removing a token deletes it, as if it had not been typed."""

import re
from typing import Any

import numpy as np
import torch
from transformers.models.auto import modeling_auto

from flowcore.errors import InputError
from flowcore.inputs.text import clean
from flowcore.models import request, tokenizing
from flowcore.models.output_heads import ChoiceHead, class_head, word_head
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
    encoded: tokenizing.Encoded

    def read(self, given: ModelInput) -> None:
        texts = [text for text in (given.text, given.text_pair) if text is not None]
        cleaned = [clean(text, part.lower()) for text, part in zip(texts, self.parts, strict=False)]
        self.use(tokenizing.encode(self.model.tokenizer, cleaned, self.parts))

    def use(self, encoded: tokenizing.Encoded, generate: int = 0) -> None:
        tokenizing.check_length(len(encoded.ids), self.model, generate)
        self.encoded, self.tokens = encoded, encoded.tokens
        self.readout = one_token(0, len(self.tokens))

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return (int(keep.sum()),)

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        return np.ones_like(keep) if hide else keep

    def inputs(self, keep: torch.Tensor, hide: bool) -> dict[str, Any]:
        """The kept tokens alone; or all of them, with the rest hidden from attention."""
        present = torch.ones_like(keep) if hide else keep
        return {
            "input_ids": kept(self.encoded.ids, present, self.start_id),
            "attention_mask": kept(keep.long(), present, 1),
            **{name: kept(values, present, 0) for name, values in self.encoded.extras.items()},
        }

    @property
    def start_id(self) -> int:
        """What a model with no special tokens of its own reads when all the text is removed."""
        tokenizer = self.model.tokenizer
        ids = (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id)
        return next((index for index in ids if index is not None), 0)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        output = self.module(**self.inputs(keep, hide), output_attentions=attention)
        return Pass(output[0], output.attentions)

    def run_word_head(self, inputs: dict[str, Any], at: torch.Tensor) -> Any:
        """Run with the vocabulary projected at one position for each case, which saves most of a pass."""

        def gather(_module: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor:
            return arguments[0][torch.arange(len(at)), at, None]

        with self.module.get_output_embeddings().register_forward_pre_hook(gather):
            return self.module(**inputs)


class TextClassifier(TextProbe):
    description = "a text classifier"

    def read(self, given: ModelInput) -> None:
        super().read(given)
        config = self.module.config
        self.head = class_head(config.id2label, config.problem_type)
        if self._reads_last_token:
            self.readout = one_token(-1, len(self.tokens))
            self.takes_batches = config.pad_token_id is not None  # transformers refuses them otherwise

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        return last_tokens(present) if self._reads_last_token else super().read_tokens(present)

    @property
    def _reads_last_token(self) -> bool:
        kind = self.module.config.model_type
        decodes = kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        return decodes and kind not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES


class MaskedLanguageModel(TextProbe):
    """Explains the word predicted at the mask. With no mask in the text, it is a plain encoder."""

    description = "a masked language model"

    def read(self, given: ModelInput) -> None:
        tokenizer, text = self.model.tokenizer, clean(given.text)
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
        self.use(tokenizing.encode_framed(tokenizer, whole, typed, self.parts[0], add_special=True))
        self.readout = one_token(self.encoded.ids.index(tokenizer.mask_token_id), len(self.tokens))
        self.head = word_head(tokenizer, "Word at the mask")

    @property
    def why_no_answer(self) -> str:
        return f"The text has no {MASK}, so there is no predicted word to find evidence for."

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        inputs = self.inputs(keep, hide) | {"output_attentions": attention}
        at = (inputs["input_ids"] == self.model.tokenizer.mask_token_id).long().argmax(dim=1)
        output = self.run_word_head(inputs, at)
        return Pass(output[0][:, 0], output.attentions)


class QuestionAnswerer(TextProbe):
    """Chooses among the context's spans, by the sum of a start and an end logit."""

    description = "a question-answering model"
    signature = request.TEXT_PAIR
    parts = ("Question", "Context")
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
        return Pass(start[:, self.spans[:, 0]] + end[:, self.spans[:, 1]], output.attentions)


def kept(values: Any, present: torch.Tensor, padding: int) -> torch.Tensor:
    """[case, kept token], from one value per token or per case and token. No case is left empty."""
    counts = present.sum(dim=1, keepdim=True)
    filled = torch.arange(max(1, int(counts.max())), device=present.device) < counts
    given = torch.as_tensor(values, device=present.device).expand_as(present)[present]
    return torch.full_like(filled, padding, dtype=given.dtype).masked_scatter(filled, given)


def last_tokens(present: np.ndarray) -> np.ndarray:
    return present & (present.cumsum(axis=1) == present.sum(axis=1, keepdims=True))
