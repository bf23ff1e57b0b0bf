"""Forward passes over long prompts. Each reuses the keys and values of what it shares with the first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import DynamicCache

from flowcore.core.progress import report
from flowcore.errors import ModelError
from flowcore.models import greedy, inspection, kernels
from flowcore.models.probe import Model

# Tokens in one step. Between steps, progress is shown and the work can be stopped.
CHUNK = 512
CANNOT_RESUME = "cannot resume"

States = list[tuple[torch.Tensor, torch.Tensor]]
"""Each layer's keys and values, shaped [1, head, token, width]."""


class Chances(NamedTuple):
    log: np.ndarray
    """[answer token]: its log-probability, after the prompt and the tokens before it."""
    is_likeliest: np.ndarray

    @classmethod
    def of(cls, logits: torch.Tensor, ids: Sequence[int], model: Model) -> "Chances":
        log = logits.detach().log_softmax(dim=1)[range(len(ids)), list(ids)].double().cpu().numpy()
        if not np.isfinite(log).all():
            raise ModelError(f"{model.name} overflowed on this input; load it in float32.")
        return cls(log, logits.argmax(dim=1).cpu().numpy() == ids)


class Reader:
    """The caller holds the model's lock."""

    def __init__(self, model: Model) -> None:
        self.model, self.module = model, model.module
        self.known_ids: Sequence[int] = ()
        self.known: States = []
        if CANNOT_RESUME not in model.inspected:
            model.inspected[CANNOT_RESUME] = "" if self._resumes_rightly() else CANNOT_RESUME
        self.can_resume = not model.inspected[CANNOT_RESUME]

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.known)

    @contextmanager
    def running(self) -> Iterator[None]:
        with kernels.fused_attention(self.module), kernels.Kernels():
            yield

    def tensor(self, ids: Sequence[int]) -> torch.Tensor:
        return torch.tensor([ids], device=self.module.device)

    def logits(self, ids: Sequence[int], count: int, cache: Any) -> torch.Tensor:
        """[token, word], at the last `count` of `ids`. The vocabulary is projected nowhere else."""
        with ExitStack() as hooks:
            if (projection := self.module.get_output_embeddings()) is not None:
                hooks.enter_context(projection.register_forward_pre_hook(lambda _, x: x[0][..., -count:, :]))
            options = {"use_cache": False} if cache is None else {"use_cache": True, "cache": cache}
            return self.module(input_ids=self.tensor(ids), **options).logits[0, -count:].float()

    @torch.no_grad()
    def chances(self, prompt: Sequence[int], answer: Sequence[int], doing: str) -> Chances:
        with self.running():
            # The last step is a whole one, so that a short rerun is one call.
            cache, done = self._read(prompt, max(1, CHUNK - len(answer)), doing)
            logits = self.logits([*prompt[done:], *answer[:-1]], len(answer), cache)
        return Chances.of(logits, answer, self.model)

    @torch.no_grad()
    def write(
        self,
        prompt: Sequence[int],
        count: int,
        is_done: Callable[[list[int]], bool],
        reading: str,
        writing: str,
    ) -> tuple[int, ...]:
        """Greedily, until the model ends its answer or `is_done` with what it has written."""

        def stop(ids: torch.Tensor, *_scores: Any, **_more: Any) -> torch.Tensor:
            return torch.tensor([is_done(ids[0, len(prompt) :].tolist())], device=ids.device)

        with self.running():
            cache, ids = self._read(prompt, CHUNK, reading)[0], self.tensor(prompt)
            inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "stopping_criteria": [stop]}
            return greedy.generate(
                self.module, inputs | ({} if cache is None else {"cache": cache}), count, {}, writing
            ).ids

    def _read(self, prompt: Sequence[int], left: int, doing: str) -> tuple[Any, int]:
        """A cache of the prompt but for 1 to `left` of its last tokens, and how many it holds."""
        report(doing, 0)
        if not self.can_resume:
            return None, 0
        shared = (
            at for at, (one, other) in enumerate(zip(prompt, self.known_ids, strict=False)) if one != other
        )
        first = done = min(next(shared, len(self.known_ids)), len(prompt) - 1)
        cache = _cache(self.known, done)
        while len(prompt) - done > left:
            stop = min(done + CHUNK, len(prompt) - 1)
            self.logits(prompt[done:stop], 1, cache)
            report(doing, ((done := stop) - first) / (len(prompt) - first))
        return cache, done

    @torch.no_grad()
    def _resumes_rightly(self) -> bool:
        """A model with a recurrence or a convolution has more to remember than keys and values."""
        ids, recorder = list(range(8, 20)), Recorder()
        with self.running():
            expected, other = (self.logits([*ids[:-1], last], 3, None) for last in (ids[-1], 7))
            slack = inspection.TOLERANCE[min(4, self.module.dtype.itemsize)] * max(
                1, float(expected.abs().max())
            )
            if (other - expected)[:-1].abs().max() > slack:
                raise ModelError(
                    f"{self.model.name} reads ahead or shuffles its input, so it cannot score an answer; "
                    "choose another model."
                )
            try:
                whole = self.logits(ids, 3, recorder)
                resumed = self.logits(ids[7:], 3, _cache(recorder.states, 7))
            except Exception:  # Each fails in its own way, and is then run from the start every time.
                return False
        return all(bool((found - expected).abs().max() < slack) for found in (whole, resumed))


class Recorder(DynamicCache):
    """Notes each layer's keys and values and stays empty, so that a layer can be run a second time."""

    def __init__(self) -> None:
        super().__init__()
        self._by_layer: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    @property
    def states(self) -> States:
        return [self._by_layer[layer] for layer in sorted(self._by_layer)]

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_more: Any, **_named: Any) -> Any:
        if layer not in self._by_layer:  # copies, since they may be views of the queries' storage too
            self._by_layer[layer] = keys.detach().clone(), values.detach().clone()
        return keys, values


def _cache(states: States, count: int) -> Any:
    return DynamicCache([(keys[:, :, :count], values[:, :, :count]) for keys, values in states if count])
