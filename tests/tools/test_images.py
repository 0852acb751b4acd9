import io
import random
from pathlib import Path

import pytest
from PIL import Image

from swifty_tui.base.errors import ToolError
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.images import MAX_IMAGE_BYTES
from tests.support.tools import run_tool, tool_context


def encoded(picture, kind, **options):
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def noise(side):
    return Image.frombytes("RGB", (side, side), random.Random(0).randbytes(side * side * 3))


async def attached(project, data):
    (project / "a.png").write_bytes(data)
    [image] = (await run_tool(ReadFile(), tool_context(project, sees_images=True), file_path="a.png")).images
    (project / "a.png").unlink()
    return image


async def test_a_usual_image_is_copied_as_it_is(project):
    data = encoded(noise(20), "JPEG")
    image = await attached(project, data)
    assert (image.media_type, Path(image.path).read_bytes()) == ("image/jpeg", data)


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda: encoded(Image.new("RGBA", (90, 9_000)), "PNG"), (20, 2_000)),
        (lambda: encoded(Image.new("RGB", (1, 9_000)), "JPEG"), (1, 2_000)),
        (lambda: encoded(noise(1_200), "PNG", compress_level=0), (1_200, 1_200)),
        (lambda: encoded(noise(9), "GIF", save_all=True, append_images=[Image.new("RGB", (9, 9))]), (9, 9)),
        (lambda: encoded(Image.new("CMYK", (9, 9)), "JPEG"), (9, 9)),
        (lambda: encoded(Image.new("I;16", (9, 9)), "PNG"), (9, 9)),
        (lambda: encoded(noise(9), "WEBP"), (9, 9)),
    ],
    ids=["tall", "thin", "heavy", "animated", "CMYK", "16 bits", "WebP"],
)
async def test_any_other_becomes_one_that_providers_take(project, make, size):
    image = await attached(project, make())
    with Image.open(image.path) as picture:
        assert (picture.size, Image.MIME[picture.format]) == (size, image.media_type)
        assert picture.format in ("PNG", "JPEG") and picture.mode in ("RGB", "RGBA")
    assert image.size_bytes == Path(image.path).stat().st_size <= MAX_IMAGE_BYTES


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
@pytest.mark.parametrize("kept", [13, 600])
async def test_a_truncated_image_is_refused(project, kind, kept):
    with pytest.raises(ToolError, match="cannot be shown"):
        await attached(project, encoded(noise(64), kind)[:kept])


async def test_a_wrong_checksum_matters_only_in_a_part_that_holds_the_picture(project):
    data = encoded(picture := noise(20), "PNG", icc_profile=b"profile")
    image = await attached(project, data.replace(b"ICC Profile", b"ICC profile"))
    assert Path(image.path).read_bytes() == encoded(picture, "PNG")
    with pytest.raises(ToolError, match="cannot be shown"):
        await attached(project, data[:-13] + bytes([data[-13] ^ 1]) + data[-12:])
