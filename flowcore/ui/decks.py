"""A browser's deck, and what it is presenting. Both outlast a reload, and hold no model."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from flowcore.analysis.result import Result
from flowcore.core.cache import ByteCache
from flowcore.sharing import deck, slides
from flowcore.ui import address, choices, store
from flowcore.ui.state import PageState

DECKS = ByteCache(store.MEMORY // 8, keep_newest=True)


@dataclass
class BrowserDeck:
    examples: dict[Hashable, Result] = field(default_factory=dict)
    """By `choices.example_key`, so that adding an example again brings it up to date."""
    title: str = ""
    alone: dict[Hashable, Result] = field(default_factory=dict)
    """The one example that was last presented by itself."""

    @property
    def nbytes(self) -> int:
        return 2**12 + sum(one.nbytes for one in (*self.examples.values(), *self.alone.values()))


def own() -> BrowserDeck:
    return DECKS.get(address.browser(), BrowserDeck)


def add(examples: Iterable[tuple[Hashable, Result]]) -> None:
    found = own()
    grown = found.examples | {key: slides.without_model(result) for key, result in examples}
    deck.check_size(grown.values())
    found.examples = grown
    DECKS.put(address.browser(), found)


def move_up(key: Hashable) -> None:
    keys = list(own().examples)
    if key in keys[1:]:
        at = keys.index(key)
        keys[at - 1 : at + 1] = key, keys[at - 1]
        own().examples = {one: own().examples[one] for one in keys}


def prepare_alone(state: PageState, result: Result) -> None:
    found = own()
    found.alone = {_showing_key(state): slides.without_model(result)}
    DECKS.put(address.browser(), found)


def showing(state: PageState) -> list[Result]:
    """The examples that the page's address asks to present, if they are ready."""
    found = own()
    if state["deck"]:
        return list(found.examples.values())
    return [result for key, result in found.alone.items() if key == _showing_key(state)]


def _showing_key(state: PageState) -> Hashable:
    chosen = (*choices.QUESTION, *choices.SETTINGS, *choices.STYLE, "method", "example")
    return state.page, state.input_key, *(state[name] for name in chosen)
