"""Errors whose message is one sentence for a user: the cause, and the way out."""

import os
import traceback

OUT_OF_MEMORY = "The machine ran out of memory; try a shorter input or a smaller model."


class FlowcoreError(ValueError):
    """The app and the command show these as they are, without a traceback."""


class InputError(FlowcoreError):
    """The text, file or setting cannot be used."""


class TooLong(InputError):
    """The text is past the model's limit, and `truncate` would explain its beginning."""


class ModelError(FlowcoreError):
    """The model cannot be loaded, or cannot do what was asked."""


class RunFailure(ModelError):
    """The model's own code raised an error."""


def described(error: BaseException) -> str:
    """Another library's error, or a fault of our own, in a few words and with no path."""
    words = getattr(error, "strerror", None) or str(error).strip().split("\n")[0].split(". ")[0]
    return f"{type(error).__name__}: {words}"[:200].rstrip(".: ")


def located(error: BaseException) -> str:
    """`described`, and where it was raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{described(error)}, in {os.path.basename(frame.filename)} at line {frame.lineno}"
