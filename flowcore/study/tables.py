"""A study's tables as HTML, for the page and the report. All text is escaped here.

An element's `data-at` says what a click on it means.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from flowcore.core.tokens import word_spans
from flowcore.figures.phrases import percent
from flowcore.figures.style import GREEN, RED, rgba, score_colour
from flowcore.study.answers import OTHER, Study
from flowcore.study.changes import Changes
from flowcore.study.suspects import Flips, Lineup, Trials, shortcuts

FAINTEST = 0.12


def confusion(study: Study, chosen: tuple[str, str] | None = None) -> str:
    counts = study.confusion
    labels, answers = ([escape("others" if name == OTHER else name) for name in axis] for axis in counts.axes)
    lines = [f'<td colspan="2"></td><th class="axis" colspan="{len(answers)}">The model\'s answer</th>']
    lines.append(
        '<td colspan="2"></td>' + "".join(f'<th class="answer"><span>{name}</span></th>' for name in answers)
    )
    for row, (gold, line) in enumerate(counts.iterrows()):
        cells = f'<th class="axis side" rowspan="{len(labels)}"><span>Right label</span></th>' * (row == 0)
        cells += f"<th>{labels[row]}</th>"
        for column, (answer, count) in enumerate(line.items()):
            colour = rgba(
                GREEN if gold == answer else RED,
                (0.1 + 0.5 * count / line.sum()) * (gold != OTHER and count > 0),
            )
            marks = f' data-at="{row},{column}"' * (count > 0) + ' class="chosen"' * (
                chosen == (gold, answer)
            )
            cells += f'<td{marks} style="background:{colour}">{count:,}</td>'
        lines.append(cells)
    return _table(f"flow-confusion{' many' * (len(answers) > 3)}", lines)


def rows(study: Study, shown: pd.DataFrame) -> str:
    if study.has_photos:
        return _cards(_card(study, at, row) for at, row in shown.iterrows())
    evidence, has_gold = study.evidence(list(shown.index)), bool(study.inputs["gold"].notna().any())
    lines: list[Any] = ["<th>Text</th>" + "<th>Label</th>" * has_gold + "<th>Answer</th>"]
    for at, row in shown.iterrows():
        gold = f"<td>{_text(row['gold'])}</td>" * has_gold
        lines.append((at, f"<td>{_coloured(row, evidence.get(at, {}))}</td>{gold}<td>{_answer(row)}</td>"))
    return _table("flow-rows", lines)


def changes(found: Changes, shown: pd.DataFrame, titles: Sequence[str]) -> str:
    """Each run's answer, above the text with that run's evidence."""
    runs = [
        (found.first, shown),
        (found.second, shown.filter(regex="_2$").rename(columns=lambda name: name[:-2])),
    ]
    evidence = [study.evidence(list(part["row"])) for study, part in runs]
    lines: list[Any] = ["".join(f"<th>{escape(title)}</th>" for title in titles)]
    for at in shown.index:
        cells = ""
        for side, (study, part) in enumerate(runs):
            row = part.loc[at]
            why = (
                _photo(study, row["row"], row)
                if study.has_photos
                else _coloured(row, evidence[side].get(row["row"], {}))
            )
            cells += f'<td data-at="{side},{row["row"]}">{_answer(row)}{why}</td>'
        lines.append(cells)
    return _table("flow-rows flow-changes", lines)


def lineup(found: Lineup, trials: Trials, is_finished: bool) -> str:
    lines: list[Any] = [
        "<th>Word</th><th>Taken out, the answer changes</th><th>Put into others, it wins</th>"
    ]
    alarms = shortcuts(trials) if is_finished else []
    for suspect in found.ranked(alarms):
        mark = ' <span class="alarm">shortcut?</span>' * (suspect in alarms)
        tests = '<td colspan="2" class="later">not tested yet</td>'
        if trial := trials.get(suspect):
            removed = trial.removed_from_errors.get(found.gold, Flips(0, 0)) if found.gold else trial.removed
            tests = f"<td>{_flips(removed)}</td><td>{_flips(trial.inserted)}</td>"
        lines.append((found.words.index(suspect), f"<td><b>{escape(suspect.word)}</b>{mark}</td>{tests}"))
    return _table("flow-rows flow-suspects", lines)


def _table(kind: str, lines: Iterable[Any]) -> str:
    body = (
        f"<tr>{one}</tr>" if isinstance(one, str) else f'<tr data-at="{one[0]}">{one[1]}</tr>'
        for one in lines
    )
    return f'<div class="flow-scroll"><table class="{kind}">{"".join(body)}</table></div>'


def _text(value: Any) -> str:
    return escape(value) if isinstance(value, str) else ""


def _answer(row: pd.Series) -> str:
    tone, sign = (
        ("", "") if pd.isna(row["correct"]) else ("right", "✓ ") if row["correct"] else ("wrong", "✗ ")
    )
    chance = f"<small>{percent(row['probability'])}</small>"
    return f'<span class="said"><span class="{tone}">{sign}{escape(row["prediction"])}</span> {chance}</span>'


def _coloured(row: pd.Series, evidence: Mapping[str, float]) -> str:
    strongest, parts = max(map(abs, evidence.values()), default=0) or 1, []
    for text in (text for text in (row["text"], row["text_pair"]) if isinstance(text, str)):
        marked, done = "", 0
        for start, stop in word_spans(text) if evidence else ():
            if abs(strength := evidence.get(text[start:stop].lower(), 0) / strongest) > FAINTEST:
                colour = score_colour(strength, alpha=0.5 * abs(strength))
                marked += escape(text[done:start])
                marked += f'<span style="background:{colour}">{escape(text[start:stop])}</span>'
                done = stop
        parts.append(f'<p class="words">{marked}{escape(text[done:])}</p>')
    return "".join(parts)


def _photo(study: Study, at: int, row: pd.Series) -> str:
    name = f"<small>{_text(row['name'])}{' (not explained yet)' * (at not in study.pictures)}</small>"
    if not (jpeg := study.pictures.get(at) or study.plain_pictures.get(at)):
        return f'<div class="photo"></div>{name}'
    return f'<img class="photo" alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">{name}'


def _card(study: Study, at: int, row: pd.Series) -> str:
    gold = f"<span>Label: {_text(row['gold'])}</span>" * isinstance(row["gold"], str)
    return f'<div data-at="{at}">{_photo(study, at, row)}{_answer(row)}{gold}</div>'


def _cards(cards: Iterable[str]) -> str:
    return f'<div class="flow-photos">{"".join(cards)}</div>'


def _flips(flips: Flips) -> str:
    bar = f'<span class="flips"><span style="width:{flips.share:.0%}"></span></span>'
    return f"{bar}{flips.flipped} of {flips.tried}" if flips.tried else "no rows to try"
