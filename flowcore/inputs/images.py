"""Read a picture as a viewer shows it: upright, 8-bit sRGB, transparency on white."""

import io
import struct

import numpy as np
from PIL import ExifTags, Image, ImageCms
from pillow_heif import register_heif_opener

from flowcore.errors import InputError
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.limits import MAX_FULL_SIZE_PIXELS, MAX_PIXELS

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif"),
    *(".heic", ".heif", ".gif", ".tif", ".tiff", ".bmp"),
)
# Pillow knows many more, and hands some of them to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
# ImageOps.exif_transpose also rewrites the EXIF block, and fails on the faulty ones of some cameras.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit refuses 200-megapixel photos.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(source: Source | Image.Image | np.ndarray) -> Image.Image:
    """An upright RGB copy of `source`, a file, image or array. `info["note"]` describes any other change.

    >>> read_image(np.zeros((20, 30))).size
    (30, 20)
    """
    notes: list[str] = []
    try:
        if isinstance(source, np.ndarray):
            image = _plain(_from_array(source, notes), notes)
        elif isinstance(source, Image.Image):
            _check_size(*source.size)
            notes += [source.info["note"]] if "note" in source.info else []
            image = _plain(source, notes)
        else:
            image = _plain(_open(read_bytes(source), notes), notes)
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large() from None
    except Image.UnidentifiedImageError:
        raise InputError(
            f"{describe(source)} is not a readable JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP picture; "
            "save it as PNG or JPEG."
        ) from None
    except MemoryError:
        raise InputError("There is not enough free memory for this picture; scale it down.") from None
    except Exception as error:  # Each decoder fails with its own kinds of error.
        raise InputError(f"{describe(source)} is a damaged or incomplete picture; save it again.") from error
    image.info = {"note": " ".join(notes)} if notes else {}
    return image


def _too_large() -> InputError:
    return InputError(f"The picture is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down.")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if width * height == 0:
        raise InputError("The picture has no pixels; give one of at least 1 × 1.")


def _halved(image: Image.Image) -> str:
    return f"The picture of {image.width * image.height / 1e6:.0f} megapixels was halved in width and height."


def _open(data: bytes, notes: list[str]) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    _check_size(*image.size)
    # The further frames of a phone's JPEG or HEIC are depth maps and previews.
    if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
        notes.append("The file has several frames; the first is used.")
    if image.format in ("JPEG", "MPO") and image.width * image.height > MAX_FULL_SIZE_PIXELS:
        notes.append(_halved(image))
        image.draft(None, (image.width // 2, image.height // 2))  # Never holds the full size in memory.
    return image


def _from_array(array: np.ndarray, notes: list[str]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype.kind not in "buif" or array.ndim < 2 or array.shape[2:] not in ((), (2,), (3,), (4,)):
        raise InputError(
            f"An array of {array.dtype} with shape {array.shape} is not a picture; "
            "give numbers of shape (height, width) or (height, width, channels)."
        )
    _check_size(array.shape[1], array.shape[0])
    return Image.fromarray(_eight_bit(array, notes))


def _eight_bit(values: np.ndarray, notes: list[str]) -> np.ndarray:
    """Scale deep samples, which Pillow's own conversion would clip to white."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        return (values >> 8).astype(np.uint8)
    whole = values.dtype.kind in "iu"
    values = values.astype(np.float32)
    known = np.isfinite(values)
    if not known.any():
        raise InputError("The picture holds no finite values; check how it was computed.")
    low = float(values.min(where=known, initial=np.inf))
    high = float(values.max(where=known, initial=-np.inf))
    if not whole and low >= -0.1 and high <= 1.1:  # Resampling overshoots a little.
        low, high = 0, 1
    elif low >= 0 and high <= 255 and (whole or high > 16):
        low, high = 0, 255
    elif whole and low >= 0 and high <= 65535:
        low, high = 0, 65535
    else:
        notes.append(f"Values from {low:.4g} to {high:.4g} were stretched from black to white.")
    if not known.all():
        notes.append("Pixels without a finite value are black.")
        values[~known] = low
    values -= low
    values *= 255 / (high - low or 1)
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)


def _plain(original: Image.Image, notes: list[str]) -> Image.Image:
    original.load()  # First, as the TIFF reader turns the picture itself while loading.
    turn = _turn(original, notes)
    image, alpha = _split_alpha(original, notes)
    image = _to_srgb(image, original.info.get("icc_profile"), notes)
    if alpha is not None:
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=alpha)
        image = white
    if image.width * image.height > MAX_FULL_SIZE_PIXELS:
        notes.append(_halved(image))
        image = image.reduce(2)
    if turn is not None:
        image = image.transpose(turn)
    return image.copy() if image is original else image


def _turn(image: Image.Image, notes: list[str]) -> Image.Transpose | None:
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):
        notes.append("The EXIF data is damaged, so the picture is shown as stored.")
        return None


def _split_alpha(image: Image.Image, notes: list[str]) -> tuple[Image.Image, Image.Image | None]:
    """The colours as L, RGB or CMYK, which are the modes that profiles describe, and the opacity."""
    if image.mode.startswith(("I", "F")):
        values, key = np.asarray(image), image.info.get("transparency")
        alpha = None if key is None else Image.fromarray(values != key)
        return Image.fromarray(_eight_bit(values, notes)), alpha
    if image.has_transparency_data:
        grey = image.mode in ("L", "LA", "La")
        mode = "LA" if grey else "RGBA"
        image = image if image.mode == mode else image.convert(mode)
        return image.convert(mode[:-1]), image.getchannel("A")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB"), None


def _to_srgb(image: Image.Image, embedded: bytes | None, notes: list[str]) -> Image.Image:
    if embedded:
        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            # Converting sRGB to itself would take seconds on a large photo, and only add rounding.
            if not ImageCms.getProfileDescription(profile).startswith("sRGB"):
                srgb = ImageCms.createProfile("sRGB")
                return ImageCms.buildTransform(profile, srgb, image.mode, "RGB").apply(image)
        except (OSError, ImageCms.PyCMSError):
            notes.append("The colour profile could not be used; colours are taken as sRGB.")
    return image if image.mode == "RGB" else image.convert("RGB")
