"""Plain sentences about a result, computed from it. They are text: escape them before showing them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from flowcore.analysis.display import PLAIN, Look, Scored, scored
from flowcore.analysis.methods import TITLES
from flowcore.analysis.trust import Trust
from flowcore.engine.pair import PairFlow
from flowcore.explanation import Explanation
from flowcore.ranking import tied
from flowcore.record import Answer
from flowcore.tokens import Token, visible

Grade = Literal["good", "mixed", "poor"]

# A token worth naming has at least this share of the leading score.
NOTABLE = 0.25
REGIONS = (
    ("upper left", "top", "upper right"),
    ("left", "centre", "right"),
    ("lower left", "bottom", "lower right"),
)


class Verdict(NamedTuple):
    grade: Grade
    brief: str
    detail: str

    @property
    def sentence(self) -> str:
        return self.brief + self.detail


def quoted(label: str) -> str:
    return f"“{visible(label)}”"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def percent(share: float) -> str:
    """Never a false 0% or 100%."""
    if share > 0.9995:
        return "over 99.9%"
    if share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if not 0.095 < share < 0.99 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def token_name(token: Token) -> str:
    if token.kind == "span":
        return f"the span starting {token.label.split(' to ')[0]}"
    return quoted(token.label) if token.kind == "text" else token.label


def target_name(result: Explanation) -> str:
    if len(result.targets) > 1 or (result.answer and result.settings.target is None):
        return "the output"
    return token_name(result.record.tokens[result.targets[0]])


def answer_name(answer: Answer) -> str:
    if not answer.is_probability:
        return f"the {answer.heading.lower()}"
    return quoted(answer.label) + (
        f" rather than {quoted(answer.against)}" if answer.against is not None else ""
    )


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


def headline(result: Explanation) -> str:
    if result.answer:
        return outcome(result.answer)
    is_summary = result.targets.tolist() == [0] and result.record.tokens[0].kind == "special"
    return f"What reaches {'the summary token ' * is_summary}{target_name(result)}"


def drivers(result: Explanation, method: str, look: Look = PLAIN) -> str:
    """What the picture says."""
    found = scored(result, method, look)
    values, answer = found.values, result.answer
    goal = f"reaches {target_name(result)}"
    if not values.any():
        return f"Nothing {goal} under these settings."
    if method != "evidence" or answer is None:
        name = TITLES[method].lower()
        if found.tied_at_top > 3:
            tie = (
                f"{found.tied_at_top} of {len(values)} {'patches' if found.is_patch.all() else 'tokens'} tie"
            )
            return f"{tie} for the most, so {name} cannot tell them apart."
        return f"By {name}, the most that {goal} comes from {_leaders(found, values)}."
    subject = answer_name(answer) + ("" if result.settings.target is None else f" that {goal}")
    if not answer.is_probability:
        return f"What drove {subject} most is {_leaders(found, abs(values))}."
    if values.max() <= 0:
        return (
            f"Nothing here speaks for {subject}; the most against it comes from {_leaders(found, -values)}."
        )
    opposed = (
        f"; against it, from {_leaders(found, -values, 2)}"
        if found.signed and -values.min() > NOTABLE * values.max()
        else ""
    )
    return f"The strongest evidence for {subject} comes from {_leaders(found, values)}{opposed}."


def _leaders(found: Scored, values: np.ndarray, most: int = 3) -> str:
    order = np.argsort(-values, kind="stable")
    top = [found.units[index].token for index in order[:most] if values[index] >= NOTABLE * values.max()]
    if top[0].kind == "span":
        return f"the history from {top[0].label} ({percent(values.max() / values.sum())} of the total)"
    names = [_region(found, values) if token.kind == "patch" else token_name(token) for token in top]
    return listed(list(dict.fromkeys(names)))


def _region(found: Scored, values: np.ndarray) -> str:
    """The ninth of the picture in which the top tenth of the patches weigh most."""
    patches, weights = np.flatnonzero(found.is_patch), np.zeros((3, 3))
    for index in patches[np.argsort(-values[patches])[: -(-len(patches) // 10)]]:
        left, top, right, bottom = found.units[index].token.extent
        column, row = (min(2, max(0, int(1.5 * total))) for total in (left + right, top + bottom))
        weights[row, column] += values[index]
    return f"the {np.ravel(REGIONS)[weights.argmax()]} of the picture"


def bottleneck(result: Explanation) -> str:
    """Which layers decide attention flow, and whether that leaves ties."""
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


def scale(found: Scored) -> str:
    low, high = found.limits(patches=bool(found.is_patch.any()))
    if not found.values.any():
        return "Nothing reaches the target."
    if found.signed:
        sentence = f"Blue speaks for the answer and orange against it (full colour is {high:.3g})."
    elif f"{low:.6g}" == f"{high:.6g}":
        sentence = f"Everything that reaches the target ties, at {high:.3g}."
    else:
        sentence = f"Stronger colour is a higher score ({low:.3g} to {high:.3g})."
    if found.is_patch.any() and not found.is_patch.all():
        sentence += " Words have their own scale."
    if found.sink is not None:
        sentence += (
            f" The first token, where spare attention goes, is off the scale at {found.values[0]:.3g}."
        )
    return sentence


def route(result: Explanation, found: PairFlow, layer_names: Sequence[str], carried: str) -> str:
    """`carried` is what flows, such as "evidence for the answer"."""
    source, target = token_name(result.record.tokens[found.source]), target_name(result)
    if np.isinf(found.value):
        return f"{source} is the target itself, so there is no route to draw. Choose another source."
    if found.value == 0:
        return f"No {carried} gets from {source} to {target} under these settings."
    cut = found.cut_by_layer / found.value
    where = f"{'in' if cut.max() > 0.995 else 'most of all in'} {layer_names[int(cut.argmax())].lower()}"
    return f"From {source}, {found.value:.3g} of {carried} reaches {target}. It is held back {where}."


def verdict(trust: Trust, method: str) -> Verdict:
    """How far a method got from random removal towards the best method tried."""
    own, chance = trust.checks[method], trust.checks["random"].comprehensiveness
    best = max(check.comprehensiveness for check in trust.checks.values())
    agreement = ""
    if own.correlation is not None:
        agreement = f" Its rank correlation with leave-one-out is {own.correlation:.2f}."
    if best < (0.02 if trust.is_probability else 1e-12):
        return Verdict(
            "mixed", "Cannot tell: the answer barely moves, whichever parts are removed.", agreement
        )

    def loss(amount: float) -> str:
        return str(round(100 * amount)) if trust.is_probability else number(amount)

    grade: Grade
    gained, possible = own.comprehensiveness - chance, best - chance
    if possible < 0.1 * best:
        grade, opening = "mixed", "Cannot tell, as no method beats chance here"
    elif gained >= 0.7 * possible:
        grade, opening = "good", "It holds up on this input"
    elif gained >= 0.3 * possible:
        grade, opening = "mixed", "Trust it only partly"
    else:
        grade, opening = "poor", "Do not rely on it here"
    effect = f"moves the output by {loss(own.comprehensiveness)}"
    if trust.is_probability:
        effect = f"cuts the answer's probability by {loss(own.comprehensiveness)} percentage points"
    brief = f"{opening}: removing what it highlights {effect}, against {loss(chance)} at random."
    return Verdict(grade, brief, f" The best method here reaches {loss(best)}.{agreement}")


def part_shares(result: Explanation, method: str) -> str:
    """Each side's share, for inputs that have several."""
    shares, totals = result.shares(method), dict[str, float]()
    for position in result.record.content:
        part = result.record.tokens[position].part
        totals[part] = totals.get(part, 0) + shares[position]
    return " · ".join(f"{part} {percent(share)}" for part, share in totals.items()) if len(totals) > 1 else ""


def provenance(result: Explanation) -> str:
    record = result.record
    return f"{record.model}{f', revision {record.revision}' * bool(record.revision)} · {settings(result)}"


def settings(result: Explanation) -> str:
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


def title(result: Explanation, method: str) -> str:
    return TITLES[method] + (" (approximate)" if method == "flow" and result.approximate else "")
