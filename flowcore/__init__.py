"""Attention Flow Explorer: see how information moves through a transformer."""

from typing import Any

from flowcore.api import cite, explain, explain_attention, load, load_deck, load_model
from flowcore.engine.network import Network
from flowcore.engine.pair import PairFlow, max_flow
from flowcore.engine.prune import prune
from flowcore.engine.rollout import rollout
from flowcore.engine.solve import flow_matrix, flow_to
from flowcore.errors import FlowcoreError, InputError, ModelError
from flowcore.explanation import Citation, Explanation
from flowcore.methods.method import Method
from flowcore.methods.settings import Settings
from flowcore.sharing.deck import Deck
from flowcore.sharing.export import export_figure

__all__ = [
    "Citation",
    "Deck",
    "Explanation",
    "FlowcoreError",
    "InputError",
    "Method",
    "ModelError",
    "Network",
    "PairFlow",
    "Settings",
    "cite",
    "explain",
    "explain_attention",
    "export_figure",
    "flow_matrix",
    "flow_to",
    "launch",
    "load",
    "load_deck",
    "load_model",
    "max_flow",
    "prune",
    "rollout",
]


def __getattr__(name: str) -> Any:
    """`launch` is fetched when it is first used, so that the library does without the app."""
    if name != "launch":
        raise AttributeError(f"module 'flowcore' has no attribute {name!r}")
    from flowcore.ui.launching import launch

    return launch
