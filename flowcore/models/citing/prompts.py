"""The prompt around a context: the model's own chat template, or a plain question and answer."""

from typing import NamedTuple

import numpy as np
from jinja2 import TemplateError

from flowcore.errors import InputError, ModelError
from flowcore.models import tokenizing
from flowcore.models.offsets import located
from flowcore.models.probe import Model

# These stand in for the user's texts, to find where a template puts them.
USER, SYSTEM, REPLY = "\ue000", "\ue001", "\ue002"
CONTEXT, QUESTION = "Context: ", "Question: "
NO_SYSTEM_TURN = "This model's chat template has no system turn, so the system prompt opens the user's turn."
NO_TEMPLATE = "This model has no chat template, so it continues a plain “Context, Question, Answer” text."


class PromptTokens(NamedTuple):
    ids: list[int]
    ends: np.ndarray
    """[token]: where its last character lies, counted from the start of the context."""


class Frame:
    """The caller holds the model's lock."""

    def __init__(self, model: Model, question: str, system: str) -> None:
        self.model, self.question, self.system = model, question, system
        self.is_chat = bool(model.tokenizer.chat_template)
        self.note, self.template, self.gap = (
            NO_TEMPLATE,
            f"{SYSTEM}\n\n" * bool(system) + f"{USER}\nAnswer:",
            " ",
        )
        if self.is_chat:
            turns = {"system": SYSTEM, "user": USER} if system else {"user": USER}
            self.note, self.template = "", self._rendered(turns)
            if not self.template and system:
                turns = {"user": f"{SYSTEM}\n\n{USER}"}
                self.note, self.template = NO_SYSTEM_TURN, self._rendered(turns)
            if not self.template:
                raise ModelError(f"The chat template of {model.name} does not take a question; mend it.")
            answered = self._rendered(turns | {"assistant": REPLY}).partition(REPLY)[0]
            self.gap = gap if (gap := answered.removeprefix(self.template)).isspace() else ""

    def prompt(self, context: str) -> PromptTokens:
        lead = f"{CONTEXT}{context}\n\n" * bool(context)
        texts = {USER: lead + QUESTION + self.question, SYSTEM: self.system}
        whole, typed, start = "", [], 0
        for piece in self.template:
            start = len(whole) + len(CONTEXT) if piece == USER else start
            typed += [(len(whole), len(whole) + len(texts[piece]))] if piece in texts else []
            whole += texts.get(piece, piece)
        entries = tokenizing.framed_entries(self.model.tokenizer, whole, typed, not self.is_chat)
        while not self.is_chat and entries[-1][1][1] == 0:  # a closing marker, which would end the text
            entries.pop()
        return PromptTokens(
            [index for index, *_ in entries], np.array([s[1] - 1 - start for _, s, _ in entries])
        )

    def answer_ids(self, answer: str) -> list[int]:
        """As they would follow the prompt. Alone, some tokenizers would put a space before the answer."""
        ending = self.template[-1:] if self.template[-1:].isspace() or self.gap else ""
        before, both, alone = (
            located(self.model.tokenizer, [text], add_special=False).ids if text else []
            for text in (ending, ending + self.gap + answer, self.gap + answer)
        )
        if not (ids := both[len(before) :] if both[: len(before)] == before else alone):
            raise InputError("The answer holds nothing that this model can read; type a few words.")
        return ids

    def _rendered(self, turns: dict[str, str]) -> str:
        """Empty if the template refuses these turns, or leaves one out."""
        has_parts = "vision_config" in self.model.module.config.sub_configs
        messages = [
            {"role": role, "content": [{"type": "text", "text": text}] if has_parts else text}
            for role, text in turns.items()
        ]
        options = {"enable_thinking": False} if self.model.can_think else {}
        try:
            rendered = self.model.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt="assistant" not in turns, **options
            )
        except TemplateError:
            return ""
        return rendered * all(text in rendered for text in turns.values())
