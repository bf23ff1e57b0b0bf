"""The FlowPrune page: what pruning does to the user's current model and input."""

import numpy as np
import streamlit as st

from flowcore.analysis import pruning
from flowcore.analysis.result import Result
from flowcore.core.ranking import tied
from flowcore.errors import InputError
from flowcore.figures import captions, checks, phrases
from flowcore.figures.scales import scaled
from flowcore.ui import address, choices, elements, panels, pickers, results, store
from flowcore.ui.pages import INPUT_PAGES, PAGES

RATES = (0.25, 0.5, 0.75, 1.0)
# igraph keeps every other user's page waiting while it solves, so larger networks are timed by the command.
MOST_TIMED_EDGES = 600_000
ERROR_FORMATS = {"absolute_error": ".2g", "relative_error": ".2%"}


def show() -> None:
    session = store.session()
    if (page := st.query_params.get("of")) in INPUT_PAGES:
        session.input_page = page
    state = address.opened(choices.fresh_state(session.input_page), of=session.input_page)
    with st.container():
        found = results.result_of(state)
        if found is None:
            return
        current = choices.applied(state, found)
    choice = state["prune_threshold"], state["prune_retain"]
    pruned = current.view(threshold=choice[0], retain=choice[1], relative=False)
    request = (state.page, state.input_key, *(state[name] for name in choices.QUESTION), pruned.settings)
    with elements.progress():
        study = pruning.PruningStudy(current)
        if not len(study.sources):
            raise InputError(captions.bottleneck(study.exact))
        layers = store.latest("flowprune", request, lambda: study.layer_choice(*choice))
        _headline(study, choice, layers)
        about, threshold, retain = st.columns([2, 1, 1], gap="large", vertical_alignment="center")
        with about:
            elements.note(
                f"{current.record.model}, on the input of the {PAGES[state.page].title} page: "
                f"{len(current.tokens)} tokens."
            )
            st.page_link(f"pages/{state.page}.py", label="Change the model or input", icon=":material/edit:")
        with threshold:
            pickers.pruning(state, "threshold", "prune_")
        with retain:
            pickers.pruning(state, "retain", "prune_")
        elements.title("Which layers stay, and where the flow is really held back", "flowprune")
        elements.chart(checks.layer_votes(layers), "votes")
        elements.note(
            "Each sampled path votes for the layer of its weakest edge. Shaded layers are bridged. "
            f"The cuts are those of {layers.cut_sources} sources."
        )
        _side_by_side(study.exact, pruned)
        _measures(study, choice, request)


def _headline(study: pruning.PruningStudy, choice: tuple[float, float], layers: pruning.LayerChoice) -> None:
    edges = study.of_pruning(*choice)["edges_dropped"]
    elements.headline(
        captions.pruning_effect(study, *choice),
        "FlowPrune speeds up attention flow by dropping weak edges and skipping layers that rarely limit it.",
    )
    bridges = int(np.sum(layers.kept[:-1] & ~layers.kept[1:]))
    dropped = phrases.percent(edges) if edges else "none"
    elements.note(
        f"It keeps {layers.kept.sum()} of {len(layers.kept)} layers, always the first and last, and "
        f"spends {bridges} more on bridges over the rest. It drops {dropped} of the edges. "
        "Dropping edges lowers a flow and bridges raise it, so the two can partly cancel. "
        f"With no pruning, {study.proved.sum()} of {len(study.sources)} "
        "values equal its three-layer bound, which proves them exact."
    )


def _side_by_side(exact: Result, pruned: Result) -> None:
    shown = (
        ("Exact flow", exact, "flow"),
        ("Pruned flow" + " (approximate)" * pruned.approximate, pruned, "flow"),
        ("Rollout", exact, "rollout"),
    )
    for column, (title, result, method) in zip(st.columns(3, gap="medium"), shown, strict=True):
        with column:
            found = scaled(result, method)
            elements.title(title)
            panels.draw(result, found, title, large=False)


def _measures(study: pruning.PruningStudy, choice: tuple[float, float], request: object) -> None:
    prunings = {f"{rate:.0%} retained": (choice[0], rate) for rate in sorted({*RATES, choice[1]})}
    values, top = {name: study.pruned_values(*one) for name, one in prunings.items()}, study.top_sizes
    elements.title("The paper's measures, across retain rates", "top-k-iou")
    for column, relative in zip(st.columns(2, gap="medium"), (False, True), strict=True):
        with column:
            elements.chart(checks.errors_by_value(study.values, values, relative), f"errors-{relative}")
    rows = []
    measures = {name: study.of_pruning(*one) for name, one in prunings.items()}
    for name, found in (measures | {"Rollout": study.of_rollout()}).items():
        errors = [format(found[key], spec) if key in found else "" for key, spec in ERROR_FORMATS.items()]
        overlaps = [f"{found[f'iou@{k}']:.0%} ({found[f'shuffled_iou@{k}']:.0%})" for k in top]
        rows.append([name, *errors, *overlaps, f"{found['first_divergence']:.2f}"])
    elements.table(
        ["", "Absolute error", "Relative error", *(f"Top-{k} IoU" for k in top), "First rank divergence"],
        rows,
    )
    elements.note(
        f"{tied(study.values)} of {len(study.values)} exact values tie with another. "
        "Shared ties inflate overlap, so the brackets give it with ties broken at random.",
        "A first rank divergence of 1 means that the two orders never differ.",
    )
    _timings(study, prunings, request)


def _timings(study: pruning.PruningStudy, prunings: dict[str, tuple[float, float]], request: object) -> None:
    elements.title("What pruning saves a general solver")
    count, done = study.network.tokens, store.cached("flowprune-timing")
    if study.network.capacity.size > MOST_TIMED_EDGES:
        elements.note(
            f"Timing igraph on more than {MOST_TIMED_EDGES:,} edges would hold up the server; "
            "use a shorter input."
        )
    elif (done and done.request == request) or st.button("Time it on igraph"):
        found = store.latest("flowprune-timing", request, lambda: study.savings([*prunings.values()]))
        rows = (
            [
                name,
                f"{1000 * saving.pruned_per_pair:.3g} ms",
                f"{saving.speed_up(count):.1f}×",
                "never" if np.isinf(saving.break_even) else f"{saving.break_even:,.0f}",
            ]
            for name, saving in zip(prunings, found, strict=True)
        )
        elements.table(
            ["", "Time per pair", f"Speed-up over {count} pairs, pruning included", "Pairs until it pays"],
            rows,
        )
        elements.note(
            f"Unpruned, igraph takes {1000 * found[0].exact_per_pair:.3g} ms per pair. Measured just now, "
            f"on {pruning.TIMED_PAIRS} pairs, as the best of several rounds."
        )
