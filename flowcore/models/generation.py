"""Models that write text. A step's tokens are the prompt and what was generated before that step."""

from typing import Any

import numpy as np
import torch

from flowcore.core.counting import counted
from flowcore.core.tokens import special
from flowcore.errors import InputError, ModelError
from flowcore.inputs.text import clean
from flowcore.models import greedy, languages, lengths, request, tokenizing
from flowcore.models.output_heads import word_head
from flowcore.models.probe import Pass, one_token
from flowcore.models.reduction import Block, encoder_decoder_blocks
from flowcore.models.request import DEFAULT_ANSWER_TOKENS, ModelInput, OutputChoice
from flowcore.models.text import TextProbe, kept, last_tokens

PROMPT, ANSWER = "Prompt", "Answer"
# In log-probability, by the bytes of a weight. Writing reuses states, so it rounds unlike one whole pass.
WRITING_SLACK = {4: 0.05, 2: 1.5}
# Stands in for the user's text, to find where a chat template puts it.
SLOT = "\ue000"
TEXT_SLOT = {"type": "text", "text": SLOT}
FORCED = "The model did not choose this token: its generation settings force it, whatever the input is."


class LanguageModel(TextProbe):
    """The next token of a plain text; or, given `generate`, a greedy answer in the model's chat template."""

    description = "a causal language model"
    signature = request.PROMPT
    prompt: tokenizing.Encoded
    answer_ids: tuple[int, ...] = ()
    written: greedy.Written | None = None
    is_causal = True

    def read(self, given: ModelInput) -> None:
        tokenizer, text = self.model.tokenizer, clean(given.text, "prompt")
        with languages.reading(self.model, given):
            if given.generate is not None and tokenizer.chat_template:
                has_parts = "vision_config" in self.module.config.sub_configs
                prompt = self.framed(self.frame([TEXT_SLOT] if has_parts else SLOT, given), text)
            else:
                prompt = tokenizing.encode(tokenizer, [text], [PROMPT])
        self.begin(prompt, given.generate)
        if given.generate is None and type(self) not in self.model.inspected:  # to compare its pass with
            self.written = greedy.generate(self.module, self.prompt_inputs(), 1, {"use_cache": False})

    def frame(self, content: Any, given: ModelInput) -> str:
        """One turn in the model's chat template."""
        options = {} if given.thinking is None else {"enable_thinking": given.thinking}
        turn = [{"role": "user", "content": content}]
        return self.model.tokenizer.apply_chat_template(
            turn, tokenize=False, add_generation_prompt=True, **options
        )

    def framed(self, frame: str, text: str, add_special: bool = False) -> tokenizing.Encoded:
        before, _, after = frame.partition(SLOT)
        typed = [(len(before), len(before) + len(text))]
        return tokenizing.encode_framed(
            self.model.tokenizer, before + text + after, typed, PROMPT, add_special
        )

    def begin(self, prompt: tokenizing.Encoded, generate: int | None) -> None:
        self.use(prompt, generate or 0)
        self.prompt = self.encoded
        if generate is not None:
            self.write(generate)

    def write(self, count: int, **settings: Any) -> list[int]:
        """Generate the answer. Gives the ids that it follows."""
        self.written = greedy.generate(self.module, self.prompt_inputs(), count, settings)
        self.answer_ids, self.forced = self.written.ids, self.written.forced
        self.generated = tuple(tokenizing.generated_tokens(self.model.tokenizer, self.answer_ids, ANSWER))
        self.steps = len(self.answer_ids)
        ends = np.ravel(self.module.generation_config.eos_token_id)
        if self.answer_ids[-1] not in ends or count - 1 in self.forced:
            written = counted(self.steps, "token")
            self.notes += (f"The answer is unfinished: it was stopped after {written}.",)
        if names := [f"“{self.generated[step].label}”" for step in self.forced]:
            self.notes += (
                f"The model's generation settings force {' and '.join(names)}. It had no choice there.",
            )
        return self.written.before

    def prompt_inputs(self) -> dict[str, Any]:
        return self.inputs(self.keep_all(), False)

    def select(self, choice: OutputChoice) -> None:
        super().select(choice)
        if choice.step in self.forced and choice.label is None:
            self.head = None

    @property
    def why_no_answer(self) -> str:
        return FORCED

    def select_output(self, outputs: torch.Tensor, choice: OutputChoice) -> None:
        super().select_output(outputs, choice)
        if self.written is None:
            return
        step = choice.step or 0
        missed = (
            float(outputs.float().log_softmax(dim=0)[self.written.ids[step]]) - self.written.chances[step]
        )
        if abs(missed) > WRITING_SLACK[min(4, self.module.dtype.itemsize)]:
            raise ModelError(
                f"{self.model.name} writes with other inputs than the text so far, so one pass over that "
                "text would explain another answer; choose another model."
            )
        if self.answer_ids and step in self.written.overruled and step not in self.forced:
            self.notes += ("The model's generation settings ruled out the token that it preferred here.",)

    def select_step(self, step: int) -> None:
        self.tokens = [*self.prompt.tokens, *self.generated[:step]]
        self.encoded = tokenizing.Encoded([*self.prompt.ids, *self.answer_ids[:step]], self.tokens)
        self.readout = one_token(-1, len(self.tokens))
        written = self.answer_ids[step] if self.answer_ids else None
        self.head = word_head(
            self.model.tokenizer, "Generated token" if self.answer_ids else "Next token", written
        )

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        """Any lengths go together, if no token reads the padding after it."""
        return () if self.is_causal else super().batch_key(keep)

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        return last_tokens(present)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        inputs = self.inputs(keep, hide) | {"output_attentions": attention, "use_cache": False}
        counts = self.present(keep.cpu().numpy(), hide).sum(axis=1)
        logits, output = self.run_word_head(inputs, torch.as_tensor(counts - 1).clamp(min=0))
        if maps := output.get("attentions") or ():
            self.is_causal = not any(weights[..., :-1, -1].any() for weights in maps if weights is not None)
        return Pass(logits, maps)


class EncoderDecoder(LanguageModel):
    """Both token sets in one network: the source, then the decoder's start token and its answer so far."""

    description = "an encoder-decoder"
    signature = request.SOURCE_TEXT
    sources = encoder_layers = 0

    def read(self, given: ModelInput) -> None:
        with languages.reading(self.model, given):
            self.begin(tokenizing.encode(self.model.tokenizer, [clean(given.text)], ["Source"]), None)
        source, count = self.prompt, DEFAULT_ANSWER_TOKENS if given.generate is None else given.generate
        if count >= (limit := lengths.limit(self.model)):
            raise InputError(f"{self.model.name} writes at most {limit - 1:,} tokens; generate fewer.")
        self.sources, start = len(source.ids), self.write(count, **languages.writing(self.model, given))
        starts = [special("<start>", ANSWER)] * len(start)
        self.prompt = tokenizing.Encoded([*source.ids, *start], [*source.tokens, *starts])

    def prompt_inputs(self) -> dict[str, Any]:
        return {"input_ids": torch.tensor([self.prompt.ids], device=self.module.device)}

    def embedders(self) -> list[torch.nn.Module]:
        return stack_embedders(self.module)

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return int(keep[: self.sources].sum()), int(keep.sum())

    def blocks(self, count: int) -> list[Block]:
        layers, outputs = self.encoder_layers, len(self.tokens) - self.sources
        return encoder_decoder_blocks(layers, (count - layers) // 2, self.sources, outputs)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        present = torch.ones_like(keep) if hide else keep
        inputs: dict[str, Any] = {"output_attentions": attention, "use_cache": False}
        for prefix, side in (("", slice(self.sources)), ("decoder_", slice(self.sources, None))):
            inputs[f"{prefix}input_ids"] = kept(self.encoded.ids[side], present[:, side], self.start_id)
            inputs[f"{prefix}attention_mask"] = kept(keep[:, side].long(), present[:, side], 1)
        logits, output = self.run_word_head(inputs, torch.full((len(keep),), -1))
        if not attention:
            return Pass(logits)
        self.encoder_layers = len(output.get("encoder_attentions") or ())
        return Pass(logits, stack_attention(output))


def stack_embedders(module: Any) -> list[torch.nn.Module]:
    stacks = module.get_encoder(), module.get_decoder()
    return [getattr(stack, "embed_tokens", None) or stack.get_input_embeddings() for stack in stacks]


def stack_attention(output: Any) -> list[torch.Tensor]:
    """An encoder-decoder's maps, in the order of `encoder_decoder_blocks`. Empty if any are missing."""
    encoder, own, cross = (output.get(f"{kind}_attentions") for kind in ("encoder", "decoder", "cross"))
    if not (encoder and own and cross and len(own) == len(cross)):
        return []
    return [*encoder, *(weights for pair in zip(own, cross, strict=True) for weights in pair)]
