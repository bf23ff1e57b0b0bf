"""Vision transformers. Removing a patch paints it with the mean colour that the model was trained on."""

from typing import Any

import numpy as np
import torch

from flowcore.core.tokens import special
from flowcore.models import pictures, request
from flowcore.models.output_heads import class_head
from flowcore.models.probe import Pass, Probe, Visitor
from flowcore.models.request import ModelInput

PART = "Image"
LEADING_TOKENS = {"deit": ("[CLS]", "[DIST]"), "ijepa": (), "siglip_vision_model": ()}


class VisionModel(Probe):
    description = "an image model"
    signature = request.IMAGE
    embeds_pixels = True
    pixels: torch.Tensor
    patch: int
    grid: tuple[int, int]

    def read(self, given: ModelInput) -> None:
        config, processor = self.module.config, self.model.image_processor
        image = pictures.open_picture(given.image)
        self.pixels = processor(image, return_tensors="pt").pixel_values.to(
            self.module.device, self.module.dtype
        )
        self.patch, (height, width) = config.patch_size, self.pixels.shape[-2:]
        self.grid = rows, columns = height // self.patch, width // self.patch
        left, top, right, bottom = pictures.seen_box(processor, image.size)
        # Pixels past the last whole patch are not read.
        right = left + (right - left) * columns * self.patch / width
        box = left, top, right, top + (bottom - top) * rows * self.patch / height
        registers = [f"[REG{index + 1}]" for index in range(getattr(config, "num_register_tokens", 0))]
        leading = [*LEADING_TOKENS.get(config.model_type, ("[CLS]",)), *registers]
        self.tokens = [
            *(special(label, PART) for label in leading),
            *pictures.patch_tokens(rows, columns, box),
        ]
        self.picture, self.notes = pictures.for_display(image), pictures.picture_notes(image, box)
        classifies = "ForImageClassification" in type(self.module).__name__
        self.head = class_head(config.id2label, config.problem_type) if classifies else None
        self.readout = self._readout(len(leading))

    def _readout(self, leading: int) -> np.ndarray:
        """Which tokens the head reads: the first, DeiT's two, the patches' mean, or first and mean."""
        config, weights = self.module.config, np.zeros(len(self.tokens))
        pooled = not leading or getattr(config, "use_mean_pooling", False)
        if pooled or (self.head and config.model_type.startswith("dinov2")):
            weights[leading:] = 1 / (len(weights) - leading)
        if not pooled:
            weights[: 2 if hasattr(self.module, "distillation_classifier") else 1] = 1
        return weights / weights.sum()

    def embedders(self) -> list[torch.nn.Module]:
        return [next(module for module in self.module.modules() if isinstance(module, torch.nn.Conv2d))]

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        return super().visit_embeddings(lambda grid: visit(grid.flatten(2).mT).mT.reshape(grid.shape))

    def blank_embedding(self) -> torch.Tensor | float:
        """That of a patch in the mean colour."""
        bias: Any = self.embedders()[0].bias
        return 0.0 if bias is None else bias

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        rows, columns = self.grid
        shown = keep[:, -rows * columns :].reshape(-1, 1, rows, columns)
        pixels = self.pixels.repeat(len(keep), 1, 1, 1)
        pixels[..., : rows * self.patch, : columns * self.patch] *= shown.repeat_interleave(
            self.patch, dim=2
        ).repeat_interleave(self.patch, dim=3)
        output = self.module(pixel_values=pixels, output_attentions=attention)
        return Pass(output[0], output.attentions)
