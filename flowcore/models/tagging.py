"""Models that tag each word, such as named-entity recognisers. A step is an entity, or an untagged word."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from flowcore.core.tokens import Token, joined
from flowcore.models.classes import class_names
from flowcore.models.output_heads import named_head, require_names
from flowcore.models.probe import Pass
from flowcore.models.request import ModelInput
from flowcore.models.text import TextProbe, kept
from flowcore.record import NO_ENTITY, Output

# Whether a word begins an entity, lies inside it, ends it (E, L) or is all of it (S, U).
PLACE = re.compile(r"([BIELSU])[-_](?=.)")


class Tagger(TextProbe):
    """An entity's probability is the mean over its words' first tokens, with B- and I- added up."""

    description = "a word tagger"
    entities: list[list[list[int]]]
    """[step][word]: positions."""

    def read(self, given: ModelInput) -> None:
        super().read(given)
        self.names = class_names(self.module.config.id2label)
        self.types = list(dict.fromkeys(map(_type, self.names)))
        self.is_of_type = torch.tensor([[_type(name) == one for name in self.names] for one in self.types])
        logits = self.module(**self.inputs(self.keep_all(), False)).logits[0]
        require_names(len(self.names), logits)
        tags = [self.names[index] for index in logits.argmax(dim=1).tolist()]
        self.entities = _entities(_words(self.tokens), tags, NO_ENTITY in self.types)
        self.entities.sort(key=lambda words: tags[words[0][0]] == NO_ENTITY)
        self.steps = len(self.entities)
        for words in self.entities:
            label = _type(tags[words[0][0]])
            chance = self._by_type(logits[None, [word[0] for word in words]])[
                0, self.types.index(label)
            ].exp()
            self.outputs += (Output(label, float(chance), tuple(at for word in words for at in word)),)

    def select_step(self, step: int) -> None:
        tag, self.firsts = self.outputs[step], [word[0] for word in self.entities[step]]
        self.is_own = np.isin(np.arange(len(self.tokens)), tag.positions)
        self.readout = np.bincount(self.firsts, minlength=len(self.tokens)) / len(self.firsts)
        head = named_head(f"Tag for “{joined(self.tokens, tag.positions).label}”", self.types)
        if tag.label == NO_ENTITY:
            none = "The model finds no entity in this text. " * (self.outputs[0].label == NO_ENTITY)
            self.notes += (f"{none}“{NO_ENTITY}” is the tag for a word that is outside any entity.",)
        self.head = replace(
            head,
            chosen=self.types.index(tag.label),
            find=lambda label: head.find(_type(label) if isinstance(label, str) else label),
        )

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        return super().present(keep | self.is_own, hide)

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return super().batch_key(keep | self.is_own)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        """The entity's own words are masked rather than deleted, so that there is still a place to tag."""
        tokenizer, is_own = self.model.tokenizer, torch.as_tensor(self.is_own, device=keep.device)
        present = torch.ones_like(keep) if hide else keep | is_own
        stand_ins = (tokenizer.mask_token_id, tokenizer.unk_token_id, self.start_id)
        ids = torch.as_tensor(self.encoded.ids, device=keep.device)
        ids = ids.where(keep | ~is_own, next(index for index in stand_ins if index is not None))
        inputs = self.inputs(keep | is_own, hide) | {"input_ids": kept(ids, present, self.start_id)}
        output = self.module(**inputs, output_attentions=attention)
        at = present.cumsum(dim=1)[:, self.firsts, None] - 1
        return Pass(self._by_type(output.logits.take_along_dim(at, dim=1)), output.get("attentions") or ())

    def _by_type(self, logits: torch.Tensor) -> torch.Tensor:
        """Log-probabilities [case, type], from logits [case, word, tag]."""
        each = logits.float().log_softmax(dim=2)[:, :, None]
        of_type = each.masked_fill(~self.is_of_type.to(logits.device), -torch.inf)
        return of_type.logsumexp(dim=(1, 3)) - np.log(logits.shape[1])


def _type(tag: str) -> str:
    return tag[2:] if PLACE.match(tag.upper()) else tag


def _words(tokens: Sequence[Token]) -> list[list[int]]:
    """As a tagger's training data splits them: “Apple's” is “Apple”, and then more."""
    words: list[list[int]] = []
    for position, token in enumerate(tokens):
        if token.kind != "text":
            continue
        if token.continues and words and not token.text.startswith(("'", "’")):
            words[-1].append(position)
        else:
            words.append([position])
    return words


def _entities(words: list[list[int]], tags: Sequence[str], has_spans: bool) -> list[list[list[int]]]:
    entities: list[list[list[int]]] = []
    before, last = NO_ENTITY, -1
    for word in words:
        tag = tags[word[0]]
        is_same = has_spans and _type(tag) == _type(before) != NO_ENTITY and word[0] == last + 1
        if is_same and _place(tag) not in ("B", "S", "U") and _place(before) not in ("E", "L", "S", "U"):
            entities[-1].append(word)
        else:
            entities.append([word])
        before, last = tag, word[-1]
    return entities


def _place(tag: str) -> str:
    return found[1] if (found := PLACE.match(tag.upper())) else ""
