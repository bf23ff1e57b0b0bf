"""Each task: what flowcore is asked, and the same number from transformers alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks.architectures import tiny

TEXT = "the cat sat on a mat and the dog ran under the log"
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (tiny.SIDE, tiny.SIDE, 3), np.uint8))
MASK, WRITTEN = tiny.WORDS.index("<mask>"), 3


class Case(NamedTuple):
    """One of transformers' models, and the input of one of flowcore's reruns."""

    model: Any
    result: Any
    ids: list[int]
    """Of every token that is not a patch, or a decoder's."""
    keep: np.ndarray
    """[token]"""

    def text(self, side: slice = slice(None)) -> torch.Tensor:
        kept = self.keep[self.result.reruns.probe.unembedded + _patches(self.result) :][: len(self.ids)]
        return torch.tensor([np.array(self.ids)[side][kept[side]].tolist()])

    def logits(self, **inputs: Any) -> torch.Tensor:
        return self.model(input_ids=self.text(), **inputs).logits[0]

    def pixels(self) -> torch.Tensor:
        pixels = tiny.processor()(PHOTO, return_tensors="pt").pixel_values
        for token, is_kept in zip(self.result.record.tokens, self.keep, strict=True):
            if token.kind == "patch" and not is_kept:
                left, top, right, bottom = (round(edge * tiny.SIDE) for edge in token.extent)
                pixels[..., top:bottom, left:right] = 0
        return pixels

    def log_odds(self, logits: torch.Tensor) -> float:
        chosen = self.result.reruns.probe.head.chosen
        return float(logits[chosen] - torch.cat([logits[:chosen], logits[chosen + 1 :]]).logsumexp(0))


def _patches(result: Any) -> int:
    return sum(token.kind == "patch" for token in result.record.tokens)


def _tag(case: Case) -> float:
    at = case.keep[: case.result.record.tags[case.result.record.step].positions[0]].sum()
    return case.log_odds(case.logits()[at])


def _span(case: Case) -> float:
    output, probe = case.model(input_ids=case.text()), case.result.reruns.probe
    spans = [(start, end) for start, end in probe.spans.tolist()]
    at = case.keep.cumsum() - 1
    logits = [
        output.start_logits[0, at[start]] + output.end_logits[0, at[end]]
        if case.keep[start] and case.keep[end]
        else -torch.inf
        for start, end in spans
    ]
    return case.log_odds(torch.tensor(logits))


def _written(case: Case) -> float:
    if not case.model.config.is_encoder_decoder:
        return case.log_odds(case.logits(use_cache=False)[-1])
    sources = len(TEXT.split()) + 2
    output = case.model(
        input_ids=case.text(slice(sources)),
        decoder_input_ids=case.text(slice(sources, None)),
        use_cache=False,
    )
    return case.log_odds(output.logits[0, -1])


def _cosine(case: Case) -> float:
    split = len(TEXT.split()) + 2
    vectors = [
        case.model(input_ids=case.text(side))[0].mean(dim=1) for side in (slice(split), slice(split, None))
    ]
    return float(torch.cosine_similarity(*vectors))


def _match(case: Case) -> float:
    ids = case.text()
    if hasattr(case.model, "logit_bias"):  # as SigLIP's documentation asks
        ids = torch.nn.functional.pad(
            ids, (0, case.model.config.text_config.max_position_embeddings - ids.shape[1]), value=1
        )
    output = case.model(input_ids=ids, pixel_values=case.pixels())
    return float(torch.cosine_similarity(output.image_embeds, output.text_embeds))


class Task(NamedTuple):
    title: str
    mapping: str
    """Its auto mapping in transformers."""
    question: dict[str, Any]
    output: Callable[[Case], float] | None
    settings: dict[str, Any] = {}  # noqa: RUF012


WRITING = {"text": TEXT, "generate": WRITTEN}
TASKS = {
    "classes": Task(
        "Text classes",
        "SEQUENCE_CLASSIFICATION",
        {"text": TEXT},
        lambda case: case.log_odds(case.logits()),
        {"num_labels": 3},
    ),
    "tags": Task("Tags", "TOKEN_CLASSIFICATION", {"text": TEXT}, _tag, {"num_labels": 3}),
    "answers": Task("Questions", "QUESTION_ANSWERING", {"text": "who sat ?", "text_pair": TEXT}, _span),
    "masks": Task(
        "Masks",
        "MASKED_LM",
        {"text": TEXT.replace("dog", "[MASK]")},
        lambda case: case.log_odds(case.logits()[case.text()[0].tolist().index(MASK)]),
    ),
    "embeddings": Task(
        "Embeddings", "TEXT_ENCODING", {"text": TEXT, "text_pair": "a dog sat on the log"}, _cosine
    ),
    "writing": Task("Writing", "CAUSAL_LM", WRITING, _written),
    "rewriting": Task("Text to text", "SEQ_TO_SEQ_CAUSAL_LM", WRITING, _written),
    "multimodal": Task("Multimodal, given text", "IMAGE_TEXT_TO_TEXT", WRITING, _written),
    "photos": Task(
        "Photo classes",
        "IMAGE_CLASSIFICATION",
        {"image": PHOTO},
        lambda case: case.log_odds(case.model(pixel_values=case.pixels()).logits[0]),
        {"num_labels": 3},
    ),
    "backbones": Task("Photo encoders", "IMAGE", {"image": PHOTO}, None),
    "captions": Task("Captions", "ZERO_SHOT_IMAGE_CLASSIFICATION", {"image": PHOTO, "text": TEXT}, _match),
}
