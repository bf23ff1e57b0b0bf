"""The words that drive each class and each kind of error, and an experiment on each of them.

Evidence only makes a word a suspect. The trial asks the model itself: without the word in the rows that have
it, and with the word put into rows that the model answered otherwise.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowcore.batch.summary import top_words
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput
from flowcore.study.answers import Study, containing, spans_of

MOST_CLASSES, MOST_ERROR_KINDS, WORDS_EACH = 10, 4, 5
TRIAL_ROWS = 40
# A shortcut turns nearly all answers, whatever else the text says, and is in enough rows to be leant on.
SHORTCUT_SHARE, FEWEST_FOR_ALARM, FEWEST_ROWS = 0.9, 10, 5
# Where other words come close, winning is just how the model reads, unless the word also causes errors.
RIVAL_SHARE, FEWEST_MENDED = 0.75, 3

Texts = list[str | None]


class Suspect(NamedTuple):
    word: str
    label: str
    """The answer that it pushes toward."""


class Lineup(NamedTuple):
    """The suspects for a class or, with `gold`, for one kind of error."""

    gold: str | None
    label: str
    rows: int
    words: list[Suspect]
    """The one with most evidence first."""

    def ranked(self, alarms: Sequence[Suspect]) -> list[Suspect]:
        """A shortcut comes first, since one that is rare has little evidence in total."""
        return sorted(self.words, key=lambda one: one not in alarms)


class Flips(NamedTuple):
    flipped: int
    tried: int

    @property
    def share(self) -> float:
        return self.flipped / (self.tried or 1)


class Trial(NamedTuple):
    removed: Flips
    """Answers that left the label."""
    inserted: Flips
    """Answers that became it."""
    mended: int
    """How many more of its rows are right without the word than with it."""
    removed_from_errors: dict[str, Flips]
    """By their right label."""


Trials = dict[Suspect, Trial]


def lineups(study: Study) -> list[Lineup]:
    words = study.words.join(study.inputs[["prediction", "gold", "correct"]], on="row")
    words = words[words["explained"] == words["prediction"]]
    wrong = words[~words["correct"].fillna(True)]
    classes = sorted(study.answered["prediction"].value_counts().index[:MOST_CLASSES])
    parts = [(None, label, words[words["prediction"] == label]) for label in classes]
    for gold, label in study.error_kinds.index[:MOST_ERROR_KINDS]:
        parts.append((gold, label, wrong[(wrong["gold"] == gold) & (wrong["prediction"] == label)]))
    return [
        Lineup(gold, label, part["row"].nunique(), [Suspect(one.word, label) for one in top])
        for gold, label, part in parts
        if (top := top_words(part, WORDS_EACH))
    ]


def untried(found: Iterable[Lineup], trials: Trials) -> list[Suspect]:
    """Each lineup's first, then each one's second, and so on."""
    ranked = sorted(
        ((rank, one) for lineup in found for rank, one in enumerate(lineup.words)), key=lambda one: one[0]
    )
    return list(dict.fromkeys(one for _, one in ranked if one not in trials))


def shortcuts(trials: Trials) -> list[Suspect]:
    shares = {
        one: trial.inserted.share
        for one, trial in trials.items()
        if trial.inserted.tried >= FEWEST_FOR_ALARM and trial.removed.tried >= FEWEST_ROWS
    }

    def stands_out(suspect: Suspect) -> bool:
        rivals = (share for one, share in shares.items() if one.label == suspect.label and one != suspect)
        return trials[suspect].mended >= FEWEST_MENDED or max(rivals, default=0) < RIVAL_SHARE

    found = (one for one, share in shares.items() if share >= SHORTCUT_SHARE and stands_out(one))
    return sorted(found, key=lambda one: (-shares[one], -trials[one].mended))


def try_suspect(model: Model, study: Study, suspect: Suspect) -> Trial:
    from flowcore.models.predicting import predict  # loads torch

    (word, label), rng = suspect, np.random.default_rng(0)
    rows = study.answered.sort_index().sample(frac=1, random_state=0)
    is_label = rows["prediction"] == label

    def has_word(texts: Texts) -> bool:
        return bool(_spellings(word, texts))

    own = _first(containing(rows[is_label], word), has_word)
    others = _first(rows[~is_label], lambda texts: not has_word(texts))
    examples = list(own.values()) or [[word]]
    # As it is usually written, since a model may read capitals.
    spelled = pd.Series([one for texts in examples for one in _spellings(word, texts)]).mode()[0]

    def answers(cases: dict[int, Texts]) -> pd.Series:
        found = predict(model, [ModelInput(text, pair, **study.options) for text, pair in cases.values()])
        # A text may have become empty, or too long.
        return pd.Series([one.label for one in found], list(cases), object).dropna()

    def taken_out(cases: dict[int, Texts]) -> pd.Series:
        return answers({at: [one and _without(word, one) for one in texts] for at, texts in cases.items()})

    def lost(found: pd.Series) -> Flips:
        return Flips(int((found != label).sum()), len(found))

    without = taken_out(own)
    within = answers({at: _with(spelled, texts, examples[0], rng) for at, texts in others.items()})
    gold = rows.loc[without.index, "gold"]
    wrong = containing(rows[is_label & ~rows["correct"].fillna(True)], word).groupby("gold")
    kinds = (name for name, answer in study.error_kinds.index[:MOST_ERROR_KINDS] if answer == label)
    errors = {
        name: taken_out(_first(wrong.get_group(name), has_word)) for name in kinds if name in wrong.groups
    }
    return Trial(
        lost(without),
        Flips(int((within == label).sum()), len(within)),
        int((gold == without).sum() - (gold == label).sum()),
        {name: lost(found) for name, found in errors.items()},
    )


def _first(rows: pd.DataFrame, is_wanted: Callable[[Texts], bool]) -> dict[int, Texts]:
    pairs = zip(rows["text"], rows["text_pair"], strict=True)
    texts = zip(
        rows.index, ([one if isinstance(one, str) else None for one in pair] for pair in pairs), strict=True
    )
    return dict(islice((one for one in texts if is_wanted(one[1])), TRIAL_ROWS))


def _spellings(word: str, texts: Texts) -> list[str]:
    return [text[start:stop] for text in texts if text for start, stop in spans_of(word, text)]


def _without(word: str, text: str) -> str:
    for start, stop in spans_of(word, text)[::-1]:
        text = text[:start].removesuffix(" ") + text[stop:]
    return text.strip()


def _with(word: str, texts: Texts, like: Texts, rng: np.random.Generator) -> Texts:
    """At a random place between words. In a pair, it goes into the text that has it in the row `like`."""
    side = int(not _spellings(word.lower(), like[:1]) and bool(_spellings(word.lower(), like[1:])))
    text = f" {texts[side]} "
    at = rng.choice([space.start() for space in re.finditer(r"\s+", text)])
    return [*texts[:side], f"{text[:at]} {word}{text[at:]}".strip(), *texts[side + 1 :]]
