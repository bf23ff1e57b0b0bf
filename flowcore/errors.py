"""Errors whose message is one sentence for a user: the cause, and the way out."""


class FlowcoreError(ValueError):
    """The app and the command show these as they are, without a traceback."""


class InputError(FlowcoreError):
    """The text, file or setting cannot be used."""


class ModelError(FlowcoreError):
    """The model cannot be loaded, or cannot do what was asked."""
