import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from flowcore.errors import InputError
from flowcore.inputs import images
from flowcore.inputs.images import read_image

# Four flat quarters of different colours: they survive lossy formats, and show any turn or flip.
COLOURS = np.array([[[200, 40, 40], [40, 200, 40]], [[40, 40, 200], [220, 220, 60]]], np.uint8)
PIXELS = COLOURS.repeat(32, 0).repeat(48, 1)
PICTURE = Image.fromarray(PIXELS)
GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)
# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(data) + chunk(b"IEND")


def assert_pixels(source, expected):
    image = read_image(source)
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    np.testing.assert_array_equal(np.asarray(image), expected, strict=True)
    assert image.info == {}


def assert_looks_like_picture(image):
    assert (image.mode, image.size) == ("RGB", PICTURE.size)
    np.testing.assert_allclose(np.asarray(image, int)[16::32, 24::48], COLOURS, atol=6)


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("TIFF", {}), ("BMP", {}), ("GIF", {}), ("WEBP", {"lossless": True})]
)
def test_lossless_formats(kind, options):
    assert_pixels(saved(PICTURE, kind, **options), PIXELS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(Image.fromarray(STORED[orientation]), kind, exif=exif.tobytes())
    assert_looks_like_picture(read_image(data))
    assert_looks_like_picture(read_image(read_image(data)))
    opened = Image.open(io.BytesIO(data))
    assert_looks_like_picture(read_image(opened))
    assert_looks_like_picture(read_image(opened))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_faulty_exif_does_not_spoil_the_picture(kind):
    assert_looks_like_picture(read_image(saved(PICTURE, kind, exif=b"Exif\0\0not a TIFF header")))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk(kind):
    assert_looks_like_picture(read_image(saved(PICTURE.convert("CMYK"), kind)))


def test_transparency_lies_on_white():
    rgba = np.array([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 0, 0, 51]]], np.uint8)
    expected = np.array([[[10, 20, 30], [255, 255, 255], [204, 204, 204]]], np.uint8)
    assert_pixels(saved(Image.fromarray(rgba)), expected)
    assert_pixels(saved(Image.fromarray(rgba[:, :, 2:])), expected[:, :, 2])


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_palette_transparency(kind):
    image = Image.frombytes("P", (2, 1), bytes([0, 1]))
    image.putpalette([10, 20, 30, 0, 0, 0])
    assert_pixels(saved(image, kind, transparency=1), np.array([[[10, 20, 30], [255] * 3]], np.uint8))


def test_grey_and_bilevel():
    assert_pixels(saved(Image.fromarray(GREY)), GREY)
    assert_pixels(saved(Image.fromarray(GREY > 99)), (GREY > 99).astype(np.uint8) * 255)


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")])
def test_16_bit_grey_is_scaled_not_clipped(kind, dtype):
    assert_pixels(saved(Image.fromarray((GREY * np.uint16(257)).astype(dtype)), kind), GREY)


def test_16_bit_colour():
    assert_pixels(png(*PICTURE.size, 16, 2, (PIXELS * np.uint16(257)).astype(">u2")), PIXELS)


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert_pixels(saved(PICTURE, icc_profile=srgb), PIXELS)
    # The same profile under another name, with its red and blue primaries exchanged.
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    assert_looks_like_picture(read_image(saved(Image.fromarray(PIXELS[:, :, ::-1]), icc_profile=swapped)))


def test_a_broken_profile_is_noted():
    image = read_image(saved(PICTURE, icc_profile=b"broken"))
    assert image.tobytes() == PICTURE.tobytes()
    assert "colour profile" in image.info["note"]


def test_an_animation_gives_its_first_frame_and_says_so():
    image = read_image(saved(PICTURE, "GIF", save_all=True, append_images=[PICTURE.rotate(180)]))
    assert image.tobytes() == PICTURE.tobytes()
    assert "the first is used" in image.info["note"]
    assert read_image(image).info == image.info


@pytest.mark.parametrize("size", [(1, 1), (16_000, 60), (8000, 6000)])
def test_sizes_are_kept(size):
    image = read_image(saved(Image.new("L", size, 128), "JPEG"))
    assert (image.size, image.getpixel((size[0] - 1, size[1] - 1)), image.info) == (size, (128,) * 3, {})


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_very_large_picture_is_halved_with_a_note(kind, monkeypatch):
    monkeypatch.setattr(images, "MAX_FULL_SIZE_PIXELS", 10_000)
    image = read_image(saved(Image.fromarray(PIXELS.repeat(2, 0).repeat(2, 1)), kind))
    assert_looks_like_picture(image)
    assert "halved" in image.info["note"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(InputError, match="limit of 210 megapixels"):
        read_image(png(side, side, 8, 2, []))


@pytest.mark.parametrize("array", [PIXELS, PIXELS / 255, PIXELS.astype(int), PIXELS.transpose(2, 0, 1)])
def test_arrays(array):
    assert_pixels(array, PIXELS)


def test_values_of_no_usual_range_are_stretched_with_a_note():
    image = read_image(np.array([[-2, 0, 3, np.nan]]))
    assert np.asarray(image)[0, :, 0].tolist() == [0, 102, 255, 0]
    assert "from -2 to 3" in image.info["note"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"<svg></svg>", "not a readable JPEG"),
        (saved(PICTURE)[:-60], "damaged or incomplete"),
        (saved(PICTURE, "JPEG")[:-200], "damaged or incomplete"),
        (np.zeros(5), "is not a picture"),
        (np.zeros((0, 5)), "no pixels"),
        (np.full((2, 2), np.nan), "no finite values"),
    ],
    ids=["svg", "cut png", "cut jpeg", "flat", "empty", "nan"],
)
def test_refusals(source, cause):
    with pytest.raises(InputError, match=cause):
        read_image(source)
