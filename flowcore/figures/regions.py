"""A small picture of the regions behind an answer, to set many side by side."""

import io

import numpy as np
from PIL import Image, ImageEnhance

from flowcore.analysis.result import Result
from flowcore.core.tokens import of_kind, patch_cells

SIDE, DIMMED = 280, 0.35
# Full light starts at this quantile of the patches, so that one patch cannot darken all the rest.
FULLY_LIT = 0.88


def jpeg(result: Result) -> bytes:
    """The photo in colour where evidence is for the answer, and dark and grey elsewhere."""
    assert result.record.picture is not None
    photo, tokens = Image.fromarray(result.record.picture), result.record.tokens
    photo.thumbnail((SIDE, SIDE))
    is_patch = of_kind(tokens, "patch")
    support = result.scores("evidence")[is_patch].clip(min=0)
    strengths = (support / (np.quantile(support, FULLY_LIT) or support.max() or 1)).clip(max=1) ** 2
    grid = strengths.reshape(patch_cells(tokens).max(axis=0)[::-1] + 1)
    extents = np.array([token.extent for token in tokens if token.kind == "patch"])
    left, top, right, bottom = (
        np.round(np.array([*extents[0, :2], *extents[-1, 2:]]) * (photo.size * 2)).astype(int).tolist()
    )
    light, size = Image.new("L", photo.size), (max(1, right - left), max(1, bottom - top))
    light.paste(Image.fromarray((255 * grid).astype(np.uint8)).resize(size), (left, top))
    dark = ImageEnhance.Brightness(photo.convert("L").convert("RGB")).enhance(DIMMED)
    return small_jpeg(Image.composite(photo, dark, light))


def small_jpeg(photo: Image.Image) -> bytes:
    photo.thumbnail((SIDE, SIDE))
    photo.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()
