"""What the server holds, bounded in bytes: one copy of each model, and each user's latest results.

A result is filed under its session's own key. Only those of built-in examples are shared.
"""

import gc
import itertools
import os
import threading
import uuid
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from flowcore.core.cache import ByteCache
from flowcore.core.lock import PriorityLock
from flowcore.core.machine import total_memory
from flowcore.core.progress import report
from flowcore.errors import ModelError
from flowcore.models.catalogue import ListedModel
from flowcore.models.probe import Model
from flowcore.models.request import TEXT
from flowcore.ui import hosting
from flowcore.ui.state import PageState

MEMORY = total_memory()
MODELS = ByteCache(MEMORY // 3, keep_newest=True)
RESULTS = ByteCache(MEMORY // 6, keep_newest=True)
# A model that has left its cache lives on in results, and must not be loaded a second time.
_alive: weakref.WeakValueDictionary[str, Model] = weakref.WeakValueDictionary()
_in_progress: weakref.WeakValueDictionary[Hashable, PriorityLock] = weakref.WeakValueDictionary()
_lock = threading.Lock()
_ended: list[str] = []


class Cached(NamedTuple):
    request: Hashable
    value: Any
    nbytes: int


class Session:
    """One browser tab's. It lives in the tab's session state, so that the tab's results go when it does."""

    def __init__(self) -> None:
        self.key, self.numbers = uuid.uuid4().hex, itertools.count()
        self.approved: set[str] = set()
        """Models outside the catalogue that this user chose themselves."""
        self.states: dict[str, PageState] = {}
        self.title, self.input_page, self.has_arrived, self.is_new_page = "", "text", False, False
        # What is on screen, and what the person has done to it. See widgets.py and downloads.py.
        self.bindings: dict[str, Any] = {}
        self.clickables: dict[str, tuple[str, Callable[..., object]]] = {}
        self.pressed: list[Callable[[], object]] = []
        self.downloads: dict[int, tuple[str, Callable[[], Any]]] = {}
        self.last_event = 0
        # A finaliser can run inside the cache's lock, so it only leaves word.
        weakref.finalize(self, _ended.append, self.key)


def session() -> Session:
    if "session" not in st.session_state:
        st.session_state.session = Session()
    return st.session_state.session


def open_to_any_model() -> bool:
    return hosting.is_loopback(st.get_option("server.address")) and not os.environ.get(
        hosting.CLOSED_VARIABLE
    )


def model(name: str) -> Model:
    if given := hosting.GIVEN.get(name):
        return given
    entry = hosting.listed_models().get(name)
    if entry is None and not open_to_any_model():
        raise ModelError("This server runs only the models in its list; choose one of them.")

    def load() -> Model:
        if alive := _alive.get(name):
            return alive
        report("Starting PyTorch")
        from flowcore.models import loading

        found = (
            loading.load_folder(Path(entry.source), name, make_room=make_room)
            if entry and entry.is_folder
            else loading.load_from_hub(name, make_room=make_room)
        )
        # Python puts off a full collection until the old objects have grown by a quarter. With torch's
        # among them, dead figures would pile up for thousands of requests.
        gc.freeze()
        gc.collect()
        return _alive.setdefault(name, found)

    return _once(MODELS, name, load)


def make_room() -> bool:
    """Unload the model that has gone unused longest. Results may hold it, so they are made again."""
    from flowcore.models import loading

    cached = MODELS.names()
    order = [name for name in list(_alive) if name not in cached] + cached
    if not order:
        return False
    MODELS.drop(lambda name: name == order[0])
    RESULTS.drop(lambda _key: True)
    if unused := _alive.pop(order[0], None):
        loading.unload(unused)
    return True


def loaded(name: str) -> Model | None:
    return hosting.GIVEN.get(name) or _alive.get(name)


def described(name: str) -> ListedModel:
    """A model outside the list counts as a text model until it has been loaded."""
    if found := loaded(name):
        return ListedModel(name, found.family.signature, name, model_type=found.module.config.model_type)
    return hosting.listed_models().get(name) or ListedModel(name, TEXT, name)


def cached(slot: str) -> Cached | None:
    return RESULTS.peek((session().key, slot))


def latest(slot: str, request: Hashable, compute: Callable[[], Any], shared: bool = False) -> Any:
    """The value for `request`. A session keeps one for each slot, so its memory does not grow with use."""
    with _lock:
        ended = {_ended.pop() for _ in list(_ended)}
    RESULTS.drop(lambda key: key[0] in ended)

    def filed() -> Cached:
        value = compute()
        return Cached(request, value, getattr(value, "nbytes", 2**20))

    found = cached(slot)
    if found is None or found.request != request:
        found = _once(RESULTS, (None, request), filed)._replace(nbytes=2**10) if shared else filed()
        RESULTS.put((session().key, slot), found)
    return found.value


def _once(cache: ByteCache, key: Hashable, compute: Callable[[], Any]) -> Any:
    """Users who want the same thing at once wait for one of them to make it."""
    if (found := cache.peek(key)) is not None:
        return found
    with _lock:
        lock = _in_progress.setdefault(key, PriorityLock())
    with lock.hold():
        return cache.get(key, compute)
