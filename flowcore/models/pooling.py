"""How a sentence-transformers model makes one vector of its tokens, as its modules.json lays it out."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers.modeling_utils import load_state_dict

from flowcore.errors import ModelError

LAYOUT = "modules.json"


def _weighted_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    weights = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)[:, None]
    return (states * weights).sum(dim=1) / weights.sum(dim=1)


# From states [case, token, width] and a mask [case, token, 1].
MODES: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(dim=1),
    "mean": lambda states, mask: (states * mask).sum(dim=1) / mask.sum(dim=1),
    "mean_sqrt_len_tokens": lambda states, mask: (states * mask).sum(dim=1) / mask.sum(dim=1).sqrt(),
    "weightedmean": _weighted_mean,
    "lasttoken": lambda states, mask: states[:, -1],
}
# Earlier releases of sentence-transformers save one flag for each mode, and join the modes in this order.
FLAGS = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")


@dataclass(frozen=True, eq=False)
class Pooling:
    modes: tuple[str, ...]
    after: torch.nn.Sequential
    longest: int | None = None
    """The most tokens that it reads."""
    prompt: str = ""
    lower_case: bool = False

    def vectors(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        pooled = torch.cat([MODES[mode](states.float(), mask[..., None]) for mode in self.modes], dim=1)
        return self.after.to(pooled.device)(pooled)


class _Normalize(torch.nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(vectors, dim=1)


def is_embedder(folder: Path) -> bool:
    return any(step["type"].endswith(".Pooling") for step in _read(folder / LAYOUT) or ())


def read_pooling(name: str, folder: Path) -> Pooling:
    steps = []
    for step in _read(folder / LAYOUT)[1:]:
        place = folder / Path(step["path"]).name
        weights = [*place.glob("model.safetensors"), *place.glob("pytorch_model.bin")]
        kind = step["type"].rpartition(".")[2]
        steps.append(
            (kind, _read(place / "config.json"), load_state_dict(str(weights[0])) if weights else {})
        )
    options = _read(folder / "sentence_bert_config.json") | _read(
        folder / "config_sentence_transformers.json"
    )
    return _built(name, steps, options)


def pooling_of(name: str, embedder: Any) -> Pooling:
    """Of a SentenceTransformer in memory."""
    steps = [(type(step).__name__, step.get_config_dict(), step.state_dict()) for step in list(embedder)[1:]]
    options = {
        option: getattr(embedder, option) for option in ("max_seq_length", "prompts", "default_prompt_name")
    }
    return _built(name, steps, options | {"do_lower_case": getattr(embedder[0], "do_lower_case", False)})


def _built(
    name: str, steps: list[tuple[str, dict[str, Any], dict[str, Any]]], options: dict[str, Any]
) -> Pooling:
    prompt = (options.get("prompts") or {}).get(options.get("default_prompt_name"), "")
    modes, after = (), torch.nn.Sequential()
    for kind, config, weights in steps:
        activation = getattr(torch.nn, config.get("activation_function", "").rpartition(".")[2], None)
        if kind == "Pooling" and (not prompt or config.get("include_prompt", True)):
            flagged = [
                mode for mode, flag in zip(MODES, FLAGS, strict=True) if config.get(f"pooling_mode_{flag}")
            ]
            given = config.get("pooling_mode") or flagged
            modes = (given,) if isinstance(given, str) else tuple(given)  # type: ignore[assignment]
        elif kind == "Dense" and activation and not config.get("use_residual"):
            linear = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
            linear.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
            after.extend([linear.requires_grad_(False), activation()])
        elif kind == "Normalize":
            after.append(_Normalize())
        else:
            raise ModelError(
                f"{name} has a {kind} step that flowcore cannot reproduce; choose another model."
            )
    if not modes or set(modes) - set(MODES):
        raise ModelError(f"{name} does not say how to pool its tokens; download it again or choose another.")
    return Pooling(modes, after, options.get("max_seq_length"), prompt, bool(options.get("do_lower_case")))


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.is_file() else {}
