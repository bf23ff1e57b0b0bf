"""Two inputs that are encoded apart, and the cosine of their vectors: two texts, or a photo and a caption."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from flowcore.core.tokens import is_content, of_kind, special
from flowcore.inputs.text import clean
from flowcore.models import lengths, request, tokenizing
from flowcore.models.output_heads import NOTICEABLE_SHARE, ValueHead
from flowcore.models.probe import Model, Pass, Visitor
from flowcore.models.reduction import Block
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.models.text import TextProbe
from flowcore.models.vision import Patches
from flowcore.record import NOTICEABLE_LOG_ODDS

COSINE = ValueHead("Similarity", "score", spread=1.0)


class Comparer(TextProbe):
    """The network holds the first input's layers and then the second's. No edge joins the two."""

    apart = measures_readout = True
    side_names: tuple[str, str]
    split: int
    """Where the second input's tokens begin."""
    first_layers = 0

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.whole: dict[int, torch.Tensor] = {}

    @abstractmethod
    def encode(self, side: int, keep: torch.Tensor, attention: bool, hide: bool) -> Pass:
        """One input's vectors, from its own columns of `keep`."""

    @property
    def sides(self) -> list[slice]:
        return [slice(0, self.split), slice(self.split, len(self.tokens))][: 1 + (self.head is not None)]

    def set_readout(self, is_read: np.ndarray) -> None:
        if all(is_read[side].any() for side in self.sides):
            self.readout = np.concatenate([is_read[side] / is_read[side].sum() / 2 for side in self.sides])

    def blocks(self, count: int) -> list[Block]:
        if len(self.sides) == 1:
            return super().blocks(count)
        counts = self.first_layers, count - self.first_layers
        return [
            Block(f"{name} {layer + 1}", side, side)
            for name, side, layers in zip(self.side_names, self.sides, counts, strict=True)
            for layer in range(layers)
        ]

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return tuple(int(self.present(keep, False)[side].sum()) for side in self.sides)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        passes = [self._encoded(side, keep, attention, hide) for side in range(len(self.sides))]
        if len(passes) == 1:
            return passes[0]
        first, second = passes
        self.first_layers = len(first.attention) or self.first_layers
        # The lengths are constants to AttnLRP, as a norm's denominator is.
        unit = [one.outputs * one.outputs.square().sum(dim=1, keepdim=True).rsqrt() for one in passes]
        return Pass((unit[0] * unit[1]).sum(dim=1, keepdim=True), [*first.attention, *second.attention])

    def _encoded(self, side: int, keep: torch.Tensor, attention: bool, hide: bool) -> Pass:
        own = keep[:, self.sides[side]]
        if own.all() and not keep.all() and not torch.is_grad_enabled():  # only the other side differs
            if side not in self.whole:
                self.whole[side] = self.encode(side, own[:1], False, False).outputs.float()
            return Pass(self.whole[side].expand(len(keep), -1))
        vectors, maps = self.encode(side, own, attention, hide)
        return Pass(vectors.float(), maps or ())

    def vectors(self, side: int, keep: torch.Tensor) -> torch.Tensor:
        """[case, width], of length 1. `keep` covers both inputs."""
        found = self.encode(side, keep[:, self.sides[side]], False, False).outputs
        return torch.nn.functional.normalize(found.float(), dim=1)


class Embedder(Comparer):
    description = "a text embedding model"
    signature = request.TEXTS_APART
    side_names = ("First", "Second")
    texts: list[tokenizing.Encoded]

    def read(self, given: ModelInput) -> None:
        pooling, self.texts = self.model.pooling, []
        assert pooling is not None
        for typed, part in zip((given.text, given.text_pair), self.parts, strict=True):
            if typed is not None:
                text = clean(typed, part.lower())
                text, tokenizer = (text.lower() if pooling.lower_case else text).strip(), self.model.tokenizer
                encoded = tokenizing.encode(tokenizer, [text], [part])
                if start := len(pooling.prompt):
                    whole = pooling.prompt + text
                    encoded = tokenizing.encode_framed(tokenizer, whole, [(start, len(whole))], part, True)
                self.texts.append(self.fitted(encoded))
        self.tokens = [token for text in self.texts for token in text.tokens]
        self.split, self.head = len(self.texts[0].ids), COSINE if len(self.texts) == 2 else None
        is_read = np.concatenate([_pooled(pooling.modes, len(text.ids)) for text in self.texts])
        self.readout = is_read / is_read.sum()
        self.is_word = torch.as_tensor(is_content(self.tokens), device=self.module.device)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        """Two empty texts would be identical, so each text's similarity to an empty one stands in."""
        found, is_empty = super().run(keep, attention, hide), ~(keep & self.is_word).any(dim=1, keepdim=True)
        if not is_empty.any():
            return found
        is_first = torch.arange(keep.shape[1], device=keep.device) < self.split
        halves = [
            super(Embedder, self).run((kept | ~self.is_word)[None]).outputs for kept in (is_first, ~is_first)
        ]
        return Pass(found.outputs.where(~is_empty, (halves[0] + halves[1]) / 2))

    @property
    def why_no_answer(self) -> str:
        return "One text alone is only a vector. Add a second text, to explain how similar the two are."

    def encode(self, side: int, keep: torch.Tensor, attention: bool, hide: bool) -> Pass:
        assert self.model.pooling is not None
        inputs = self.inputs_of(self.texts[side], keep, hide)
        output = self.module(**inputs, output_attentions=attention)
        return Pass(
            self.model.pooling.vectors(output[0], inputs["attention_mask"]), output.get("attentions") or ()
        )


def _pooled(modes: tuple[str, ...], count: int) -> np.ndarray:
    is_read = np.full(count, bool(set(modes) - {"cls", "lasttoken"}))
    is_read[[0] * ("cls" in modes) + [-1] * ("lasttoken" in modes)] = True
    return is_read


class PhotoMatcher(Comparer):
    description = "a model that matches photos with captions"
    signature = request.IMAGE_AND_CAPTION
    side_names = ("Photo", "Caption")
    embeds_pixels = True

    def read(self, given: ModelInput) -> None:
        tokenizer = self.model.tokenizer
        self.photo = Patches(self.model, self.module.vision_model, given.image)
        self.picture, self.notes = self.photo.picture, self.photo.notes
        self.encoded = self.fitted(tokenizing.encode(tokenizer, [clean(given.text, "caption")], ["Caption"]))
        # SigLIP was trained on captions padded to their full length, and reads the last place unmasked.
        self.padded = lengths.limit(self.model) if hasattr(self.module, "logit_bias") else 0
        padding = (
            [special(tokenizer.pad_token, "Caption")] * (self.padded - len(self.encoded.ids))
            if self.padded
            else []
        )
        self.tokens = [*self.photo.tokens, *self.encoded.tokens, *padding]
        # Its cosines are small, and the model multiplies them into logits.
        scale = float(self.module.logit_scale.exp()) if hasattr(self.module, "logit_scale") else 1.0
        spread = min(1.0, NOTICEABLE_LOG_ODDS / scale / NOTICEABLE_SHARE)
        self.split, self.head = len(self.photo.tokens), replace(COSINE, spread=spread)
        self.readout = np.bincount([0, len(self.tokens) - 1]) / 2

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        return super().present(keep | of_kind(self.tokens, "patch"), hide)

    def select_output(self, outputs: torch.Tensor, choice: OutputChoice) -> None:
        super().select_output(outputs, choice)
        if self.padded:
            chance = float((outputs * self.module.logit_scale.exp() + self.module.logit_bias).sigmoid())
            self.notes += (
                f"This model's cosines are all small. Its own chance of a match here is {chance:.1%}.",
            )

    def rerun_layers(self) -> torch.nn.Module:
        return self.module.vision_model

    @property
    def unembedded(self) -> int:
        return self.photo.leading

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        """A patch is shown as its difference from a blank one, so that both sides start from zero."""
        words, blank = self.module.text_model.get_input_embeddings(), self.photo.blank
        return [
            self.photo.visit(lambda patches: visit(patches - blank) + blank),
            words.register_forward_hook(lambda _module, _ids, output: visit(output)),
        ]

    def encode(self, side: int, keep: torch.Tensor, attention: bool, hide: bool) -> Pass:
        if side == 0:
            output = self.module.get_image_features(self.photo.shown(keep), output_attentions=attention)
            return Pass(output.pooler_output, output.get("attentions") or ())
        inputs = self.inputs(keep[:, : len(self.encoded.ids)], hide)
        if self.padded:
            fill = (0, self.padded - inputs["input_ids"].shape[1])
            inputs = {
                name: torch.nn.functional.pad(inputs[name], fill, value=value)
                for name, value in (("input_ids", self.model.tokenizer.pad_token_id), ("attention_mask", 1))
            }
        output = self.module.get_text_features(**inputs, output_attentions=attention)
        return Pass(output.pooler_output, output.get("attentions") or ())
