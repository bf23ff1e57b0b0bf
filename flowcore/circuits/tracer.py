"""The entry point: one loaded model, and the questions that can be asked of it."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

from flowcore.circuits import encoding, inspection, tracing
from flowcore.circuits.architectures import Architecture
from flowcore.circuits.circuit import SIDES, Circuit, Component, Side
from flowcore.circuits.control import ControlCluster, control_clusters
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.interventions import Channel, Experiment
from flowcore.circuits.merging import MergedCircuit, merge, token_roles
from flowcore.circuits.reports import Action, HeadReport, Intervention, Scope
from flowcore.circuits.running import ForwardPass
from flowcore.circuits.tasks import Prompt
from flowcore.core.progress import report, silenced
from flowcore.errors import InputError, ModelError
from flowcore.models.tokenizing import Encoded

Item = TypeVar("Item")


class Tracer:
    """Circuit tracing on a transformers causal language `model`, with eager attention, and its `tokenizer`.

    Keep one for each model, because it caches the heads' decompositions, up to `cache_bytes`. A call hooks
    the model while it runs, so threads that share a model must take turns. The examples below use these:

    >>> gpt2 = flowcore.load_model("openai-community/gpt2")
    >>> tracer, ioi = Tracer(gpt2.module, gpt2.tokenizer), TASKS["ioi"].example
    >>> circuit, merged = tracer.trace(ioi.text, ioi.good, ioi.bad), tracer.trace_many([ioi])
    """

    def __init__(self, model: Any, tokenizer: Any, cache_bytes: int = 256 * 2**20) -> None:
        self._architecture = Architecture(model)
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError(
                "Circuits need a tokenizer that reports offsets; load the model's fast tokenizer."
            )
        self._tokenizer = tokenizer
        self._decompositions = Decompositions(self._architecture, cache_bytes)

    @property
    def max_tokens(self) -> int:
        return self._architecture.max_tokens

    def tokens(self, text: str) -> tuple[str, ...]:
        """The labels of the tokens that positions count."""
        return encoding.labels(self._encode(text))

    def trace(self, text: str, good: str | Sequence[str], bad: str | Sequence[str]) -> Circuit:
        """Why the model prefers `good` to `bad` after `text`. An answer is one token; lists are averaged.

        >>> round(tracer.trace(ioi.text, good=" Mary", bad=" John").logit_difference, 1)
        2.0
        """
        prompt = encoding.tokenize_prompt(self._tokenizer, text, good, bad, self.max_tokens)
        report("Running the model", 0.0)
        return tracing.trace(self._decompositions, self._run(prompt.token_ids), prompt)

    def inspect(self, circuit: Circuit, node: int) -> HeadReport:
        """The spectrum, selected vectors and writers of the head with the index `node` in `circuit`.

        >>> tracer.inspect(circuit, 1).component.name
        '9.6'
        """
        head = circuit.node(node)
        inspection.require_choice(head)
        recording = self._rerun(circuit).recording
        return inspection.inspect(self._decompositions, recording, head, circuit.tokens)

    def inspect_head(
        self, text: str, layer: int, head: int, destination: int | None = None, source: int | None = None
    ) -> HeadReport:
        """The same for any `layer` and `head` on `text`, with no trace.

        The query's position, `destination`, defaults to the last. The key's, `source`, is its favourite.

        >>> tracer.inspect_head(ioi.text, 9, 6).component.destination
        13
        """
        prompt = self._encode(text)
        destination = len(prompt.ids) - 1 if destination is None else destination
        for name, value, count in (
            ("layer", layer, len(self._architecture.layers)),
            ("head", head, self._architecture.heads),
            ("destination", destination, len(prompt.ids)),
            ("source", source or 0, destination + 1),
        ):
            if not 0 <= value < count:
                raise InputError(f"There is no {name} {value} here; choose one from 0 to {count - 1}.")
        recording = self._run(prompt.ids).recording
        if source is None:
            source = int(recording.attention[layer, head, destination].argmax())
        component = Component("head", layer, head, destination, source)
        inspection.require_choice(component)
        return inspection.inspect(self._decompositions, recording, component, encoding.labels(prompt))

    def intervene(
        self,
        circuit: Circuit,
        edge: int,
        action: Action = "ablate",
        scope: Scope = "local",
        seed: int = 0,
        draws: int = 5,
    ) -> Intervention:
        """Edit the signal on one `edge` of `circuit`, and rerun the model.

        `action` is "ablate" or "boost". `scope` is "local", for that edge's reader alone, or "global". The
        control is the same edit along `draws` random directions, which `seed` chooses.

        >>> tracer.intervene(circuit, 0).logit_change < 0
        True
        """
        channel = Channel.of(circuit, circuit.edge(edge))
        return self._experiment(circuit).intervene(channel, action, scope, seed, draws)

    def intervene_on_signal(
        self,
        circuit: Circuit,
        node: int,
        side: Side,
        action: Action = "ablate",
        seed: int = 0,
        draws: int = 5,
    ) -> Intervention:
        """Edit all that the head `node` of `circuit` reads on one `side`, "destination" or "source".

        The edit is local. `action`, `seed` and `draws` are as in `intervene`.

        >>> round(tracer.intervene_on_signal(circuit, 1, "destination").after.attention, 2)
        0.03
        """
        head = circuit.node(node)
        inspection.require_choice(head)
        if side not in SIDES:
            raise InputError(f"{side!r} is not a side; choose 'destination' or 'source'.")
        return self._experiment(circuit).intervene(Channel(None, head, side), action, "local", seed, draws)

    def control_signals(self, texts: Sequence[str], cut: float | None = None) -> tuple[ControlCluster, ...]:
        """Group heads by the signal that parks their attention on `texts`, up to the cosine distance `cut`.

        >>> clusters = tracer.control_signals(["The sun rose over the hill.", "We left at noon."])
        """
        prompts = [self._encode(text) for text in _some(texts)]
        recorded = (
            (encoding.labels(p), self._run(p.ids).recording) for p in _counted(prompts, "Reading prompt")
        )
        return control_clusters(self._decompositions, recorded, cut)

    def trace_many(self, prompts: Sequence[Prompt]) -> MergedCircuit:
        """Trace those of the `prompts` that the model answers correctly, and merge them by token role.

        >>> len(tracer.trace_many(TASKS["ioi"].prompts(2)).circuits)
        2
        """
        circuits, roles = [], []
        for prompt in _counted(_some(prompts), "Tracing prompt"):
            try:
                with silenced():
                    circuits.append(self.trace(prompt.text, prompt.good, prompt.bad))
            except tracing.NothingToTraceError:
                continue
            roles.append(token_roles(prompt, self._encode(prompt.text)))
        if not circuits:
            raise InputError("The model answers none of these prompts correctly; try another task or model.")
        return merge(circuits, roles)

    def measure(self, merged: MergedCircuit, samples: int | None = None, seed: int = 0) -> MergedCircuit:
        """Ablate each edge into a head of `merged`, in `samples` of its prompts chosen by `seed`, or in all.

        Each edge and prompt costs part of a forward pass, so thin the circuit first.

        >>> measured = tracer.measure(tracer.trace_many(TASKS["ioi"].prompts(4)).frequent(4), samples=1)
        """
        if samples is not None and samples < 1:
            raise InputError("An effect needs at least one sample; raise the number of samples.")
        rng = random.Random(seed)
        work = defaultdict(list)
        for number, edge in enumerate(merged.edges):
            if edge.side != "answer":
                for prompt, index in rng.sample(edge.occurrences, len(edge.occurrences))[:samples]:
                    work[prompt].append((number, index))
        changes = defaultdict(list)
        for prompt in _counted(list(work), "Ablating edges in prompt"):
            circuit = merged.circuits[prompt]
            channels = [Channel.of(circuit, circuit.edge(index)) for _, index in work[prompt]]
            effects = self._experiment(circuit).ablation_effects(channels)
            for (number, _), effect in zip(work[prompt], effects.tolist(), strict=True):
                changes[number].append(effect)
        edges = (
            replace(e, effect=fmean(changes[n])) if n in changes else e for n, e in enumerate(merged.edges)
        )
        return replace(merged, edges=tuple(edges))

    def _encode(self, text: str) -> Encoded:
        return encoding.encode(self._tokenizer, text, self.max_tokens)

    def _run(self, token_ids: Sequence[int]) -> ForwardPass:
        return ForwardPass(self._architecture, token_ids)

    def _experiment(self, circuit: Circuit) -> Experiment:
        return Experiment(self._decompositions, self._rerun(circuit), circuit.prompt)

    def _rerun(self, circuit: Circuit) -> ForwardPass:
        if circuit.model != self._architecture.name:
            raise InputError(
                f"This circuit was traced on {circuit.model}; trace the prompt again on this model."
            )
        return self._run(circuit.prompt.token_ids)


def _some(prompts: Sequence[Item]) -> Sequence[Item]:
    if isinstance(prompts, str) or not prompts:
        raise InputError("This needs a list of prompts; give at least one.")
    return prompts


def _counted(items: Sequence[Item], doing: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(f"{doing} {done + 1} of {len(items)}", done / len(items))
        yield item
