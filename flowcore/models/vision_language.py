"""A language model that reads a photo as tokens. Flow is traced through its text decoder.

The vision tower runs once. Removing a patch swaps in the features of a blank picture at that place.
"""

import copy
import math
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from flowcore.core.tokens import of_kind
from flowcore.errors import ModelError
from flowcore.inputs.text import clean
from flowcore.models import pictures, request
from flowcore.models.generation import SLOT, LanguageModel
from flowcore.models.probe import Visitor
from flowcore.models.request import DEFAULT_ANSWER_TOKENS, ModelInput

MODEL_TYPES = ("idefics3", "smolvlm", "llava", "qwen2_vl", "qwen2_5_vl")
# Tiles and full-size photos would take thousands of tokens.
QWEN_MOST_PIXELS = 448 * 448


class VisionLanguageModel(LanguageModel):
    description = "a vision-language model"
    signature = request.IMAGE_AND_TEXT
    grid_inputs: dict[str, torch.Tensor]
    features: Any

    def read(self, given: ModelInput) -> None:
        image, text = pictures.open_picture(given.image), clean(given.text, "question")
        self.features = self._features(image)
        # Worked out at the first removal, and shared by every question about this input.
        self.blank = cache(partial(self._blank_features, image.size))
        count = self.features.pooler_output[0].shape[-2]
        if "image_grid_thw" in self.grid_inputs:
            merge = self.module.config.vision_config.spatial_merge_size
            rows, columns = (self.grid_inputs["image_grid_thw"][0, 1:] // merge).tolist()
            box = pictures.WHOLE
        else:
            rows = columns = math.isqrt(count)
            box = pictures.seen_box(self.model.image_processor, image.size, **self._options)
        prompt = self.framed(self._frame(count), text, add_special=self.module.config.model_type == "llava")
        slots = np.flatnonzero(np.equal(prompt.ids, self.module.config.image_token_id))
        if len(slots) != rows * columns:
            raise ModelError(
                f"{self.model.name} does not read a photo as one grid of tokens; choose another model."
            )
        for position, token in zip(slots, pictures.patch_tokens(rows, columns, box), strict=True):
            prompt.tokens[position] = token
        self.picture, self.notes = pictures.for_display(image), pictures.picture_notes(image, box)
        self.begin(prompt, DEFAULT_ANSWER_TOKENS if given.generate is None else given.generate)

    @property
    def _options(self) -> dict[str, Any]:
        processor = self.model.image_processor
        if hasattr(processor, "do_image_splitting"):
            return {"do_image_splitting": False}
        if hasattr(processor, "merge_size"):
            return {
                "size": {"shortest_edge": processor.size["shortest_edge"], "longest_edge": QWEN_MOST_PIXELS}
            }
        return {}

    def _features(self, image: Image.Image) -> Any:
        inputs = self.model.image_processor(image, return_tensors="pt", **self._options).to(
            self.module.device
        )
        self.grid_inputs = {name: inputs[name] for name in ("image_grid_thw",) if name in inputs}
        pixels = inputs["pixel_values"].to(self.module.dtype)
        return self.module.model.get_image_features(pixels, **self.grid_inputs, return_dict=True)

    def _blank_features(self, size: tuple[int, int]) -> torch.Tensor:
        mean_colour = tuple(round(255 * channel) for channel in self.model.image_processor.image_mean)
        return self._features(Image.new("RGB", size, mean_colour)).pooler_output[0]

    def _frame(self, count: int) -> str:
        """The chat template, with the photo's place widened as the model's own processor does."""
        tokenizer = self.model.tokenizer
        turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": SLOT}]}]
        frame = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        marker = tokenizer.convert_ids_to_tokens(self.module.config.image_token_id)
        tokens = marker * count
        if hasattr(self.model.image_processor, "do_image_splitting"):
            tokens = f"<fake_token_around_image><global-img>{tokens}<fake_token_around_image>"
        return frame.replace(marker, tokens)

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        return super().present(keep | of_kind(self.tokens, "patch"), hide)

    def rerun_layers(self) -> torch.nn.Module:
        return self.module.get_decoder()

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        """At the text decoder's door, where the photo's features have taken their places."""

        def hook(_module: Any, arguments: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return arguments, options | {"inputs_embeds": visit(options["inputs_embeds"])}

        return [self.rerun_layers().register_forward_pre_hook(hook, with_kwargs=True)]

    def inputs(self, keep: torch.Tensor, hide: bool) -> dict[str, Any]:
        is_patch = torch.as_tensor(of_kind(self.tokens, "patch"), device=keep.device)
        inputs = super().inputs(keep | is_patch, hide)
        shown, whole = keep[:, is_patch, None], self.features.pooler_output
        mixed = (
            whole[0].expand(len(keep), -1, -1) if shown.all() else torch.where(shown, whole[0], self.blank())
        )
        features = copy.copy(self.features)
        features.pooler_output = mixed if isinstance(whole, torch.Tensor) else list(mixed)
        if self.grid_inputs:
            inputs["image_grid_thw"] = self.grid_inputs["image_grid_thw"].repeat(len(keep), 1)
            inputs["mm_token_type_ids"] = (inputs["input_ids"] == self.module.config.image_token_id).int()
        return inputs | {"mm_encoder_outputs": {"image": features}}
