"""Check and normalise typed text."""

import re
import unicodedata
from typing import Any

from flowcore.errors import InputError
from flowcore.limits import MAX_TEXT_CHARACTERS


def clean(text: Any, what: str = "text", most: int = MAX_TEXT_CHARACTERS) -> str:
    """One spelling for line ends and accents, so that a text gives one result however it was typed."""
    if not isinstance(text, str):
        raise InputError(f"The {what} must be a string, not {type(text).__name__}.")
    if len(text) > most:
        raise InputError(f"The {what} is over the limit of {most:,} characters; shorten it.")
    if not text.strip():
        raise InputError(f"The {what} is empty; type a few words.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"The {what} holds bytes that are not UTF-8; retype it or save it as UTF-8.")
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))
