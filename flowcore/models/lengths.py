"""How many tokens a model can read, and which of a longer text a pipeline would keep."""

from collections.abc import Collection

from flowcore.errors import InputError, TooLong
from flowcore.limits import MAX_TOKENS
from flowcore.models.probe import Model
from flowcore.models.request import PROMPT
from flowcore.models.tokenizing import Encoded

LONGER = " To ask about a document this long, use the Sources page or flowcore.cite."


def limit(model: Model, most: int = MAX_TOKENS) -> int:
    positions = getattr(model.module.config.get_text_config(), "max_position_embeddings", None) or most
    # RoBERTa's positions start after its padding index.
    embeddings = getattr(model.module.base_model, "embeddings", None)
    if (
        hasattr(embeddings, "position_embeddings")
        and (padding := getattr(embeddings, "padding_idx", None)) is not None
    ):
        positions -= padding + 1
    trained = model.pooling and model.pooling.longest
    return min(most, trained or model.tokenizer.model_max_length, positions if positions > 0 else most)


def fitted(
    encoded: Encoded, model: Model, generate: int, may_truncate: bool, parts: Collection[str]
) -> Encoded:
    """The input if it fits. Otherwise a refusal; or, if that was asked for, what is left of the `parts`."""
    count, most = len(encoded.ids), limit(model)
    if (excess := count + generate - most) <= 0:
        return encoded
    texts: dict[str, list[int]] = {}
    for position, token in enumerate(encoded.tokens):
        if token.kind == "text" and (not parts or token.part in parts):
            texts.setdefault(token.part, []).append(position)
    room = sum(map(len, texts.values())) - excess
    if not may_truncate or room < max(1, len(texts)):
        plus = f", plus {generate} to generate," if generate else ""
        can_cite = model.family.signature == PROMPT and limit(model, count) >= count
        refusal = (TooLong if room >= max(1, len(texts)) else InputError)(
            f"The input has {count:,} tokens{plus} and the limit for {model.name} is {most:,}; "
            f"shorten it by {excess:,}." + LONGER * can_cite
        )
        if isinstance(refusal, TooLong):
            refusal.add_note("To explain the part that fits, pass truncate=True.")
        raise refusal
    cut: set[int] = set()
    # As the tokenizers do: the shorter text keeps up to half of the room, and the longer one gets the rest.
    for done, positions in enumerate(sorted(texts.values(), key=len)):
        kept = min(len(positions), room // (len(texts) - done))
        cut.update((positions[::-1] if model.tokenizer.truncation_side == "left" else positions)[kept:])
        room -= kept
    return encoded.without(cut)
