"""What the command tells the app that it starts: which models to offer, and whether to load any others."""

import ipaddress
import json
import os

from flowcore.models.catalogue import BUILT_IN, ListedModel
from flowcore.models.request import Signature

ADDED_VARIABLE, CLOSED_VARIABLE = "FLOWCORE_MODELS", "FLOWCORE_CATALOGUE_ONLY"


def listed_models() -> dict[str, ListedModel]:
    """By the name that pages and links use."""
    added = [
        ListedModel(title, Signature(tuple(needs), tuple(accepts), generates), *rest)
        for title, (needs, accepts, generates), *rest in json.loads(os.getenv(ADDED_VARIABLE, "[]"))
    ]
    return {entry.title if entry.is_folder else entry.source: entry for entry in (*BUILT_IN, *added)}


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False
