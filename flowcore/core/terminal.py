"""Keep users' text harmless in a terminal."""

import unicodedata

DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """One line that cannot send commands to a terminal."""
    return "".join(
        repr(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") or c in DIRECTION_OVERRIDES
        else c
        for c in text
    )
