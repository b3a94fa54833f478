"""JSON parsing with a limit on nesting, so that recursive code can process every parsed value."""

import json
from typing import Any

from hf_absa.errors import InvalidValueError

MAX_JSON_DEPTH = 200
DEPTH_MESSAGE = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep."
_DEFAULT_DECODER = json.JSONDecoder()


def parse_json(text: str, decoder: json.JSONDecoder = _DEFAULT_DECODER) -> Any:
    """Return the value of `text`.

    Raises:
        json.JSONDecodeError: If `text` is not JSON.
        InvalidValueError: If arrays and objects are nested more than `MAX_JSON_DEPTH` levels deep.
    """
    try:
        value = decoder.decode(text)
    except RecursionError:
        raise InvalidValueError(DEPTH_MESSAGE) from None
    validate_json_depth(text, value)
    return value


def validate_json_depth(text: str, value: Any) -> None:
    """Raise an `InvalidValueError` if `value`, which was parsed from `text`, exceeds `MAX_JSON_DEPTH`."""
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH and _compute_depth(value) > MAX_JSON_DEPTH:
        raise InvalidValueError(DEPTH_MESSAGE)


def _compute_depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return depth
