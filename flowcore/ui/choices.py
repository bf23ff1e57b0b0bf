"""The choices that every input page has, and the settings that they stand for."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from flowcore.analysis.display import STYLE_FIELDS, Display
from flowcore.analysis.result import Result
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.methods.ablation.measuring import DEFAULT_EFFORT
from flowcore.methods.registry import METHODS
from flowcore.methods.settings import Settings
from flowcore.ui import elements, hosting, store
from flowcore.ui.examples import EXAMPLES
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

TYPE_ONE = "…"
NONE, ALL_LAYERS = -1, (0, 0)
THRESHOLDS = (0.0, 1e-6, 1e-4, 0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
RETAIN_RATES = (*(tenth / 10 for tenth in range(1, 11)), 0.25, 0.75)
DROPPING = "Edges weaker than this are dropped. Flow stays exact for what is left."
BRIDGING = "Under 100%, FlowPrune bridges layers, and attention flow is an approximate upper bound."
PRUNING_SLIDERS = {
    "threshold": ("Threshold", THRESHOLDS, "{:g}", elements.explained(DROPPING, "threshold")),
    "retain": ("Layers retained", RETAIN_RATES, "{:.0%}", elements.explained(BRIDGING, "flowprune")),
}
INPUT: dict[str, Any] = dict.fromkeys(
    ("model", "text", "pair", "sample", "column", "date_order", "decimal"), ""
) | {"generate": 0}
QUESTION = {"label": "", "against": "", "step": 0}
SETTINGS = asdict(Settings()) | {"target": NONE, "layers": ALL_LAYERS}
POINTING = {"target": NONE, "source": NONE, "side": ""}
VIEW = {
    "tab": "Overview",
    "method": "",
    "layer": NONE,
    "head": NONE,
    "slide": 0,
    "paired": False,
    "prune_threshold": DEFAULT_THRESHOLD,
    "prune_retain": 0.5,
}
STYLE = {name: getattr(Display(), name) for name in STYLE_FIELDS}
SIDES = ("For", "Against")

_AFTER_INPUT = (*QUESTION, *POINTING)
RESETS = dict.fromkeys(INPUT, _AFTER_INPUT) | {
    "model": (*_AFTER_INPUT, "heads", "layers", "relative", "layer", "head"),
    "step": ("label", "against", *POINTING),
    "label": ("source", "side"),
    "against": ("source", "side"),
}


def page_state(page: str) -> PageState:
    opening = next(iter(EXAMPLES.get(page, {}).values()), {})
    return PageState.of(page, INPUT | QUESTION | SETTINGS | POINTING | VIEW | STYLE | opening, RESETS)


def input_key(state: PageState) -> tuple[Any, ...]:
    return state.upload and state.upload.digest, *(state[name] for name in INPUT)


def applied(state: PageState, result: Result) -> Result:
    """The result under the page's settings. Any that do not fit it are reset, with a note."""
    record, (first, last) = result.record, state["layers"]
    heads = 0 if record.attention.heads is None else record.attention.heads.shape[1]
    fits = {
        "target": NONE <= state["target"] < len(record.tokens),
        "source": NONE <= state["source"] < len(record.tokens),
        "heads": state["heads"] in ("mean", "max", *map(str, range(1, heads + 1))),
        "layers": state["layers"] == ALL_LAYERS or 1 <= first <= last <= record.layers,
        "threshold": state["threshold"] >= 0,
        "retain": 0 < state["retain"] <= 1,
        "relative": record.causal or not state["relative"],
    }
    if unfit := [name for name, fit in fits.items() if not fit] or state.scratch.pop("unfit", []):
        if is_quick(result):  # the page is drawn again once evidence is measured
            state.scratch["unfit"] = unfit
        state.values |= {name: state.defaults[name] for name in unfit}
        elements.note(f"These settings do not fit this input and were reset: {', '.join(unfit)}.")
    first, last = state["layers"]
    subject = hash((input_key(state), *(state[name] for name in QUESTION)))
    captions = state.captions.setdefault(subject, dict(result.captions))
    display = Display(
        state["words"],
        state["specials"],
        min(1.0, max(0.0, state["opacity"])),
        state["smooth"],
        state["method"] or None,
        None if state["source"] == NONE else state["source"],
        SIDES.index(state["side"]) if state["side"] in SIDES else None,
    )
    return replace(result, captions=captions, display=display).view(
        target=None if state["target"] == NONE else state["target"],
        heads=int(state["heads"]) - 1 if state["heads"].isdecimal() else state["heads"],
        layers=None if state["layers"] == ALL_LAYERS else (first - 1, last),
        **{name: state[name] for name in ("residual", "threshold", "retain", "relative")},
    )


def is_quick(result: Result) -> bool:
    """Whether evidence has still to be measured."""
    return result.can_rerun and DEFAULT_EFFORT not in result.attributions


def measured(result: Result) -> Result:
    """The result with its quick estimate replaced, if the model is at hand."""
    return result.refine() if result.can_rerun else result


def adopt(state: PageState, result: Result) -> None:
    """Take over the settings and display that a file was saved with."""
    settings, display = result.settings, result.display
    state.values |= {name: getattr(display, name) for name in STYLE_FIELDS} | {
        "method": display.route_method or "",
        "source": NONE if display.route_source is None else display.route_source,
        "side": "" if display.route_side is None else SIDES[display.route_side],
        "target": NONE if settings.target is None else settings.target % len(result.tokens),
        "heads": str(settings.heads + 1) if isinstance(settings.heads, int) else settings.heads,
        "layers": (settings.layers[0] + 1, settings.layers[1]) if settings.layers else ALL_LAYERS,
        **{name: getattr(settings, name) for name in ("residual", "threshold", "retain", "relative")},
    }


def model_picker(state: PageState, pages: tuple[str, ...], name: str = "model", label: str = "Model") -> None:
    signatures = [signature for page in pages for signature in PAGES[page].signatures]
    offered = {
        key: entry.title for key, entry in hosting.listed_models().items() if entry.signature in signatures
    }
    tie = state.widget(name)

    typing = f"{tie['key']}-typing"

    def choose(typed: str | None) -> None:
        st.session_state[typing] = typed == TYPE_ONE
        if typed and (typed := typed.strip()) != TYPE_ONE:
            listed = [key for key, title in offered.items() if title.casefold().startswith(typed.casefold())]
            state.set(**{name: listed[0] if len(listed) == 1 else typed or state[name]})
            store.session().approved.add(state[name])

    is_open = store.open_to_any_model()
    offered |= {TYPE_ONE: "Any other Hugging Face model…"} if is_open else {}
    st.selectbox(
        label,
        list(dict.fromkeys([*offered, state[name]])),
        format_func=lambda key: offered.get(key, key),
        accept_new_options=is_open,
        icon=":material/neurology:",
        label_visibility="collapsed",
        width=300,
        key=tie["key"],
        on_change=lambda: choose(st.session_state[tie["key"]]),
    )
    if st.session_state.get(typing):
        st.text_input(
            "Hugging Face id",
            placeholder="Hugging Face id, such as FacebookAI/roberta-base",
            label_visibility="collapsed",
            width=380,
            key=f"{typing}-id",
            on_change=lambda: choose(st.session_state[f"{typing}-id"]),
        )


def text_box(state: PageState, name: str, label: str, labelled: bool = False) -> None:
    height = 68 if len(state[name]) < 240 else 120
    st.text_area(
        label,
        placeholder=label,
        height=height + 26 * labelled,
        label_visibility="visible" if labelled else "collapsed",
        **state.widget(name),
    )


def may_load(name: str) -> bool:
    """A model that only a link names waits for the user's consent."""
    approved = store.session().approved
    if name in hosting.listed_models() or name in approved or not store.open_to_any_model():
        return True
    elements.callout(f"This link asks for {name}, which is not in the catalogue. It may be a large download.")
    st.button("Download and run it", on_click=approved.add, args=(name,), key=f"approve-{name}")
    return False


def example_picker(state: PageState, examples: dict[str, dict[str, Any]], cleared: dict[str, Any]) -> None:
    """One click sets an example's values. The `cleared` choices that it does not name go back to empty."""
    key = f"{state.page}-example"
    current = (
        name
        for name, values in examples.items()
        if all(state[field] == value for field, value in values.items() if field != "step")
    )
    st.session_state[key] = None if state.upload else next(current, None)

    def chosen() -> None:
        if name := st.session_state[key]:
            state.close_upload()
            state.set(**cleared | examples[name])

    st.pills("Examples", list(examples), key=key, on_change=chosen, label_visibility="collapsed")


def segments(
    state: PageState, name: str, label: str, titles: Mapping[str, str], usual: str, **look: Any
) -> Any:
    """A row of buttons, and the one that is chosen. `usual` stands in for a choice that is not on offer."""
    chosen = state[name] if state[name] in titles else usual
    look.setdefault("label_visibility", "collapsed")
    look.update(format_func=titles.__getitem__, required=True)
    if len(titles) > 1:
        st.segmented_control(label, list(titles), **look, **state.widget(name, chosen))
    return chosen


def method_picker(state: PageState, offered: Iterable[str], usual: str) -> str:
    return segments(state, "method", "Method", {name: METHODS[name].label for name in offered}, usual)


def pruning_slider(state: PageState, setting: str, prefix: str = "") -> None:
    (label, stops, spelled, about), name = PRUNING_SLIDERS[setting], prefix + setting
    options = sorted({*stops, state[name]})
    st.select_slider(label, options, format_func=spelled.format, help=about, **state.widget(name))
