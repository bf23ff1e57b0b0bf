"""Plain sentences about a result, computed from it. They are text: escape them before showing them."""

import textwrap
from collections.abc import Sequence

import numpy as np

from flowcore.analysis.comparison import AlignedWord
from flowcore.analysis.heads import HeadSummary
from flowcore.analysis.pruning import PruningStudy
from flowcore.analysis.result import Result
from flowcore.core.counting import counted
from flowcore.core.ranking import tied
from flowcore.core.tokens import joined
from flowcore.figures import findings
from flowcore.figures.phrases import answer_name, listed, number, percent, quoted, region, token_name
from flowcore.figures.scales import ScaledScores, scaled
from flowcore.methods.builtin.evidence import HandedEvidence, UncheckedEvidence
from flowcore.models.probe import Provenance
from flowcore.record import Answer

# A token worth naming has at least this share of the leading score.
NOTABLE = 0.25
NOTABLE_CAUSE = 0.05
SHORTENED = " (shortened text)"


def target_name(result: Result) -> str:
    if result.settings.target is None and (result.answer or len(result.targets) > 1):
        return "the output"
    return token_name(joined(result.record.tokens, result.targets.tolist()))


def outcome(answer: Answer) -> str:
    if not answer.is_probability:
        return f"{answer.heading}: {number(answer.value)}" + f" at {answer.label}" * (answer.label != "score")
    if answer.against is not None:
        return f"{answer_name(answer)}: {percent(answer.value)} to {percent(1 - answer.value)}"
    own, chance = answer.candidates[0] if answer.candidates else (answer.label, answer.value)
    favourite = f"{quoted(own)} ({percent(chance)})"
    if own == answer.label:
        return f"{answer.heading}: {favourite}"
    return f"{quoted(answer.label)} gets {percent(answer.value)}; the model prefers {favourite}"


def headline(result: Result) -> str:
    return _claim(result) + SHORTENED * bool(result.record.dropped)


def _claim(result: Result) -> str:
    if answer := result.answer:
        said = outcome(answer)
        return (
            f"{answer.heading}: {said}"
            if result.record.tags and not said.startswith(answer.heading)
            else said
        )
    is_summary = result.targets.tolist() == [0] and result.record.tokens[0].kind == "special"
    return f"What reaches {'the summary token ' * is_summary}{target_name(result)}"


def drivers(result: Result, method: str) -> str:
    """What the picture says. Only measured evidence, which was checked by reruns, speaks of causes."""
    applied = result.method(method)
    if applied.is_measured:
        assert result.attribution is not None
        return findings.summary(result.record, result.attribution)
    found = scaled(result, method)
    values, goal = found.values, f"reaches {target_name(result)}"
    if isinstance(applied, HandedEvidence) and result.settings.target is not None:
        # That a token draws on itself says nothing.
        values = values * [result.targets[0] not in unit.positions for unit in found.units]
    if not values.any():
        return f"Nothing {goal} under these settings."
    if applied.reads_attention:
        name = applied.label.lower()
        if found.tied_at_top > 3:
            tie = (
                f"{found.tied_at_top} of {len(values)} {'patches' if found.is_patch.all() else 'tokens'} tie"
            )
            return f"{tie} for the most, so {name} cannot tell them apart."
        return f"By {name}, the most that {goal} comes from {_leaders(found, values)}."
    ends = [
        f"{end} for {_leaders(found, side)}"
        for end, side in (("highest", values), ("lowest", -values))
        if side.max() > NOTABLE * abs(values).max()
    ]
    if not isinstance(applied, UncheckedEvidence):
        into = f" to {target_name(result)}" * isinstance(applied, HandedEvidence)
        return f"{applied.label}{into} is {', and '.join(ends)}."
    kind = "The earlier estimate" if applied.is_earlier else "An unchecked estimate"
    into = "" if result.settings.target is None else f" of the evidence that {goal}"
    into += ", from the rest of the input," * bool(into)
    return f"{kind}{into} is {', and '.join(ends)}. It comes from gradients, and no rerun confirms it."


def balance(result: Result, method: str) -> str:
    """How measured scores add up to the answer; nothing for other methods."""
    if not (result.method(method).is_measured and result.answer and result.attribution):
        return ""
    return findings.balance(result.record, result.attribution)


def _leaders(found: ScaledScores, values: np.ndarray, most: int = 3) -> str:
    order = np.argsort(-values, kind="stable")
    top = [found.units[index].token for index in order[:most] if values[index] >= NOTABLE * values.max()]
    if top[0].kind == "span":
        share = percent(values.max() / abs(values).sum())
        return f"the history from {top[0].label} ({share} of the total)"
    names = [_region(found, values) if token.kind == "patch" else token_name(token) for token in top]
    return listed(list(dict.fromkeys(names)))


def _region(found: ScaledScores, values: np.ndarray) -> str:
    """Where the top tenth of the patches lie."""
    patches = np.flatnonzero(found.is_patch)
    top = patches[np.argsort(-values[patches])[: -(-len(patches) // 10)]]
    return f"the {region([found.units[index].token for index in top], values[top])} of the picture"


def bottleneck(result: Result) -> str:
    """Which layers decide attention flow, and whether that leaves ties."""
    if result.record.no_flow:
        return ""
    flows, content = result.flows(), result.record.content
    reaching = content[flows.values[content] > 0]
    if not len(reaching):
        return "No attention flow reaches the target under these settings."
    first = int((flows.values == flows.leaving)[reaching].sum())
    last = int(flows.proved[reaching].sum()) - first
    places = (
        (first, "the first layer alone"),
        (last, "the last layer alone"),
        (len(reaching) - first - last, "the layers between"),
    )
    counts = [f"by {place} for {count}" for count, place in sorted(places, reverse=True) if count]
    tokens = f"{len(reaching)} tokens" + " that reach the target" * (len(reaching) < len(content))
    ties = tied(flows.values[reaching])
    sentence = (
        f"Of the {tokens}, attention flow is decided {listed(counts)}{f', and {ties} tie' * bool(ties)}."
    )
    if first + last > len(reaching) / 2:
        sentence += " Fewer layers, or a threshold of 0.02 to 0.05, lets it show more of the model."
    return sentence


def opening(result: Result) -> str:
    """How the input begins, to tell it from others."""
    record = result.record
    words = "".join(token.text for token in record.tokens if token.kind == "text")
    return textwrap.shorten(words, 50, placeholder="…") or (
        record.forecast.name if record.forecast else "a photo"
    )


def heads(result: Result, summary: HeadSummary) -> str:
    return {
        "handed": "The evidence that each head hands from token to token",
        "estimated": "The evidence that each head carries, estimated by gradients",
        "rollout": f"What each head carries to {target_name(result)}",
    }[summary.kind]


def why_they_differ(result: Result) -> str:
    if not result.method(result.methods[0]).in_output_units:
        return "Flow and rollout follow attention, which may not be what decides the answer."
    return (
        "Where they differ, rely on evidence, which is measured for this answer. Flow and rollout only "
        "follow attention."
    )


def part_shares(result: Result, method: str) -> str:
    """Each side's share, for inputs that have several."""
    shares, totals = result.shares(method), dict[str, float]()
    for position in result.record.content:
        part = result.record.tokens[position].part
        totals[part] = totals.get(part, 0) + shares[position]
    named = " · ".join(f"{part} {share:.0%}" for part, share in totals.items())
    return f"Share of the scores: {named}" * (len(totals) > 1)


def model(result: Result) -> str:
    record = result.record
    return str(Provenance(record.model, record.revision, record.precision))


def provenance(result: Result) -> str:
    facts = [model(result), *[settings(result)] * (not result.record.no_flow)]
    if measured := result.attribution:
        facts.append(f"evidence from {counted(measured.reruns, 'rerun')}")
    return " · ".join(facts)


def settings(result: Result) -> str:
    record, settings = result.record, result.settings
    first, stop = settings.layers or (0, record.layers)
    facts = [
        f"Flow into {target_name(result)}",
        f"layers {first + 1} to {stop}",
        f"head {settings.heads + 1}" if isinstance(settings.heads, int) else f"head {settings.heads}",
        f"residual {'on' if settings.residual else 'off'}",
        f"threshold {settings.threshold:g}",
        f"attention flow approximate, {settings.retain:.0%} of layers retained"
        if result.approximate
        else "flows exact",
    ]
    return " · ".join(facts + ["relative to uniform causal attention"] * settings.relative)


def largest_change(rows: Sequence[AlignedWord]) -> str:
    words = [row for row in rows if any(map(str.isalnum, row.word))]
    row = max(words or rows, key=lambda row: abs(row.difference))
    word = quoted(row.word)
    if abs(row.difference) < 5e-4:
        return "No word's share differs"
    if row.first is not None and row.second is not None:
        return f"Of the words, {word} changes most: from {row.first:z.1%} in A to {row.second:z.1%} in B"
    side, same = (
        "B" if row.first is None else "A",
        [one for one in rows if one.word.casefold() == row.word.casefold()],
    )
    if any(None not in one for one in same):
        return f"The largest difference is an extra {word} in {side}"
    return f"The largest difference is {word}, which only {side} has"


def pruning_effect(study: PruningStudy, threshold: float, retain: float) -> str:
    """Names the threshold, or the skipped layers, only if the error would be notably different without it."""
    without = {
        f"a threshold of {threshold:g}": (0.0, retain),
        f"retaining {retain:.0%} of the layers": (threshold, 1.0),
    }
    other = {name: study.of_pruning(*choice)["relative_error"] for name, choice in without.items()}
    error = study.of_pruning(threshold, retain)["relative_error"]
    if error < 1e-9:
        return "This pruning leaves every flow as it was"
    named = [name for name in other if abs(error - other[name]) >= NOTABLE_CAUSE * error] or list(other)
    verb = "changes" if len(named) == 1 else "together change"
    sentence = f"{listed(named)} {verb} flow by {percent(error)} on average"
    return sentence[0].upper() + sentence[1:]
