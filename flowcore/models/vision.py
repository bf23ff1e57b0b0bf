"""Vision transformers. Removing a patch paints it with the mean colour that the model was trained on."""

from typing import Any

import numpy as np
import torch

from flowcore.core.tokens import special
from flowcore.errors import ModelError
from flowcore.models import pictures, request
from flowcore.models.output_heads import class_head
from flowcore.models.probe import Model, Pass, Probe, Visitor
from flowcore.models.request import ModelInput

PART = "Image"
# The learned tokens that stand before the patches, by the names of their weights.
LEADING_TOKENS = {
    "cls_token": "[CLS]",
    "class_embedding": "[CLS]",
    "distillation_token": "[DIST]",
    "register_tokens": "[REG]",
}


class Patches:
    """A photo as one of a model's `tower`s reads it."""

    def __init__(self, model: Model, tower: Any, source: Any) -> None:
        image, processor = pictures.open_picture(source), model.image_processor
        self.pixels = processor(image, return_tensors="pt").pixel_values.to(tower.device, tower.dtype)
        self.cutter: Any = next((part for part in tower.modules() if isinstance(part, torch.nn.Conv2d)), None)
        if self.pixels.ndim != 4 or self.cutter is None or self.cutter.kernel_size != self.cutter.stride:
            raise ModelError(
                f"{model.name} does not cut a photo into one grid of separate patches, "
                "so its tokens have no places on the photo; choose another model."
            )
        (height, width), (tall, wide) = self.pixels.shape[-2:], self.cutter.stride
        self.grid = rows, columns = height // tall, width // wide
        left, top, right, bottom = pictures.seen_box(processor, image.size)
        # Pixels past the last whole patch are not read.
        box = (
            left,
            top,
            left + (right - left) * columns * wide / width,
            top + (bottom - top) * rows * tall / height,
        )
        leading = [special(label, PART) for label in _leading(tower)]
        self.leading, self.tokens = len(leading), [*leading, *pictures.patch_tokens(rows, columns, box)]
        self.picture, self.notes = pictures.for_display(image), pictures.picture_notes(image, box)

    def shown(self, keep: torch.Tensor) -> torch.Tensor:
        (rows, columns), (tall, wide) = self.grid, self.cutter.stride
        kept = keep[:, self.leading :].reshape(-1, 1, rows, columns)
        pixels = self.pixels.repeat(len(keep), 1, 1, 1)
        pixels[..., : rows * tall, : columns * wide] *= kept.repeat_interleave(tall, 2).repeat_interleave(
            wide, 3
        )
        return pixels

    def visit(self, visit: Visitor) -> Any:
        return self.cutter.register_forward_hook(
            lambda _module, _pixels, grid: visit(grid.flatten(2).mT).mT.reshape(grid.shape)
        )

    @property
    def blank(self) -> torch.Tensor | float:
        """The embedding of a patch in the mean colour."""
        return 0.0 if self.cutter.bias is None else self.cutter.bias


def _leading(tower: Any) -> list[str]:
    weights, labels = {name.rpartition(".")[2]: weight for name, weight in tower.named_parameters()}, []
    for name in LEADING_TOKENS.keys() & weights:
        count, label = weights[name].shape[:-1].numel(), LEADING_TOKENS[name]
        is_numbered = count > 1 or name == "register_tokens"
        labels += [f"{label[:-1]}{index + 1}]" if is_numbered else label for index in range(count)]
    return sorted(labels, key=lambda label: label[:4])


def classifies(model: Model) -> bool:
    return any("ForImageClassification" in kind.__name__ for kind in type(model.module).__mro__)


class VisionModel(Probe):
    description = "an image model"
    signature = request.IMAGE
    embeds_pixels = measures_readout = True
    photo: Patches

    def read(self, given: ModelInput) -> None:
        self.photo = photo = Patches(self.model, self.module, given.image)
        self.tokens, self.picture, self.notes = photo.tokens, photo.picture, photo.notes
        config = self.module.config
        self.head = class_head(config.id2label, config.problem_type) if classifies(self.model) else None
        is_pooled = not photo.leading or getattr(config, "use_mean_pooling", False)
        positions = np.arange(len(self.tokens))
        self.set_readout(positions >= photo.leading if is_pooled else positions == 0)

    def set_readout(self, is_read: np.ndarray) -> None:
        """The patches are read as their mean, which weighs as much as one leading token."""
        weights = is_read.astype(float)
        weights[self.photo.leading :] /= max(1, weights[self.photo.leading :].sum())
        self.readout = weights / weights.sum()

    @property
    def unembedded(self) -> int:
        return self.photo.leading

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        return [self.photo.visit(visit)]

    def blank_embedding(self) -> torch.Tensor | float:
        return self.photo.blank

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        output = self.module(pixel_values=self.photo.shown(keep), output_attentions=attention)
        return Pass(output[0], output.get("attentions") or ())
