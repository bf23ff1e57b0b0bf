"""One head's attention to one token, laid open."""

import numpy as np

from flowcore.circuits.circuit import SIDES, Component, Side
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.recording import Recording
from flowcore.circuits.reports import HeadReport, SideReport, Writer
from flowcore.circuits.signals import HeadScores, Signal
from flowcore.errors import InputError

WRITERS_REPORTED = 40


def require_choice(head: Component) -> None:
    """Refuse a component that has no attention to explain."""
    if head.kind != "head":
        raise InputError(f"The {head.title} node does not attend to anything; choose an attention head.")
    if head.destination == 0:
        raise InputError("The first token can attend only to itself; choose a head at a later token.")


def inspect(
    decompositions: Decompositions, recording: Recording, head: Component, tokens: tuple[str, ...]
) -> HeadReport:
    reading = HeadScores.of(decompositions, recording, head)
    destination, source = (
        _side(side, reading.signal(side, head.destination, head.source), recording) for side in SIDES
    )
    return HeadReport(
        component=head,
        tokens=tokens,
        attention=float(recording.attention[head.layer, head.head, head.destination, head.source]),
        relative_attention=reading.relative_attention(head.destination, head.source),
        destination=destination,
        source=source,
    )


def _side(side: Side, signal: Signal, recording: Recording) -> SideReport:
    weights = signal.writers(recording)
    largest = np.argsort(-np.abs(weights.values), kind="stable")[:WRITERS_REPORTED]
    writers = [Writer(weights.component(i), float(weights.values[i])) for i in largest if weights.values[i]]
    return SideReport(
        side=side,
        singular_values=tuple(signal.spectrum.values.tolist()),
        terms=tuple(signal.terms.tolist()),
        selected=tuple(signal.selected.tolist()),
        writers=tuple(sorted(writers, key=lambda writer: -writer.weight)),
    )
