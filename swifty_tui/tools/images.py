"""Checks and scales an image before it enters the context, where a bad one would fail every later request."""

import io
import re
import zlib

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import format_bytes
from swifty_tui.llm.interface import Image
from swifty_tui.project.files import explained
from swifty_tui.tools.interface import ToolContext

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the lowest limit among providers
MAX_SIDE = 2_000  # Claude's limit, once a request has more than 20 images
MAX_SOURCE_BYTES = 50 << 20
MAX_SOURCE_PIXELS = 80_000_000
SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF....WEBP",
}


def image_kind(data: bytes) -> str | None:
    """Returns the format that the first bytes show, or None if it is not one that Swifty takes."""
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, data)), None)


def attach_image(data: bytes, context: ToolContext, name: str = "The image") -> Image:
    """Saves a copy that every provider takes, or raises `ToolError`. It may take a second: use a thread."""
    if not context.sees_images:
        raise ToolError(f"{name} is an image, and this model cannot see images.")
    if len(data) > MAX_SOURCE_BYTES:
        raise ToolError(f"{name} is larger than {format_bytes(MAX_SOURCE_BYTES)}. Make a smaller copy.")
    if not image_kind(data):
        raise ToolError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    try:
        data = _fitted(_without_damaged_extras(data) if image_kind(data) == "png" else data)
    except Exception as error:  # Pillow's decoders raise many kinds
        raise ToolError(f"{name} cannot be shown: {error}.") from error
    kind = image_kind(data)
    with explained("save a copy of the image"):
        copy = context.new_file(f".{kind}")
        copy.write_bytes(data)
    return Image(str(copy), f"image/{kind}", len(data))


def _without_damaged_extras(png: bytes) -> bytes:
    """Leaves out optional chunks whose checksum is wrong, as viewers do. Pillow would refuse the image."""
    kept, start = bytearray(png[:8]), 8
    while (chunk := png[start : start + 12 + int.from_bytes(png[start : start + 4])])[4:8].isalpha():
        if chunk[4:5].isupper() or zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]:
            kept += chunk
        start += len(chunk)
    return bytes(kept) + png[start:]


def _fitted(data: bytes) -> bytes:
    """Returns a small, upright PNG or JPEG as it is, and anything else encoded again as one."""
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    try:
        Image.open(io.BytesIO(data)).verify()
    except UnidentifiedImageError:
        raise ValueError("its header is damaged") from None
    source = Image.open(io.BytesIO(data))
    if source.width * source.height > MAX_SOURCE_PIXELS:
        raise ValueError(f"it has more than {MAX_SOURCE_PIXELS:,} pixels")
    source.load()
    usual = source.format in ("PNG", "JPEG") and source.mode in ("RGB", "RGBA", "L", "P")
    still = not getattr(source, "is_animated", False)
    upright = source.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if usual and still and upright and max(source.size) <= MAX_SIDE and len(data) <= MAX_IMAGE_BYTES:
        return data
    picture = ImageOps.exif_transpose(source)
    if picture.mode == "I;16":
        picture = picture.point(lambda value: value / 256)  # converting would clip it to white
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if (scale := MAX_SIDE / max(picture.size)) < 1:  # `thumbnail` would leave a thin strip with no pixels
        picture = picture.resize(
            (max(round(picture.width * scale), 1), max(round(picture.height * scale), 1))
        )
    if source.format != "JPEG":
        picture.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= MAX_IMAGE_BYTES:
            return lossless.getvalue()
    page = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    # At this quality and size even pure noise is below the limit.
    page.convert("RGB").save(lossy := io.BytesIO(), "JPEG", quality=85)
    return lossy.getvalue()
