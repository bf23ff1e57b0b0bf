"""Classifiers of text: by a head's own classes, or by labels that an entailment model is asked about."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from flowcore.core.tokens import COPY, HYPOTHESIS, is_content, special
from flowcore.errors import InputError, ModelError
from flowcore.inputs.text import clean
from flowcore.models import request, tokenizing
from flowcore.models.classes import class_names, listed_labels
from flowcore.models.generation import stack_attention, stack_embedders
from flowcore.models.output_heads import ChoiceHead, class_head, named_head
from flowcore.models.probe import Pass
from flowcore.models.reduction import Block, encoder_decoder_blocks
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.models.text import TextProbe


class TextClassifier(TextProbe):
    """In an encoder-decoder, such as BART, the decoder reads a copy of the text, one place later."""

    description = "a text classifier"
    measures_readout = True
    encoder_layers = 0

    def read(self, given: ModelInput) -> None:
        super().read(given)
        self.head = class_head(self.module.config.id2label, self.module.config.problem_type)

    def use(self, encoded: tokenizing.Encoded, generate: int = 0) -> None:
        super().use(encoded)
        # Without a padding token, transformers refuses a decoder's batches.
        self.takes_batches = self.module.config.get_text_config().pad_token_id is not None
        if self.has_decoder:
            copies = [special(f"copy of {token.label}", COPY) for token in self.tokens[:-1]]
            self.tokens = [*self.tokens, special("<start>", "Decoder"), *copies]
            self.readout = np.pad(self.readout[::-1], (len(self.readout), 0))

    @property
    def has_decoder(self) -> bool:
        return self.module.config.is_encoder_decoder

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        """A head that pools, or whose token was removed, may read any."""
        is_read = self.readout > 0
        is_fixed = present[:, is_read].all(axis=1, keepdims=True) & (is_read.sum() == 1)
        return present & (is_read | ~is_fixed)

    def embedders(self) -> list[torch.nn.Module]:
        return stack_embedders(self.module) if self.has_decoder else super().embedders()

    def blocks(self, count: int) -> list[Block]:
        if not self.has_decoder:
            return super().blocks(count)
        size, layers = len(self.encoded.ids), self.encoder_layers
        copy = Block("Copy", slice(size + 1, 2 * size), slice(0, size - 1), is_copy=True)
        return [copy, *encoder_decoder_blocks(layers, (count - 1 - layers) // 2, size, size)]

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        return self.classify(self.encoded, keep[:, : len(self.encoded.ids)], attention, hide)

    def plain_inputs(self, keep: torch.Tensor) -> dict[str, torch.Tensor] | None:
        is_plain = type(self).run in (TextClassifier.run, EntailmentClassifier.run) and self.takes_batches
        return self.inputs(keep, hide=False) if is_plain and not self.has_decoder else None

    def classify(self, encoded: tokenizing.Encoded, keep: torch.Tensor, attention: bool, hide: bool) -> Pass:
        inputs = self.inputs_of(encoded, keep, hide)
        inputs["output_attentions"] = attention
        if not self.has_decoder:
            output = self.module(**inputs)
            return Pass(output.logits, output.get("attentions") or ())
        inputs.pop("token_type_ids", None)
        if hide:
            inputs["decoder_attention_mask"] = inputs["attention_mask"].roll(1, dims=1)
        fed: list[torch.Tensor] = []
        with self.embedders()[1].register_forward_pre_hook(lambda _, ids: fed.append(ids[0])):
            output = self.module(**inputs)
        if not torch.equal(fed[-1][:, 1:], inputs["input_ids"][:, :-1]):
            raise ModelError(f"{self.model.name} does not hand its text to its decoder as BART and T5 do.")
        if not (maps := stack_attention(output) if attention else []):
            return Pass(output.logits)
        self.encoder_layers = len(output.encoder_attentions)
        copying = torch.eye(len(encoded.ids) - 1).expand(1, max(one.shape[1] for one in maps), -1, -1)
        return Pass(output.logits, [copying, *maps])


class EntailmentClassifier(TextClassifier):
    """Given `labels`, it is run once for each, with a hypothesis that names it, as the zero-shot pipeline is.

    The answer and its evidence come from all of those passes. Attention is that of the explained label's.
    """

    description = "an entailment model"
    signature = request.TEXT_AND_LABELS
    pairs: Sequence[tokenizing.Encoded] = ()
    whole: torch.Tensor
    """[label]: the logits for the whole text."""

    def read(self, given: ModelInput) -> None:
        if given.labels is None:
            if given.hypothesis is not None or given.multi_label:
                raise InputError(
                    "A hypothesis and multi_label belong to labels; add those, or leave them out."
                )
            self.parts = self.parts if given.text_pair is None else ("Premise", HYPOTHESIS)
            return super().read(given)
        if given.text_pair is not None:
            raise InputError("Give either labels or a second text, and not both.")
        labels, text = listed_labels(given.labels), clean(given.text)
        template = (
            request.DEFAULT_HYPOTHESIS if given.hypothesis is None else clean(given.hypothesis, "hypothesis")
        )
        if "{}" not in template:
            raise InputError(
                f"The hypothesis needs {{}} where the label goes, as in “{request.DEFAULT_HYPOTHESIS}”"
            )
        pairs = [self._pair(text, template.replace("{}", label)) for label in labels]
        # Every label is judged on the same words, so the longest hypothesis decides what fits.
        longest = self.fitted(max(pairs, key=lambda pair: len(pair.ids)))
        words, kept = (
            np.flatnonzero(is_content(pairs[0].tokens)).tolist(),
            int(is_content(longest.tokens).sum()),
        )
        cut = set((words[::-1] if self.model.tokenizer.truncation_side == "left" else words)[kept:])
        self.pairs, self.passes = [pair.without(cut) for pair in pairs], len(pairs)
        self.head = named_head("Label", labels, bool(given.multi_label) or len(labels) == 1)
        alone = " as its own yes or no," * self.head.independent
        self.notes += (f"Each label is tried{alone} in place of {{}} in “{template}”",)
        self.use(self.pairs[0])
        everything = torch.ones((1, kept), dtype=torch.bool, device=self.module.device)
        self.whole = torch.cat([self._judged(pair, everything).outputs for pair in self.pairs])

    def _pair(self, text: str, hypothesis: str) -> tokenizing.Encoded:
        pair = tokenizing.encode(self.model.tokenizer, [text, hypothesis], [self.parts[0], HYPOTHESIS])
        fixed = [
            special(one.label, HYPOTHESIS)
            if (one.part, one.kind) == (HYPOTHESIS, "text")
            else replace(one, part=self.parts[0])
            for one in pair.tokens
        ]
        return replace(pair, tokens=fixed)

    def plain_inputs(self, keep: torch.Tensor) -> dict[str, torch.Tensor] | None:
        return None if self.pairs else super().plain_inputs(keep)

    def select(self, choice: OutputChoice) -> None:
        if self.pairs:
            assert isinstance(self.head, ChoiceHead)
            self.head = self.head.selecting(self.whole, choice)
            self.use(self.pairs[self.head.chosen or 0])

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        if not self.pairs:
            return super().run(keep, attention, hide)
        assert isinstance(self.head, ChoiceHead)
        words = keep[:, np.flatnonzero(is_content(self.tokens))]
        own, logits = (
            self._judged(self.encoded, words, attention, hide),
            list(self.whole.expand(len(keep), -1).T),
        )
        for label, pair in enumerate(self.pairs):
            if label == self.head.chosen:
                logits[label] = own.outputs
            elif not words.all():  # so that a pass over the whole text holds one label's attention alone
                logits[label] = self._judged(pair, words, hide=hide).outputs
        return own._replace(outputs=torch.stack(logits, dim=1))

    def _judged(
        self, pair: tokenizing.Encoded, words: torch.Tensor, attention: bool = False, hide: bool = False
    ) -> Pass:
        """One label's logit, as [case]."""
        assert isinstance(self.head, ChoiceHead)
        keep = words.new_ones((len(words), len(pair.ids)))
        keep[:, np.flatnonzero(is_content(pair.tokens))] = words
        logits, maps = self.classify(pair, keep, attention, hide)
        names = [name.lower() for name in class_names(self.module.config.id2label)]
        yes = next(index for index, name in enumerate(names) if name.startswith("entail"))
        no = logits[:, -1 if yes == 0 else 0] if self.head.independent else 0
        return Pass((logits[:, yes] - no).float(), maps)
