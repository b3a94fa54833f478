"""Convert a cell's value to JSON or to text, and escape spreadsheet formulas."""

import base64
import datetime
import json
import math
import re
from typing import Any

# Leading apostrophes match too, so that `unescape_formula` can distinguish the escape from the input's apostrophe.
_FORMULA_PATTERN = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_SIGNED_NUMBER_PATTERN = re.compile(r"[+-][0-9]+(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]+)?")


def convert_to_json(value: Any) -> Any:
    """Convert `value` to JSON types: dates to ISO 8601, bytes to Base64, NaN to null, and decimals to strings."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def format_cell(value: Any) -> str:
    """Format `value` as the text of a CSV cell.

    >>> [format_cell(value) for value in ("007", None, 4.5, datetime.date(2025, 1, 6), ["a"])]
    ['007', '', '4.5', '2025-01-06', '["a"]']
    """
    if type(value) in (str, int):
        return str(value)
    json_value = convert_to_json(value)
    if json_value is None:
        return ""
    return json_value if isinstance(json_value, str) else json.dumps(json_value, ensure_ascii=False)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) and not _SIGNED_NUMBER_PATTERN.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text) else text
