"""Where on the user's photo each patch lies, through whatever resizing, cropping or padding was done."""

from typing import Any

import numpy as np
from PIL import Image

from flowcore.core.tokens import Token
from flowcore.errors import InputError
from flowcore.inputs.images import read_image
from flowcore.limits import MAX_ASPECT

Box = tuple[float, float, float, float]
"""(left, top, right, bottom) as fractions of the photo. Padding lies outside 0 to 1."""

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
DISPLAY_SIDE = 900
RAMP_SIDE = 448


def open_picture(source: Any) -> Image.Image:
    image = read_image(source)
    if max(image.size) > MAX_ASPECT * min(image.size):
        raise InputError(f"The picture is over {MAX_ASPECT} times as long as it is wide; crop it.")
    return image


def for_display(image: Image.Image) -> np.ndarray:
    shrink = min(1.0, DISPLAY_SIDE / max(image.size))
    width, height = (max(1, round(side * shrink)) for side in image.size)
    return np.asarray(image.resize((width, height), reducing_gap=2.0))


def seen_box(processor: Any, size: tuple[int, int], **options: Any) -> Box:
    """Pass a picture of coordinates through the processor, and read off which ones came out."""
    scale = min(RAMP_SIDE / min(size), 8 * RAMP_SIDE / max(size))
    width, height = (round(side * scale) for side in size)
    ramp = np.full((height, width, 3), 255, np.uint8)
    ramp[..., 0] = np.round((np.arange(width) + 0.5) / width * 255)
    ramp[..., 1] = np.round((np.arange(height) + 0.5) / height * 255)[:, None]
    plain = {"do_normalize": False, "do_rescale": False, "return_tensors": "np"}
    seen = np.asarray(processor(Image.fromarray(ramp), **plain, **options).pixel_values, float)
    red, green, blue = seen.reshape(seen.shape[-3:])
    rows, columns = np.nonzero(blue > 254)  # padding is not this blue
    edges = []
    for positions, values, length in ((columns, red, red.shape[1]), (rows, green, red.shape[0])):
        slope, start = np.polyfit((positions + 0.5) / length, values[rows, columns] / 255, 1)
        edges.append((start, start + slope))
    (left, right), (top, bottom) = edges
    # The ramp has 256 levels, so a smaller margin is its rounding.
    found = np.array([left, top, right, bottom])
    left, top, right, bottom = np.where(abs(found - WHOLE) < 1 / 400, WHOLE, found).tolist()
    return left, top, right, bottom


def patch_tokens(rows: int, columns: int, box: Box) -> list[Token]:
    xs, ys = np.linspace(box[0], box[2], columns + 1).tolist(), np.linspace(box[1], box[3], rows + 1).tolist()
    return [
        Token(f"patch {y + 1},{x + 1}", "patch", "Image", extent=(xs[x], ys[y], xs[x + 1], ys[y + 1]))
        for y, x in np.ndindex(rows, columns)
    ]


def picture_notes(image: Image.Image, box: Box) -> tuple[str, ...]:
    notes = [image.info["note"]] if "note" in image.info else []
    width, height = (min(1.0, box[side + 2]) - max(0.0, box[side]) for side in (0, 1))
    if width * height < 0.99:
        notes.append(
            f"This model sees only the middle {width:.0%} of the picture's width and {height:.0%} of its "
            "height."
        )
    return tuple(notes)
