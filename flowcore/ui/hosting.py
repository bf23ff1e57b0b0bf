"""What the command or `launch` tells the app: which models to offer, and whether to load any others."""

import ipaddress
import itertools
import json
import os
from types import ModuleType

from flowcore.models.catalogue import BUILT_IN, ListedModel
from flowcore.models.probe import Model
from flowcore.models.request import Signature

ADDED_VARIABLE, CLOSED_VARIABLE = "FLOWCORE_MODELS", "FLOWCORE_CATALOGUE_ONLY"
RESULTS_VARIABLE = "FLOWCORE_RESULTS"
_titles: set[str] = set()
GIVEN: dict[str, Model] = {}
"""The models that `launch` was handed, by title."""
OWNER: dict[str, ModuleType] = {}
"""The notebook's or script's main module, which Streamlit replaces at each run of a page."""


def give(model: Model) -> str:
    """A model that is handed over again gets a new title, so that no result of its old weights shows."""
    titles = (f"{model.name} (yours{f' {count}' * (count > 1)})" for count in itertools.count(1))
    title = next(title for title in titles if title not in _titles)
    _titles.add(title)
    GIVEN[title] = model
    return title


def listed_models() -> dict[str, ListedModel]:
    """By the name that pages and links use."""
    added = [
        ListedModel(title, Signature(tuple(needs), tuple(accepts), *flags), *rest)
        for title, (needs, accepts, *flags), *rest in json.loads(os.getenv(ADDED_VARIABLE, "[]"))
    ]
    added += [
        ListedModel(title, model.family.signature, title, model_type=model.module.config.model_type)
        for title, model in list(GIVEN.items())
    ]
    return {entry.title if entry.is_folder else entry.source: entry for entry in (*BUILT_IN, *added)}


def listed_results() -> dict[str, dict[str, str]]:
    """By title, each batch's "folder", which no browser is shown, and its "model" as pages name it."""
    return json.loads(os.getenv(RESULTS_VARIABLE, "{}"))


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False
