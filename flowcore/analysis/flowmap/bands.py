"""What a map consists of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from flowcore.core.tokens import COPY, Unit
from flowcore.record import FOR

MOST_BANDS = 20


class Band(NamedTuple):
    lanes: tuple[int, ...]
    """Where it is before each layer, and after the last."""
    amount: float
    """Negative if it counts against the answer."""
    is_traced: bool = True
    cut: int | None = None
    """The layer in which it crosses the minimum cut."""
    cancelled: int | None = None
    """The layer after which it ends, because evidence for the other side has met it in its lane."""

    @property
    def turns(self) -> list[int]:
        """The layers in which it changes lanes."""
        return np.flatnonzero(np.diff(self.lanes)).tolist()


class Connection(NamedTuple):
    """All edges from one part's tokens to another's, in one layer."""

    layer: int
    sender: Unit
    receiver: Unit

    @property
    def key(self) -> tuple[int, int, int]:
        return self.layer, self.sender.positions[0], self.receiver.positions[0]

    @property
    def edges(self) -> list[tuple[int, int, int]]:
        return [
            (self.layer, query, key) for query in self.receiver.positions for key in self.sender.positions
        ]


@dataclass(frozen=True, eq=False)
class FlowMap:
    method: str
    lanes: list[Unit]
    """In reading order. The last is the rest."""
    scores: np.ndarray
    """[lane]: all that leaves it."""
    spans: tuple[tuple[int, int], ...]
    """For each layer that is drawn, the model's (first, stop) layers that it stands for."""
    target: int | None
    """The lane that the output reads, if it reads only one."""
    bands: list[Band]
    faint: Sequence[Band] = ()
    """The widest route of each lane that has no band. Its amount is part of `quiet`."""
    source: int | None = None
    """The lane whose maximum flow this is, if the map is not of the whole input."""
    side: int = FOR
    cut: Sequence[Connection] = ()

    nbytes: ClassVar[int] = 2**14

    @property
    def quiet(self) -> np.ndarray:
        """[lane]: what leaves it in no band."""
        starts, amounts = [band.lanes[0] for band in self.bands], [band.amount for band in self.bands]
        return self.scores - np.bincount(np.array(starts, int), amounts, len(self.lanes))

    @property
    def quiet_total(self) -> float:
        """What reaches the target in no band."""
        return float(self.scores.sum() - sum(band.amount for band in self.bands if band.cancelled is None))

    def handovers(self) -> dict[tuple[int, int, int], list[int]]:
        """For each (layer, sending lane, receiving lane), its bands. The widest hand-over is first."""
        found: dict[tuple[int, int, int], list[int]] = {}
        for number, band in enumerate(self.bands):
            for layer in band.turns:
                found.setdefault((layer, *band.lanes[layer : layer + 2]), []).append(number)  # type: ignore[arg-type]
        return dict(sorted(found.items(), key=lambda entry: -self.width(entry[1])))

    @property
    def main_handover(self) -> tuple[int, int, int] | None:
        """The widest one that is made by the part which sends most to the target."""
        # That a word is copied to a decoder says nothing of it.
        every = {
            key: bands
            for key, bands in self.handovers().items()
            if key[0] or self.lanes[key[2]].token.part != COPY
        }
        arriving = {
            key: [at for at in bands if self.bands[at].cancelled is None] for key, bands in every.items()
        }
        handovers = {key: bands for key, bands in arriving.items() if bands} or every
        sent = defaultdict[int, float](float)
        for number in sorted({number for bands in handovers.values() for number in bands}):
            sent[self.bands[number].lanes[0]] += abs(self.bands[number].amount)
        own = [key for key in handovers if key[1] == max(sent, key=sent.__getitem__)]
        return max(own, key=lambda key: self.width(handovers[key]), default=None)

    def width(self, bands: Iterable[int]) -> float:
        return sum(abs(self.bands[number].amount) for number in bands)

    def connection(self, layer: int, sender: int, receiver: int) -> Connection:
        return Connection(self.spans[layer][0], self.lanes[sender], self.lanes[receiver])
