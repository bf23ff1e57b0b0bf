"""Write an answer with the likeliest token at each step, noting where the model was given no choice."""

from typing import Any, NamedTuple

import torch
from transformers import GenerationConfig

from flowcore.core.progress import report
from flowcore.errors import InputError
from flowcore.models.checkpoints import quiet

WRITING = "Writing the answer"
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
    "return_dict_in_generate": True,
    "output_logits": True,
    "output_scores": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "disable_compile": True,
}


class Written(NamedTuple):
    before: list[int]
    """The prompt, or the tokens that a decoder starts from."""
    ids: tuple[int, ...]
    forced: tuple[int, ...]
    """The steps at which only one token was allowed."""
    chances: tuple[float, ...]
    """Each token's log-probability, before any setting changed it."""
    overruled: tuple[int, ...]
    """The steps at which the settings ruled out the model's favourite."""


def generate(
    module: Any, inputs: dict[str, Any], count: int, settings: dict[str, Any], doing: str = WRITING
) -> Written:
    if count < 1:
        raise InputError(f"Generate at least one token, not {count}.")
    choices: list[int] = []

    def watch(_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        choices.append(int((scores[0] > torch.finfo(scores.dtype).min).sum()))
        report(f"{doing}: token {len(choices)}", len(choices) / count)
        return scores

    config = GenerationConfig(max_new_tokens=count, **PLAIN | settings)
    with quiet():
        output = module.generate(**inputs, generation_config=config, logits_processor=[watch])
    ids, logits = output.sequences[0].tolist(), torch.cat(output.logits).float().log_softmax(dim=1)
    written = ids[-len(logits) :]
    chances = logits[range(len(written)), written]
    forced = tuple(step for step, allowed in enumerate(choices) if allowed == 1)
    overruled = (chances < logits.amax(dim=1)).nonzero().ravel().tolist()
    return Written(ids[: -len(written)], tuple(written), forced, tuple(chances.tolist()), tuple(overruled))
