"""The choices that every input page has, and the settings that they stand for."""

from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from flowcore.analysis.display import STYLE_FIELDS, Display
from flowcore.analysis.result import Result
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.methods.settings import Settings
from flowcore.ui import address
from flowcore.ui.examples import EXAMPLES
from flowcore.ui.state import PageState

NONE, SIDES, MOST_GENERATED = -1, ("For", "Against"), 256
# In the order in which a reader meets them.
READING = dict.fromkeys(("sheet", "header", "pair_column", "column", "series_id", "decimal", "gap_code"), "")
READING |= dict.fromkeys(("date_order", "direction", "repeats"), "")
INPUT: dict[str, Any] = {"model": "", "text": "", "pair": "", "sample": "", "upload": None, "generate": 0}
# "paired" is "1" or "0"; or else empty, and a second text is used if there is one.
INPUT |= READING | {"paired": ""}
# "thinking" is "1" or "0", or else empty for the model's own way.
OPTIONS = {"labels": "", "hypothesis": "", "multi_label": False, "truncate": False, "thinking": ""}
OPTIONS |= {"source_language": "", "target_language": ""}
INPUT |= OPTIONS
QUESTION = {"label": "", "against": "", "step": 0}
# Links count layers and heads from 1, and an empty tuple is the default.
SETTINGS = asdict(Settings()) | {"target": (), "layers": ()}
ROUTE = {"source": NONE, "side": "", "cut": ()}
STYLE = {name: getattr(Display(), name) for name in STYLE_FIELDS}
VIEW = {
    "tab": "Overview",
    "method": "",
    "layer": NONE,
    "head": NONE,
    "slide": 0,
    "removed": (),
    "typed_model": "",
}
VIEW |= {"depth": 0, "group": 0, "deck": False, "example": 0, "sentence": NONE, "zoom": ""}
VIEW |= {"prune_threshold": DEFAULT_THRESHOLD, "prune_retain": 0.5}
RANGES = dict.fromkeys(("threshold", "prune_threshold", "opacity"), (0.0, 1.0))
RANGES |= {"retain": (0.01, 1), "prune_retain": (0.01, 1), "generate": (0, MOST_GENERATED)}
RANGES |= dict.fromkeys(("slide", "depth", "group", "example"), (0, 999))

_AFTER_STEP = ("label", "against", "target", "removed", "group", *ROUTE)
RESETS = dict.fromkeys(INPUT, ("step", *_AFTER_STEP)) | {
    # Leave to shorten a text covers that text alone.
    **dict.fromkeys(("text", "pair"), ("step", *_AFTER_STEP, "truncate")),
    "model": ("step", *_AFTER_STEP, "heads", "layers", "relative", "layer", "head", "truncate"),
    "upload": ("step", *_AFTER_STEP, *READING, "example", "sentence", "zoom"),
    "example": ("step", *_AFTER_STEP),
    "step": _AFTER_STEP,
    "label": tuple(ROUTE),
    "against": tuple(ROUTE),
    **dict.fromkeys(("source", "side", "method", "target", "words"), ("cut",)),
}


def fresh_state(page: str) -> PageState:
    examples = EXAMPLES.get(page, {})
    defaults = INPUT | QUESTION | SETTINGS | ROUTE | STYLE | VIEW | next(iter(examples.values()), {})
    return PageState(page, defaults, tuple(INPUT), RESETS, RANGES, examples)


def example_key(state: PageState, result: Result, example: int | None = None) -> Hashable:
    """What a presenter's captions, and a place in the deck, belong to."""
    asked = result.answer and (result.answer.label, result.answer.against)
    return (
        state.page,
        state.input_key,
        state["example"] if example is None else example,
        asked,
        result.record.step,
    )


def applied(state: PageState, result: Result) -> Result:
    """The result under the page's settings. Any that do not fit it are reset, and the page says so."""
    record, layers, count = result.record, state["layers"], len(result.tokens)
    heads = 0 if record.attention.heads is None else record.attention.heads.shape[1]
    fits = {
        "target": all(position < count and not record.no_flow for position in state["target"]),
        "source": NONE <= state["source"] < count,
        "heads": state["heads"] in ("mean", "max", *map(str, range(1, heads + 1))),
        "layers": not layers or (len(layers) == 2 and 1 <= layers[0] <= layers[1] <= record.layers),
        "relative": record.causal or not state["relative"],
        "cut": len(cut := state["cut"]) < 2
        or (len(cut) == 3 and cut[0] < record.layers and max(cut[1:]) < count),
        "removed": set(state["removed"]) <= set(record.content.tolist()),
    }
    if unfit := [name for name, fit in fits.items() if not fit]:
        state.set(**{name: state.defaults[name] for name in unfit})
        state.problem = f"These settings do not fit this input and were reset: {', '.join(unfit)}."
        st.rerun()
    captions = address.kept(example_key(state, result), dict(result.captions))
    display = Display(
        **{name: state[name] for name in STYLE},
        route_method=state["method"] or None,
        route_source=None if state["source"] == NONE else state["source"],
        route_side=SIDES.index(state["side"]) if state["side"] in SIDES else None,
    )
    return replace(result, captions=captions, display=display).view(
        target=state["target"] or None,
        heads=int(state["heads"]) - 1 if state["heads"].isdecimal() else state["heads"],
        layers=(layers[0] - 1, layers[1]) if layers else None,
        **{name: state[name] for name in ("residual", "threshold", "retain", "relative")},
    )


def of_result(result: Result) -> dict[str, Any]:
    """The reverse of `applied`: the choices that a file was saved with."""
    settings, display = result.settings, result.display
    return asdict(settings) | {
        **{name: getattr(display, name) for name in STYLE},
        "method": display.route_method or "",
        "cut": (),
        "source": NONE if display.route_source is None else display.route_source,
        "side": "" if display.route_side is None else SIDES[display.route_side],
        "target": () if settings.target is None else tuple(result.targets.tolist()),
        "heads": str(settings.heads + 1) if isinstance(settings.heads, int) else settings.heads,
        "layers": (settings.layers[0] + 1, settings.layers[1]) if settings.layers else (),
    }
