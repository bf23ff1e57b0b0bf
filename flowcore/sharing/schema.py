"""The saved file's manifest, field by field, and the migrations from earlier versions.

Only what is listed here is saved. To save a new field, give it a default and list it: files without it still
open. Changing what a listed field means takes a new version, and a migration.
"""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from flowcore.analysis.display import STYLE_FIELDS, Display
from flowcore.analysis.trust import Check, Trust
from flowcore.core.tokens import Kind, Token
from flowcore.methods.ablation.attribution import Attribution, Finding, Removal
from flowcore.methods.handovers import Handovers
from flowcore.methods.matching import Matches
from flowcore.methods.method import Stored
from flowcore.methods.settings import Settings
from flowcore.record import Answer, Attention, Forecast, Output, Record, Relevance
from flowcore.sharing.codecs import ANY, ARRAY, COUNT, FLAG, NUMBER, TEXT, Fields, Many, Maybe, Named, Plain

FORMAT, VERSION = "flowcore", 2


@dataclass(frozen=True)
class Contents:
    record: Record
    settings: Settings
    captions: dict[str, str]
    trust: Trust | None
    attribution: Attribution | None = None
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    """Those of evidence, flow, rollout and attention, as they were shown."""
    methods: tuple[Stored, ...] = ()
    """The scores of methods that cannot be computed from the record."""
    added: tuple[str, ...] = ()
    """Which of those are shown."""
    display: Display = field(default_factory=Display)
    handovers: Handovers | None = None
    matches: Matches | None = None


def _is_candidate(value: Any) -> bool:
    return len(value) == 2 and TEXT.fits(value[0]) and NUMBER.fits(value[1])


def _answer(candidates: Any = (), **fields: Any) -> Answer:
    return Answer(candidates=tuple(map(tuple, candidates)), **fields)


class DisplayFields(Fields):
    """A file keeps the style fields together, under "look"."""

    def write(self, value: Display, arrays: Any) -> dict[str, Any]:
        written = super().write(value, arrays)
        return {"look": {name: written.pop(name) for name in STYLE_FIELDS}} | written

    def read(self, value: Any, arrays: Any) -> Display:
        return super().read(dict.get(value, "look", {}) | value, arrays)


TOKEN = Fields(
    Token,
    label=TEXT,
    kind=Plain(lambda value: value in get_args(Kind)),
    part=TEXT,
    text=TEXT,
    continues=FLAG,
    extent=Many(NUMBER),
)
ANSWER = Fields(
    _answer,
    heading=TEXT,
    label=TEXT,
    value=NUMBER,
    is_probability=FLAG,
    against=Maybe(TEXT),
    candidates=Many(Plain(_is_candidate)),
    output=Maybe(NUMBER),
    noticeable=NUMBER,
)
RECORD = Fields(
    Record,
    model=TEXT,
    revision=TEXT,
    precision=TEXT,
    tokens=Many(TOKEN),
    attention=Fields(
        Attention,
        mean=ARRAY,
        peak=ARRAY,
        heads=Maybe(ARRAY),
        idle=Maybe(ARRAY),
        layer_names=Many(TEXT),
        has_sink=FLAG,
        copies=FLAG,
    ),
    readout=ARRAY,
    answer=Maybe(ANSWER),
    relevance=Maybe(
        Fields(Relevance, sides=ARRAY, by_head=ARRAY, guides=Maybe(ARRAY), earlier_weight=Maybe(NUMBER))
    ),
    no_evidence=TEXT,
    generated=Many(TOKEN),
    step=COUNT,
    picture=Maybe(ARRAY),
    forecast=Maybe(Fields(Forecast, name=TEXT, history=ARRAY, bands=ARRAY, times=Maybe(ARRAY))),
    notes=Many(TEXT),
    quoted=Many(COUNT),
    outputs=Many(Fields(Output, label=TEXT, value=NUMBER, positions=Many(COUNT))),
    forced=Many(COUNT),
    no_flow=TEXT,
    apart=FLAG,
    dropped=COUNT,
)
REMOVAL = Fields(Removal, positions=Many(COUNT), answer=ANSWER)
ATTRIBUTION = Fields(
    Attribution,
    scores=ARRAY,
    baseline=ANSWER,
    effort=NUMBER,
    reruns=COUNT,
    finding=Maybe(
        Fields(Finding, alone=Many(REMOVAL), decisive=FLAG, exhaustive=FLAG, together=Maybe(REMOVAL))
    ),
)
CHECK = Fields(
    Check,
    deletion=Many(NUMBER),
    insertion=Many(NUMBER),
    comprehensiveness=NUMBER,
    sufficiency=NUMBER,
    top_few=NUMBER,
    correlation=Maybe(NUMBER),
)
TRUST = Fields(
    Trust,
    fractions=Many(NUMBER),
    checks=Named(CHECK),
    titles=Named(TEXT),
    is_probability=FLAG,
    seed=COUNT,
    noticeable=NUMBER,
    rejected=FLAG,
    by_sentence=FLAG,
)
CONTENTS = Fields(
    Contents,
    record=RECORD,
    # Settings check themselves.
    settings=Fields(
        Settings, target=ANY, heads=ANY, residual=ANY, layers=ANY, threshold=ANY, retain=ANY, relative=ANY
    ),
    captions=Named(TEXT),
    trust=Maybe(TRUST),
    attribution=Maybe(ATTRIBUTION),
    handovers=Maybe(Fields(Handovers, edges=ARRAY, by_head=ARRAY, read=ARRAY, untraced=ARRAY)),
    matches=Maybe(Fields(Matches, first=Many(Many(COUNT)), second=Many(Many(COUNT)), values=ARRAY)),
    scores=Named(ARRAY),
    methods=Many(
        Fields(Stored, name=TEXT, title=TEXT, signed=FLAG, additive=FLAG, in_output_units=FLAG, values=ARRAY)
    ),
    added=Many(TEXT),
    display=DisplayFields(
        Display,
        words=FLAG,
        specials=FLAG,
        opacity=NUMBER,
        smooth=FLAG,
        route_method=Maybe(TEXT),
        route_source=Maybe(COUNT),
        route_side=Maybe(COUNT),
    ),
)


def _from_version_1(manifest: dict[str, Any]) -> None:
    """Its evidence was a flow over gradients. That network is kept, so it gives the same numbers as ever."""
    titles = {
        "evidence": "Evidence (earlier estimate)",
        "flow": "Attention flow",
        "rollout": "Rollout",
        "attention": "Raw attention",
        "gradient-rollout": "Gradient rollout",
        "column-sum": "Column sum",
        "occlusion": "Leave-one-out",
        "random": "Random",
    }
    record = manifest["record"]
    if (evidence := record["evidence"]) is not None:
        record["relevance"] = {**evidence, "earlier_weight": float(evidence["against_weight"])}
        manifest["methods"] = [
            {"name": name, "title": titles[name], "signed": signed, "values": evidence[field]}
            | {"additive": True, "in_output_units": False}
            for name, field, signed in (
                ("gradient-rollout", "gradient_rollout", False),
                ("column-sum", "column_sums", True),
            )
        ]
    if (trust := manifest["trust"]) is not None:
        measures = ("deletion", "insertion", "comprehensiveness", "sufficiency", "top_few", "correlation")
        checks = {name: dict(zip(measures, row, strict=True)) for name, row in dict.items(trust["checks"])}
        trust.update(checks=checks, titles={name: titles[name] for name in checks})
        trust["noticeable"] = 0.02 if trust["is_probability"] else 1e-12


MIGRATIONS = {1: _from_version_1}
"""Each brings a manifest from that version to the next."""
