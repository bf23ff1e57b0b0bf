"""Widgets that show a choice, and change it only when the person changes that widget.

Nothing is ever written into a widget, since the browser may still send its old value back. When a choice
changes by other means, its widget is replaced by one with a new key. What the person did is collected at the
start of a run, and not in Streamlit's callbacks, which a further rerun can cut short.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from flowcore.ui import store
from flowcore.ui.state import PageState

EVENTS = "events"
Apply = Callable[[Any], object]


@dataclass
class Binding:
    key: str
    first: Any
    shown: Any
    identity: Hashable
    apply: Apply
    is_typed: bool


def bind(name: str, shown: Any, apply: Apply, identity: Hashable = (), is_typed: bool = False) -> Binding:
    """`identity` is whatever else gives a value its meaning, such as the labels of the options."""
    session = store.session()
    found = session.bindings.get(name)
    if not found or (found.shown, found.identity) != (shown, identity) or found.key not in st.session_state:
        found = Binding(f"{name}-{next(session.numbers)}", shown, shown, identity, apply, is_typed)
    found.apply, session.bindings[name] = apply, found
    return found


def take_input() -> None:
    """Typed text goes first, because leaving its box for another control is what sends it."""
    session, values = store.session(), st.session_state.to_dict()
    sent = (values.get(EVENTS) or {}).get(EVENTS) or []
    events = [event for event in sent if event["id"] > session.last_event]
    values |= {event["key"]: event["text"] for event in events if "text" in event}
    for binding in sorted(session.bindings.values(), key=lambda binding: not binding.is_typed):
        if (value := values.get(binding.key, binding.shown)) != binding.shown:
            binding.shown = value
            binding.apply(value)
    while session.pressed:
        session.pressed.pop(0)()
    for event in events:
        session.last_event = event["id"]
        for key, on_click in session.clickables.values():
            if key == event["key"]:
                on_click(event)


def _choice(state: PageState, name: str, shown: Any, apply: Apply | None, **options: Any) -> Binding:
    """`shown` stands in for a value that means "the default". A widget that was emptied changes nothing."""

    def changed(value: Any) -> None:
        if value is not None:
            (apply or (lambda value: state.set(**{name: value})))(value)

    return bind(f"{state.page}-{name}", state[name] if shown is None else shown, changed, **options)


def value(
    draw: Any,
    state: PageState,
    name: str,
    label: str,
    shown: Any = None,
    apply: Apply | None = None,
    **look: Any,
) -> None:
    """For any Streamlit widget that takes a `value`: a text box, a toggle or a slider."""
    identity = [look.get(option) for option in ("min_value", "max_value", "options")]
    is_typed = draw in (st.text_area, st.text_input)
    bound = _choice(state, name, shown, apply, identity=repr(identity), is_typed=is_typed)
    draw(label, value=bound.shown, key=bound.key, **look)


def select(
    state: PageState,
    name: str,
    label: str,
    titles: Mapping[Any, str],
    shown: Any = None,
    apply: Apply | None = None,
    **look: Any,
) -> None:
    bound, options = _choice(state, name, shown, apply, identity=tuple(titles.items())), list(titles)
    st.selectbox(
        label, options, options.index(bound.shown), lambda one: titles.get(one, one), bound.key, **look
    )


def distinct_titles(titles: Mapping[Any, str]) -> dict[Any, str]:
    """A select box sends back its label, so two options must not share one."""
    seen, distinct = Counter[str](), {}
    for option, title in titles.items():
        seen[title] += 1
        distinct[option] = title + f" ({seen[title]})" * (seen[title] > 1)
    return distinct


def segments(
    state: PageState, name: str, label: str, titles: Mapping[str, str], usual: str, **look: Any
) -> Any:
    """A row of buttons, and the one that is chosen. `usual` stands in for a choice that is not on offer."""
    chosen = state[name] if state[name] in titles else usual
    if len(titles) > 1:
        look.setdefault("label_visibility", "collapsed")
        look.update(key=_choice(state, name, chosen, None, identity=tuple(titles.items())).key, required=True)
        st.segmented_control(label, list(titles), default=chosen, format_func=titles.__getitem__, **look)
    return chosen


def tabs(state: PageState, groups: Mapping[str, Sequence[str]]) -> tuple[str, Any]:
    """A tab for each group of views, and a switch within it. Gives the chosen view, and its container."""
    names = list(groups)
    group = next((name for name in names if state["tab"] in groups[name]), names[0])
    bound = bind(f"{state.page}-tabs", group, lambda name: state.set(tab=groups[name][0]), tuple(names))
    # Unlike other widgets, tabs are replaced if their default changes.
    tab = st.tabs(names, default=bound.first, key=bound.key, on_change="rerun")[names.index(group)]
    if len(groups[group]) == 1:
        return groups[group][0], tab
    with tab.container(key="switch"):
        return segments(state, "tab", "View", {name: name for name in groups[group]}, groups[group][0]), tab


def button(
    label: str, action: Callable[..., object], given: Mapping[str, Any] | None = None, **look: Any
) -> None:
    """A press calls `action` with the keywords `given`."""
    st.button(
        label, on_click=store.session().pressed.append, args=(partial(action, **(given or {})),), **look
    )


def for_this_input(state: PageState, action: Callable[..., object]) -> Callable[..., object]:
    """A click that arrives together with a new text was aimed at the old one, and is dropped."""
    drawn_for = state.input_key
    return lambda *given, **named: state.input_key == drawn_for and action(*given, **named)


def clickable(state: PageState, name: str, on_click: Callable[[dict[str, Any]], object]) -> Any:
    """A container whose words and figures report their clicks. assets/events.js lists what a click holds."""
    key = f"click-{name}-{state.input_key}"
    store.session().clickables[name] = key, for_this_input(state, on_click)
    return st.container(key=key)
