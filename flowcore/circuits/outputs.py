"""A circuit beside the same prompt's flow, as a sentence, a terminal table and an HTML report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from flowcore.analysis.result import Result
from flowcore.circuits.circuit import ROOT, Circuit
from flowcore.circuits.encoding import START
from flowcore.circuits.figures import circuit_figure
from flowcore.core.lock import MODEL_LOCK
from flowcore.core.terminal import printable
from flowcore.errors import ModelError
from flowcore.figures import captions, phrases
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.sharing import document, report

if TYPE_CHECKING:
    from flowcore.circuits.tracer import Tracer

STRONGEST = 25
_tracers: WeakKeyDictionary[Model, Tracer] = WeakKeyDictionary()


def tracer_of(model: Model) -> Tracer:
    """The model's one tracer, which keeps its decompositions. Use it while holding the model's lock."""
    from flowcore.circuits.tracer import Tracer

    if model.tokenizer is None:
        raise ModelError(
            f"{model.name} is {model.family.description}, and circuits need a causal language model."
        )
    if model not in _tracers:
        _tracers[model] = Tracer(model.module, model.tokenizer)
    return _tracers[model]


def trace_with_flow(
    model: Model, text: str, good: Sequence[str], bad: Sequence[str]
) -> tuple[Circuit, Result]:
    with MODEL_LOCK.hold():
        circuit = tracer_of(model).trace(text, good, bad)
    prompt = circuit.prompt
    # A task's start token stays out of the flow, where whatever is typed is text.
    typed = text.removeprefix(START)
    return circuit, Result.of(model, ModelInput(typed), OutputChoice(prompt.good_ids[0], prompt.bad_ids[0]))


def headline(circuit: Circuit) -> str:
    good, bad = map(phrases.quoted, circuit.prompt.contrast.split(" − ", 1))
    return f"The model prefers {good} to {bad}, by {circuit.logit_difference:.2f} logits"


def summary(circuit: Circuit, titled: bool = True) -> str:
    into_answer = sorted(
        (edge for edge in circuit.edges if edge.downstream == ROOT), key=lambda edge: -edge.weight
    )
    writers = [circuit.node(edge.upstream) for edge in into_answer]
    named = ("head " * (node.kind == "head") + (node.title if titled else node.name) for node in writers)
    names = list(dict.fromkeys(named))[:3]
    return (
        f"Most of that lead is written by {phrases.listed(names)}. "
        f"The whole trace has {len(circuit.nodes)} nodes and {len(circuit.edges)} edges."
    )


def to_text(circuit: Circuit) -> str:
    lines = [headline(circuit), summary(circuit, titled=False), "", "influence  side         from → to"]
    for edge in sorted(circuit.strongest(STRONGEST).edges, key=lambda edge: -edge.influence):
        ends = (circuit.node(index).describe(circuit.tokens) for index in (edge.upstream, edge.downstream))
        lines.append(f"{edge.influence:9.3f}  {edge.side:<12} {' → '.join(ends)}")
    return "\n".join(map(printable, lines))


def circuit_report(circuit: Circuit, result: Result, edges: int = STRONGEST) -> str:
    sizes = sorted(
        {min(size, len(circuit.edges)) for size in (10, edges, 60)}, key=lambda size: (size != edges, size)
    )
    drawings = [(f"Strongest {size} edges", document.plot(circuit_figure(circuit, size))) for size in sizes]
    sections = [
        document.section(
            "The circuit",
            headline(circuit),
            *map(document.paragraph, (circuit.prompt.text, summary(circuit))),
            document.tabs(drawings),
        ),
        document.section(
            "Flow on the same prompt", captions.drivers(result, result.methods[0]), report.method_tabs(result)
        ),
    ]
    return document.document(headline(circuit), sections, captions.provenance(result))
