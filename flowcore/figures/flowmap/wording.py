"""What a map calls its lanes, and the sentences that it computes. They are text: escape them to show them."""

from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from flowcore.analysis.flowmap import Band, Connection, FlowMap
from flowcore.analysis.lanes import REST, candidates
from flowcore.analysis.result import Result
from flowcore.core.tokens import COPY, HYPOTHESIS, Unit, ninth, units
from flowcore.figures import captions, findings
from flowcore.figures.phrases import listed, number, percent, quoted, sentence, token_name
from flowcore.figures.scales import scaled

CONTEXT_CHARACTERS = 22
# A hand-over between two words is worth a second sentence from this share of the largest.
NOTABLE = 0.25
STACKS = {"Encoder": "encoder layer", "Self": "decoder layer", "Cross": "decoder layer"}
STACKS |= {
    "Copy": "the decoder's copy",
    "First": "the first text's layer",
    "Second": "the second text's layer",
}
STACKS |= {"Photo": "photo layer", "Caption": "caption layer"}
# What is left of a layer's name under the map.
TICKS = {
    "encoder layer ": "E",
    "decoder layer ": "D",
    "photo layer ": "P",
    "caption layer ": "T",
    "layer ": "",
}
TICKS = {
    "the decoder's copy": "copy",
    "the first text's layer ": "A",
    "the second text's layer ": "B",
} | TICKS


class MapWording:
    def __init__(self, result: Result, found: FlowMap) -> None:
        self.result, self.found, self.method = result, found, result.method(found.method)
        regions = [
            lane
            for lane in candidates(result, [lane.positions[0] for lane in found.lanes[:-1]])
            if lane.token.kind == "patch"
        ]
        self.letters = {
            lane.positions[0]: letter for lane, letter in zip(regions, ascii_uppercase, strict=False)
        }
        self.goal = (
            "the answer" if result.answer and result.settings.target is None else captions.target_name(result)
        )

    def layer(self, at: int) -> str:
        first, stop = self.found.spans[at]
        return f"layers {first + 1} to {stop}" if stop - first > 1 else self._model_layer(first)

    def _model_layer(self, layer: int) -> str:
        kind, _, count = self.result.record.attention.layer_names[layer].partition(" ")
        return f"{STACKS.get(kind, kind.lower())} {count}".strip()

    def tick(self, at: int) -> str:
        name = self.layer(at)
        if name.startswith("layers"):
            return name.removeprefix("layers ").replace(" to ", "–")
        return next(
            (short + name.removeprefix(long) for long, short in TICKS.items() if name.startswith(long)), name
        )

    def name(self, lane: Unit) -> str:
        """As a sentence has it."""
        token, record = lane.token, self.result.record
        if token == REST:
            return f"the rest of the {'input' if record.picture is None or record.apart else 'picture'}"
        if self._is_answer(lane):
            return self.goal
        if record.is_of_sentences:
            return token.label
        if token.kind == "patch":
            return f"region {self.letters.get(lane.positions[0], '')} ({self._place(lane)})".replace(
                "  ", " "
            )
        if token.kind == "special" and token.part in (HYPOTHESIS, COPY):
            word = quoted(token.label.removeprefix("copy of "))
            return f"the decoder's copy of {word}" if token.part == COPY else f"{word} in the hypothesis"
        if token.kind == "special":
            return f"the model's own marker {token.label}"
        if token.kind == "span" or not self.result.display.words:
            return token_name(token)
        return findings.part_name(record, lane.positions[0], token)

    def label(self, at: int) -> tuple[str, str]:
        """The words that lead up to a lane's own, where they have no lanes; and its own."""
        lane, tokens = self.found.lanes[at], self.result.record.tokens
        if lane.token == REST:
            return "", "everything else"
        if self.result.record.is_of_sentences:
            number = lane.token.label.partition(" ")[2]
            own = f"{number} ·{lane.token.text}" if lane.token.kind == "text" else lane.token.label
            return "", "the answer forms here" if self._is_answer(lane) else own
        if self._is_answer(lane) and "mask" not in lane.token.label.lower():
            return "", "the answer forms here" if self.goal == "the answer" else lane.token.label
        if lane.token.kind == "patch":
            return "", f"{self.letters[lane.positions[0]]} · {self._place(lane)}"
        if lane.token.kind == "special" and "mask" not in lane.token.label.lower():
            kind = {HYPOTHESIS: "hypothesis: ", COPY: ""}.get(lane.token.part, "marker ")
            return "", kind + lane.token.label
        if lane.token.kind != "text":
            return "", lane.token.label.split(" to ")[0]
        shown = {position for other in self.found.lanes[:-1] for position in other.positions}
        # A comma or a full stop alone would be overlooked.
        own = lane.token.label if any(map(str.isalnum, lane.token.label)) else quoted(lane.token.label)
        before, is_cut = "", False
        for unit in units(tokens[: lane.positions[0]], specials=True)[::-1]:
            is_cut = len(before + unit.token.text + own) > CONTEXT_CHARACTERS
            if is_cut or unit.positions[0] in shown or unit.token.kind != "text":
                is_cut &= unit.positions[0] not in shown and unit.token.kind == "text"
                break
            before = unit.token.text + before
        return " ".join(["…"] * is_cut + before.lstrip(" ,.;:").split()), own

    def carried(self, amount: float) -> str:
        answer = self.result.answer
        if self.method.reads_attention:
            return "attention"
        if self.result.record.is_of_sentences:
            return f"evidence {'against' if amount < 0 else 'for'} the answer"
        if answer and not answer.is_probability:
            return f"evidence for a {'lower' if amount < 0 else 'higher'} {answer.heading.lower()}"
        subject = findings.subject(answer) if answer else "the output"
        return f"evidence {'against' if amount < 0 else 'for'} {subject}"

    def connection(self, connection: Connection) -> str:
        ends = f"{self.name(connection.sender)} → {self.name(connection.receiver)}"
        return f"{ends}, in {self._model_layer(connection.layer)}"

    def handover(self, layer: int, sender: int, receiver: int, bands: list[int]) -> str:
        lanes, passing = self.found.lanes, [self.found.bands[number] for number in bands]
        sides = dict.fromkeys(self.carried(band.amount) for band in passing)
        others = dict.fromkeys(self.name(lanes[band.lanes[0]]) for band in passing if band.lanes[0] != sender)
        whose = ""
        if others:
            has_own = any(band.lanes[0] == sender for band in passing)
            whose = f" {'Part of it' if has_own else 'It'} came from {listed(list(others))}."
        what = next(iter(sides)) if len(sides) == 1 else "evidence for both sides"
        if all(band.cancelled is not None and band.lanes[-1] == receiver for band in passing):
            whose += " There it cancels evidence for the other side."
        passes = f"{self._name(sender)} passes {what} to {self._receiver(receiver)}"
        return f"In {self.layer(layer)}, {passes}.{whose}"

    def band(self, band: Band) -> str:
        start, what = self._name(band.lanes[0]), self.carried(band.amount) + self._amount(band.amount)
        if band.is_traced:
            return sentence(f"{start} passes {what} {self._way(band)}")
        why = f", since {self.goal} is read from that very place" * self.is_read(band)
        return sentence(f"{start} gives {what} by a route that cannot be traced{why}")

    def is_read(self, band: Band) -> bool:
        """Whether the output reads the very lane that it starts in."""
        return bool(self.result.record.readout[list(self.found.lanes[band.lanes[0]].positions)].any())

    def lane(self, at: int) -> str:
        """What pointing at a lane says."""
        found = self.found
        if at == len(found.lanes) - 1:
            return self.quiet()
        own = [band for band in (*found.bands, *found.faint) if band.lanes[0] == at]
        if not own and at == found.target:
            return f"Everything gathers here, and {self.goal} is read from it after the last layer."
        if not own:
            is_passed = any(at in band.lanes for band in found.bands)
            return sentence(
                f"{self._name(at)} {'passes on what it is given' if is_passed else 'has no band'}"
            )
        if not own[0].is_traced:
            return self.band(own[0])
        gives = f"{self._name(at)} gives {self.carried(found.scores[at])}{self._amount(found.scores[at])}"
        return f"{sentence(gives)} Its widest route goes {self._way(own[0])}."

    def quiet(self) -> str:
        total = self.found.quiet_total
        if self.method.reads_attention or self.found.source is not None:
            return f"All smaller routes together carry {self.quiet_share} of it."
        return f"All smaller routes together come to {self.carried(total)}{self._amount(total)}."

    @property
    def quiet_share(self) -> str:
        quiet = abs(self.found.quiet_total)
        return percent(quiet / ((quiet + self.found.width(range(len(self.found.bands)))) or 1))

    def summary(self) -> str:
        found, handovers = self.found, self.found.handovers()
        if found.source is not None:
            return self._one_source(found.source)
        if (main := found.main_handover) is None:
            if self.method.is_measured and not self.result.handovers.edges.any():
                return (
                    "No route could be traced here, so each part's evidence is drawn straight to the answer."
                )
            return f"No hand-over is large enough to draw: what reaches {self.goal} stays in its own lane."
        (layer, sender, receiver), widest = main, handovers[main]
        ends = f"from {self._name(sender)} to {self._receiver(receiver)}"
        said = f"The main hand-over is in {self.layer(layer)}, {ends}."
        if self.method.reads_attention:
            ties = scaled(self.result.view(relative=False), found.method).tied_at_top
            if ties > len(found.lanes):
                said = f"{ties} parts tie for the most, and only a few of them are drawn."
            return said + self._cut_place(found.bands)
        for (other, start, end), bands in handovers.items():
            if found.width(bands) < NOTABLE * found.width(widest):
                break
            first, second, band = self._name(start), self._name(end), found.bands[bands[0]]
            if (other, start, end) == main:
                continue
            if band.cancelled is not None and band.lanes[-1] == end and band.amount * found.scores[end] < 0:
                return f"{said} In {self.layer(other)}, {first} cancels {second}."
            if (end == sender and other < layer) or (start == receiver != found.target and other > layer):
                when = "Before that" if other < layer else "Then"
                return f"{said} {when}, in {self.layer(other)}, {first} passes to {second}."
        return said

    def _one_source(self, source: int) -> str:
        found, value = self.found, self.found.scores[source]
        if source == found.target:
            return sentence(f"{self._name(source)} is the target itself, so there is no route to draw")
        if not found.bands:
            what = self.carried(-found.side).replace("attention", "attention flow")
            return f"No {what} gets from {self._name(source)} to {self.goal} under these settings."
        if self.method.reads_attention:
            said = f"From {self._name(source)}, a flow of {value:.3g} reaches {self.goal}."
            return said + self._cut_place(found.bands)
        way = f"from {self._name(source)} {self._way(found.bands[0])}"
        return f"The widest route of {self.carried(value)} goes {way}."

    def _way(self, band: Band) -> str:
        hops = [f"to {self._name(band.lanes[layer + 1])} in {self.layer(layer)}" for layer in band.turns]
        if band.cancelled is not None:
            start = (
                f"{', then '.join(hops)}, where it"
                if hops
                else f"as far as {self.layer(band.cancelled)}, where it"
            )
            return f"{start} is cancelled by {self.carried(-band.amount)}"
        return ", then ".join(hops) or f"straight to {self.goal}"

    def _cut_place(self, bands: list[Band]) -> str:
        crossing = [band for band in bands if band.cut is not None]
        if not crossing:
            return ""
        layer = int(
            np.bincount([band.cut or 0 for band in crossing], [band.amount for band in crossing]).argmax()
        )
        where = self.layer(layer) if layer < len(self.found.spans) else "the final pooling"
        return f" The bottleneck of these routes lies mostly in {where}."

    def _amount(self, amount: float) -> str:
        answer = self.result.answer
        if not (self.method.in_output_units and answer) or self.found.source is not None:
            return ""
        if self.result.record.is_of_sentences:
            return f" ({amount:+z.2f} in log-probability)"
        return (
            f" ({amount:+z.2f} in log-odds)" if answer.is_probability else f" (by {number(abs(amount), 3)})"
        )

    def _name(self, at: int) -> str:
        return self.name(self.found.lanes[at])

    def _receiver(self, at: int) -> str:
        name = self._name(at)
        return name + f", where {self.goal} forms" * (
            at == self.found.target and self.goal == "the answer" != name
        )

    def _is_answer(self, lane: Unit) -> bool:
        return lane.token.kind == "special" and self.result.targets.tolist() == list(lane.positions)

    def _place(self, lane: Unit) -> str:
        middle = np.mean([self.result.record.tokens[at].extent for at in lane.positions], axis=0)
        return ninth(replace(lane.token, extent=tuple(middle)))
