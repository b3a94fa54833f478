"""Detect the encoding of a text file."""

import codecs
import math
from pathlib import Path

from charset_normalizer import from_bytes

from hf_absa.errors import InputError

#: The encodings that are detected, in order of preference. Other code pages cannot be distinguished reliably.
ENCODING_NAMES = {"utf_8": "UTF-8", "utf_32": "UTF-32", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_SAMPLE_SIZE = 1 << 16
#: The default `threshold` of charset-normalizer. Cyrillic or CJK text that is decoded as Windows-1252 exceeds it.
_MAX_CHAOS = 0.2


def detect_encoding(path: Path) -> str:
    """Return a key of `ENCODING_NAMES`. If none matches, return UTF-8, whose decoding error has a line number."""
    # The library's threshold and ranking would select Windows-1252 for some valid UTF-8 with emoji.
    matches = from_bytes(_read_sample(path), cp_isolation=list(ENCODING_NAMES), threshold=math.inf)
    encodings = [match.encoding for match in matches if match.encoding != "cp1252" or match.chaos < _MAX_CHAOS]
    return min(encodings, key=list(ENCODING_NAMES).index, default="utf_8")


def _read_sample(path: Path) -> bytearray:
    """Return the first block that is not ASCII, extended to the end of a character. The file can exceed the memory."""
    with path.open("rb") as file:
        while (sample := bytearray(file.read(_SAMPLE_SIZE))) and sample.isascii():
            pass
        while not sample[-4:].isascii() and (code_unit := file.read(4)):
            sample += code_unit
    return sample


def validate_byte_order_mark(path: Path, name: str, encoding: str) -> None:
    """Raise an `InputError` for the file `name` if `encoding` would decode its byte-order mark as text."""
    with path.open("rb") as file:
        first_bytes = file.read(4)
    mark = next(filter(first_bytes.startswith, _BYTE_ORDER_MARKS), None)
    if mark and mark.decode(encoding, "replace") not in ("", "\ufeff"):
        reason = f"starts with the byte-order mark of {_BYTE_ORDER_MARKS[mark]}, so it is not {encoding}."
        raise InputError(name, f"{reason} Pass that `encoding`.")
