"""Print results and progress, and keep users' text from sending commands to the terminal."""

import sys
import unicodedata

DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """One line that cannot send commands to a terminal."""
    unsafe = {
        c for c in text if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") or c in DIRECTION_OVERRIDES
    }
    return "".join(repr(c)[1:-1] if c in unsafe else c for c in text)


def print_result(text: str) -> None:
    show_progress("", None)
    print(text, flush=True)


def show_progress(message: str, _fraction: float | None) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)


def with_flag(question: str, option: str) -> str:
    return f"{question} Pass it as --{option.replace('_', '-')}."
