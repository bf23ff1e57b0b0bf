"""Models that write text. A step's tokens are the prompt and what was generated before that step."""

from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from flowcore.core.progress import report
from flowcore.core.tokens import special
from flowcore.errors import InputError
from flowcore.inputs.text import clean
from flowcore.models import request, tokenizing
from flowcore.models.output_heads import word_head
from flowcore.models.probe import Pass, one_token
from flowcore.models.reduction import Block, encoder_decoder_blocks
from flowcore.models.request import DEFAULT_ANSWER_TOKENS, ModelInput
from flowcore.models.text import TextProbe, kept, last_tokens

PROMPT, ANSWER = "Prompt", "Answer"
# Stands in for the user's text, to find where a chat template puts it.
SLOT = "\ue000"


class LanguageModel(TextProbe):
    """The next token of a plain text; or, given `generate`, a greedy answer in the model's chat template."""

    description = "a causal language model"
    signature = request.PROMPT
    prompt: tokenizing.Encoded
    answer_ids: tuple[int, ...] = ()

    def read(self, given: ModelInput) -> None:
        tokenizer, text = self.model.tokenizer, clean(given.text, "prompt")
        if given.generate is not None and tokenizer.chat_template:
            turn = [{"role": "user", "content": SLOT}]
            frame = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
            self.begin(self.framed(frame, text), given.generate)
        else:
            self.begin(tokenizing.encode(tokenizer, [text], [PROMPT]), given.generate)

    def framed(self, frame: str, text: str, add_special: bool = False) -> tokenizing.Encoded:
        before, _, after = frame.partition(SLOT)
        typed = [(len(before), len(before) + len(text))]
        return tokenizing.encode_framed(
            self.model.tokenizer, before + text + after, typed, PROMPT, add_special
        )

    def begin(self, prompt: tokenizing.Encoded, generate: int | None) -> None:
        if generate is not None and generate < 1:
            raise InputError(f"Generate at least one token, not {generate}.")
        self.use(prompt, generate or 0)
        self.prompt = prompt
        if generate:
            self.answer_ids = self._generate(generate)
            self.generated = tuple(tokenizing.generated_tokens(self.model.tokenizer, self.answer_ids, ANSWER))
            self.steps = len(self.answer_ids)
            if self.answer_ids[-1] not in np.ravel(self.module.generation_config.eos_token_id):
                written = f"{self.steps} token{'s' * (self.steps > 1)}"
                self.notes += (f"The answer is unfinished: it was stopped after {written}.",)

    def _generate(self, count: int) -> tuple[int, ...]:
        written = 0

        def progress(ids: torch.Tensor, _scores: Any) -> torch.Tensor:
            nonlocal written
            written += 1
            report(f"Writing the answer: token {written}", written / count)
            return torch.zeros(len(ids), dtype=torch.bool, device=ids.device)

        # Plain greedy decoding, so that each token is the one that the explained logits favour.
        greedy = GenerationConfig(
            max_new_tokens=count,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            no_repeat_ngram_size=0,
            min_length=0,
        )
        output = self.module.generate(
            **self.prompt_inputs(), generation_config=greedy, stopping_criteria=[progress]
        )
        return tuple(output[0, -written:].tolist())

    def prompt_inputs(self) -> dict[str, Any]:
        return self.inputs(
            torch.ones((1, len(self.tokens)), dtype=torch.bool, device=self.module.device), False
        )

    def select_step(self, step: int) -> None:
        self.tokens = [*self.prompt.tokens, *self.generated[:step]]
        self.encoded = tokenizing.Encoded([*self.prompt.ids, *self.answer_ids[:step]], self.tokens)
        self.readout = one_token(-1, len(self.tokens))
        written = self.answer_ids[step] if self.answer_ids else None
        self.head = word_head(
            self.model.tokenizer, "Generated token" if self.answer_ids else "Next token", written
        )

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        """Any lengths go together, since no token reads the padding after it."""
        return ()

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        return last_tokens(present)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        inputs = self.inputs(keep, hide) | {"output_attentions": attention, "use_cache": False}
        lengths = self.present(keep.cpu().numpy(), hide).sum(axis=1)
        output = self.run_word_head(inputs, torch.as_tensor(lengths - 1).clamp(min=0))
        return Pass(output.logits[:, -1], output.attentions)


class EncoderDecoder(LanguageModel):
    """Both token sets in one network: the source, then the decoder's start token and its answer so far."""

    description = "an encoder-decoder"
    signature = request.SOURCE_TEXT
    sources = 0

    def read(self, given: ModelInput) -> None:
        source = tokenizing.encode(self.model.tokenizer, [clean(given.text)], ["Source"])
        self.sources = len(source.ids)
        self.begin(source, DEFAULT_ANSWER_TOKENS if given.generate is None else given.generate)
        start = self.module.generation_config.decoder_start_token_id
        self.prompt = tokenizing.Encoded([*source.ids, start], [*source.tokens, special("<start>", ANSWER)])

    def prompt_inputs(self) -> dict[str, Any]:
        return {"input_ids": torch.tensor([self.prompt.ids], device=self.module.device)}

    def embedders(self) -> list[torch.nn.Module]:
        return [stack.embed_tokens for stack in (self.module.get_encoder(), self.module.get_decoder())]

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return int(keep[: self.sources].sum()), int(keep.sum())

    def blocks(self, count: int) -> list[Block]:
        encoder_layers = self.module.get_encoder().config.num_hidden_layers
        outputs = len(self.tokens) - self.sources
        return encoder_decoder_blocks(encoder_layers, (count - encoder_layers) // 2, self.sources, outputs)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        present = torch.ones_like(keep) if hide else keep
        inputs: dict[str, Any] = {"output_attentions": attention, "use_cache": False}
        for prefix, side in (("", slice(self.sources)), ("decoder_", slice(self.sources, None))):
            inputs[f"{prefix}input_ids"] = kept(self.encoded.ids[side], present[:, side], self.start_id)
            inputs[f"{prefix}attention_mask"] = kept(keep[:, side].long(), present[:, side], 1)
        output = self.run_word_head(inputs, torch.full((len(keep),), -1))
        if not attention:
            return Pass(output.logits[:, -1])
        decoder = zip(output.decoder_attentions, output.cross_attentions, strict=True)
        return Pass(
            output.logits[:, -1], [*output.encoder_attentions, *(block for pair in decoder for block in pair)]
        )
