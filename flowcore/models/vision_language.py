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
from flowcore.models.generation import TEXT_SLOT, LanguageModel
from flowcore.models.probe import Visitor
from flowcore.models.request import DEFAULT_ANSWER_TOKENS, ModelInput

MODEL_TYPES = (
    "idefics3",
    "smolvlm",
    "llava",
    "gemma3",
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3_vl",
    "qwen3_vl_moe",
    "qwen3_5",
    "qwen3_5_moe",
)
# Tiles and full-size photos would take thousands of tokens.
QWEN_MOST_PIXELS = 448 * 448


class VisionLanguageModel(LanguageModel):
    description = "a vision-language model"
    signature = request.IMAGE_AND_TEXT
    without_picture = LanguageModel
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
        frame, bos = self._frame(count, given), self.model.tokenizer.bos_token
        # As a processor does: the tokenizer adds its own start, unless the template has written one.
        prompt = self.framed(frame, text, add_special=not (bos and frame.startswith(bos)))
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

    def _blank_features(self, size: tuple[int, int]) -> Any:
        mean_colour = tuple(round(255 * channel) for channel in self.model.image_processor.image_mean)
        return self._features(Image.new("RGB", size, mean_colour))

    def _frame(self, count: int, given: ModelInput) -> str:
        """The chat template, with the photo's place widened as the model's own processor does."""
        tokenizer = self.model.tokenizer
        frame, config = self.frame([{"type": "image"}, TEXT_SLOT], given), self.module.config
        marker = tokenizer.convert_ids_to_tokens(config.image_token_id)
        tokens = marker * count
        if hasattr(config, "boi_token_index"):  # Gemma
            marker, end = tokenizer.convert_ids_to_tokens([config.boi_token_index, config.eoi_token_index])
            tokens = f"\n\n{marker}{tokens}{end}\n\n"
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
        shown, features = keep[:, is_patch, None], copy.copy(self.features)
        blank = self.features if shown.all() else self.blank()

        def mixed(own: Any, other: Any) -> Any:
            cases = torch.where(shown, own[0], other[0])
            return cases if isinstance(own, torch.Tensor) else list(cases)

        features.pooler_output = mixed(features.pooler_output, blank.pooler_output)
        if getattr(
            features, "deepstack_features", None
        ):  # Qwen3-VL adds more of the photo in its first layers
            features.deepstack_features = list(
                map(mixed, features.deepstack_features, blank.deepstack_features)
            )
        is_image = (inputs["input_ids"] == self.module.config.image_token_id).int()
        if self.grid_inputs:
            inputs["image_grid_thw"] = self.grid_inputs["image_grid_thw"].repeat(len(keep), 1)
            inputs["mm_token_type_ids"] = is_image
        elif hasattr(self.module.config, "boi_token_index"):  # Gemma's patches see each other both ways
            inputs["token_type_ids"] = is_image
        return inputs | {"mm_encoder_outputs": {"image": features}}
