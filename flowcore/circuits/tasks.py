"""Three tasks whose circuits have been studied, each with an example and a generator of prompts."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from string import Formatter

from flowcore.circuits.encoding import START


@dataclass(frozen=True)
class Prompt:
    text: str
    good: tuple[str, ...]
    bad: tuple[str, ...]
    roles: tuple[tuple[str, int], ...] = ()
    """Names for the tokens that vary between prompts, each with the index of its last character."""


@dataclass(frozen=True)
class Task:
    title: str
    description: str
    example: Prompt
    draw: Callable[[random.Random], Prompt]

    def prompts(self, count: int, seed: int = 0) -> list[Prompt]:
        """`count` independent draws, chosen by `seed`. A large sample may repeat a prompt.

        >>> TASKS["pronoun"].prompts(1)[0].good in [(" he",), (" she",)]
        True
        """
        rng = random.Random(seed)
        return [self.draw(rng) for _ in range(count)]


def _fill(template: str, good: list[str], bad: list[str], **words: str) -> Prompt:
    """Each field of the template becomes a role."""
    text, roles = "", []
    for literal, role, _, _ in Formatter().parse(template):
        text += literal
        if role:
            text += words[role]
            roles.append((role, len(text) - 1))
    return Prompt(text, tuple(good), tuple(bad), tuple(roles))


# Every word below is one token for GPT-2 and Pythia.
_MEN = (
    "John",
    "James",
    "David",
    "Paul",
    "Mark",
    "Peter",
    "Tom",
    "Simon",
    "Andrew",
    "Daniel",
    "Kevin",
    "Brian",
)
_WOMEN = (
    "Mary",
    "Sarah",
    "Anna",
    "Laura",
    "Emily",
    "Alice",
    "Kate",
    "Lisa",
    "Susan",
    "Rachel",
    "Amy",
    "Emma",
)
_PLACES = ("store", "garden", "restaurant", "school", "hospital", "office", "station", "market")
_THINGS = ("drink", "ring", "book", "basketball", "computer", "necklace", "snack", "ticket")
_EVENTS = ("consultation", "war", "siege", "voyage", "dispute", "reign", "alliance", "famine", "expedition")

_GIVING = (
    "When {names} went to the {place}, {S2} gave a {thing} to",
    "Then, {names} were working at the {place}. {S2} decided to give a {thing} to",
    "After {names} arrived at the {place}, {S2} handed a {thing} to",
    "While {names} were waiting at the {place}, {S2} offered a {thing} to",
    "Yesterday, {names} spent an hour at the {place}. {S2} gave a {thing} to",
    "Later, {names} found a {thing} at the {place}. {S2} wanted to give it to",
)
_TAG_QUESTIONS = (
    "So {name} is a really great friend, isn't",
    "Well, {name} is such a careful driver, isn't",
    "So {name} was a very good teacher, wasn't",
    "Now {name} is always early for work, isn't",
    "Oh, {name} has a wonderful voice, doesn't",
)


def _giving(template: str, receiver: str, giver: str, place: str, thing: str, receiver_first: bool) -> Prompt:
    names = "{IO} and {S1}" if receiver_first else "{S1} and {IO}"
    words = {"IO": receiver, "S1": giver, "S2": giver, "place": place, "thing": thing}
    return _fill(template.replace("{names}", names), [f" {receiver}"], [f" {giver}"], **words)


def _draw_giving(rng: random.Random) -> Prompt:
    receiver, giver = rng.sample(_MEN + _WOMEN, 2)
    place, thing = rng.choice(_PLACES), rng.choice(_THINGS)
    return _giving(rng.choice(_GIVING), receiver, giver, place, thing, rng.random() < 0.5)


def _lasting(event: str, century: int, year: int) -> Prompt:
    template = START + " The {event} lasted from the year {century}{year} to the year " + str(century)
    years = [f"{number:02}" for number in range(100)]
    words = {"event": event, "century": str(century), "year": years[year]}
    return _fill(template, years[year + 1 :], years[: year + 1], **words)


def _draw_lasting(rng: random.Random) -> Prompt:
    # GPT-2 and Pythia split these after the century. Many other years are one token, or split elsewhere.
    year = rng.choice([number for number in range(11, 99) if number % 10])
    return _lasting(rng.choice(_EVENTS), rng.choice((14, 15)), year)


def _tag_question(template: str, name: str) -> Prompt:
    good, bad = (" he", " she") if name in _MEN else (" she", " he")
    return _fill(template, [good], [bad], name=name)


TASKS = {
    "ioi": Task(
        "Indirect object",
        "Two people are named and one is named again. The model should give the other.",
        _giving(_GIVING[0], "Mary", "John", "store", "drink", receiver_first=True),
        _draw_giving,
    ),
    "greater-than": Task(
        "Greater than",
        "A span of years must end after it starts, so the model should favour the later years.",
        _lasting("consultation", 16, 73),
        _draw_lasting,
    ),
    "pronoun": Task(
        "Gendered pronoun",
        "The model should pick the pronoun that usually goes with the name.",
        _tag_question(_TAG_QUESTIONS[0], "John"),
        lambda rng: _tag_question(rng.choice(_TAG_QUESTIONS), rng.choice(_MEN + _WOMEN)),
    ),
}

# GPT-2 small's heads for the indirect-object task, as (layer, head), found by path patching in
# Wang et al., "Interpretability in the Wild".
KNOWN_IOI_HEADS = {
    "name mover": ((9, 6), (9, 9), (10, 0)),
    "backup name mover": ((9, 0), (9, 7), (10, 1), (10, 2), (10, 6), (10, 10), (11, 2), (11, 9)),
    "negative name mover": ((10, 7), (11, 10)),
    "S-inhibition": ((7, 3), (7, 9), (8, 6), (8, 10)),
    "induction": ((5, 5), (5, 8), (5, 9), (6, 9)),
    "duplicate token": ((0, 1), (0, 10), (3, 0)),
    "previous token": ((2, 2), (4, 11)),
}
