"""Split a text into sentences, with Wikimedia's sentencex. Headings, rows and short lines stand alone."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import sentencex

# In columns. A line that was only wrapped is wider than this.
NARROWEST_WRAPPED = 45
# A longer "sentence" of several lines is a list or a log with no full stops.
LONGEST_WRAPPED = 700
OWN_LINE = re.compile(r"\s*(#+ |\||```)")
# As in data sets that are in lower case, where sentencex would take "good ! and" for one sentence.
SPACED_END = re.compile(r" [!?] (?=\w)")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The (start, stop) of each sentence. Only whitespace lies outside them."""
    ends = sorted(
        {0, len(text), *(one["end_index"] for one in sentencex.get_sentence_boundaries("en", text))}
    )
    ends = sorted({*ends, *(found.end() for found in SPACED_END.finditer(text))})
    cuts = sorted({*ends, *(cut for start, stop in pairwise(ends) for cut in _line_ends(text, start, stop))})
    spans: list[tuple[int, int]] = []
    for start, stop in pairwise(cuts):
        piece = text[start:stop]
        start, stop = stop - len(piece.lstrip()), start + len(piece.rstrip())
        if start >= stop:
            continue
        # A rule or a stray mark says nothing by itself, and nor does the number after "Eq."
        is_tail = not any(map(str.isalnum, piece)) or re.search(
            r"\bEqs?\. $", text[max(0, start - 6) : start]
        )
        if spans and is_tail:
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def _line_ends(text: str, start: int, stop: int) -> Iterator[int]:
    """The line breaks between `start` and `stop` that end a thought, and do not merely wrap one."""
    for found in re.compile("\n").finditer(text, start, stop):
        end = found.start()
        line, following = text[text.rfind("\n", 0, end) + 1 : end], text[end + 1 : end + 9]
        width = sum(1 + (unicodedata.east_asian_width(letter) in ("W", "F")) for letter in line)
        goes_on = following.lstrip()[:1].islower() or line.rstrip().endswith(",")
        is_short = width < NARROWEST_WRAPPED and not goes_on
        if is_short or stop - start > LONGEST_WRAPPED or OWN_LINE.match(line) or OWN_LINE.match(following):
            yield end
