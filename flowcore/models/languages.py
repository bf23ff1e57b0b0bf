"""Telling a many-language translator, such as NLLB, M2M100 or mBART-50, what to read and write."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from flowcore.errors import InputError
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput


@contextmanager
def reading(model: Model, given: ModelInput) -> Iterator[None]:
    """While this is entered, the shared tokenizer marks a text with the source language."""
    writing(model, given)
    if given.source_language is None:
        yield
        return
    before, model.tokenizer.src_lang = model.tokenizer.src_lang, _code(model, given.source_language)
    try:
        yield
    finally:
        model.tokenizer.src_lang = before


def writing(model: Model, given: ModelInput) -> dict[str, Any]:
    """The generation settings for the target language."""
    if given.target_language is None:
        return {}
    code, tokenizer = _code(model, given.target_language), model.tokenizer
    ids = getattr(tokenizer, "lang_code_to_id", None) or {code: tokenizer.convert_tokens_to_ids(code)}
    return {"forced_bos_token_id": ids[code]}


def _code(model: Model, wanted: str) -> str:
    if not (codes := {code.casefold(): code for code in model.languages}):
        raise InputError(f"{model.name} has no language codes to choose from; leave the language out.")
    if (key := wanted.strip().casefold()) not in codes:
        near = [one for one in codes if one.startswith(key[:2])] + get_close_matches(key, codes)
        offered = ", ".join(codes[one] for one in list(dict.fromkeys(near or codes))[:6])
        raise InputError(f"{model.name} has no language “{wanted}”; try {offered}.")
    return codes[key]
