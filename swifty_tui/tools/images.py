"""Recognises the images that every provider with vision takes."""

import re

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the lowest limit among providers
SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF....WEBP",
}


def image_kind(data: bytes) -> str | None:
    """Returns the format that the first bytes show. Providers reject an image whose label is wrong."""
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, data)), None)
