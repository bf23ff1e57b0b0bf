"""Which reruns go into one batch, and which of a batch's states need computing."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import torch

from flowcore.models.kernels import NeededStates

# Small enough that a waiting user's turn comes soon, large enough to keep the cores busy.
TOKENS_PER_BATCH = 768


def batches(lengths: np.ndarray, keys: Sequence[Hashable]) -> Iterator[list[int]]:
    """Cases with equal keys and similar lengths, so that little is padded."""
    groups: dict[Hashable, list[int]] = {}
    for case in np.argsort(-lengths, kind="stable").tolist():
        groups.setdefault(keys[case], []).append(case)
    for cases in groups.values():
        while cases:
            size = max(1, TOKENS_PER_BATCH // max(1, lengths[cases[0]]))
            yield cases[:size]
            cases = cases[size:]


def shared_prefixes(keep: np.ndarray, present: np.ndarray, device: torch.device) -> NeededStates:
    """Under a causal mask, two cases have the same states until the first token where they differ."""
    lengths = present.sum(axis=1).clip(min=1)
    width = lengths.max()
    stand_ins = np.zeros((len(keep), width), int)
    needed: list[int] = []
    before = None
    for case in np.lexsort(keep.T[::-1]).tolist():
        shared = 0
        if before is not None:
            shared = present[case][np.logical_and.accumulate(keep[case] == keep[before])].sum()
            stand_ins[case, :shared] = stand_ins[before, :shared]
        stand_ins[case, shared : lengths[case]] = len(needed) + np.arange(lengths[case] - shared)
        needed += range(case * width + shared, case * width + lengths[case])
        before = case
    return NeededStates(torch.tensor(needed, device=device), torch.as_tensor(stand_ins, device=device))


def only_read(read: np.ndarray, present: np.ndarray, device: torch.device) -> NeededStates:
    """Once no more attention follows, only the states that the head reads matter."""
    is_needed = np.zeros((len(read), max(1, present.sum(axis=1).max())), bool)
    is_needed[read.nonzero()[0], present.cumsum(axis=1)[read] - 1] = True
    is_needed[:, 0] |= ~present.any(axis=1)  # the token that stands in for an empty input
    stand_ins = (is_needed.cumsum() - 1).clip(min=0).reshape(is_needed.shape)
    return NeededStates(
        torch.as_tensor(np.flatnonzero(is_needed), device=device), torch.as_tensor(stand_ins, device=device)
    )
