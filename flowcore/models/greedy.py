"""Write an answer with the likeliest token at each step, noting where the model was given no choice."""

from typing import Any, NamedTuple

import torch
from transformers import GenerationConfig

from flowcore.core.progress import report
from flowcore.errors import InputError

# Whatever a checkpoint prefers, so that each token is the one that the explained logits favour.
PLAIN = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "return_dict_in_generate": False,
    "disable_compile": True,
}


class Written(NamedTuple):
    before: list[int]
    """The prompt, or the tokens that a decoder starts from."""
    ids: tuple[int, ...]
    forced: tuple[int, ...]
    """The steps at which only one token was allowed."""


def generate(module: Any, inputs: dict[str, Any], count: int, settings: dict[str, Any]) -> Written:
    if count < 1:
        raise InputError(f"Generate at least one token, not {count}.")
    choices: list[int] = []

    def watch(_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        choices.append(int((scores[0] > torch.finfo(scores.dtype).min).sum()))
        report(f"Writing the answer: token {len(choices)}", len(choices) / count)
        return scores

    config = GenerationConfig(max_new_tokens=count, **PLAIN | settings)
    ids = module.generate(**inputs, generation_config=config, logits_processor=[watch])[0].tolist()
    forced = tuple(step for step, allowed in enumerate(choices) if allowed == 1)
    return Written(ids[: -len(choices)], tuple(ids[-len(choices) :]), forced)
