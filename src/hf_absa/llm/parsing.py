"""Extract the answer from a language model's response."""

import json
import re
from contextlib import suppress
from typing import Any

REASONING_START, REASONING_END = "<think>", "</think>"


def extract_answer(response: str) -> str:
    """Return the text after the reasoning block, or an empty string if that block is not closed."""
    answer = response.rpartition(REASONING_END)[2]
    return "" if REASONING_START in answer else answer


def find_first_json(response: str, opening: str) -> Any:
    """Return the answer's first JSON value whose start matches the regular expression `opening`, or `None`."""
    answer = extract_answer(response)
    for match in re.finditer(opening, answer):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(answer, match.start())[0]
    return None
