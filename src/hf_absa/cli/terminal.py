"""Print untrusted text without escape sequences, and library messages with options in place of parameters."""

import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import TextIO

#: The running command's flags by parameter name. The second flag of a boolean option is its negation.
COMMAND_FLAGS: ContextVar[Mapping[str, Sequence[str]]] = ContextVar("COMMAND_FLAGS")
_ALTERNATIVE_PATTERN = re.compile(r"[,;] or pass (?:its )?`(\w+)`(?: \([^)]*\))?")


def print_line(text: str, stream: TextIO | None = None) -> None:
    """Print one sanitised line to `stream` or standard output, replacing characters that it cannot encode."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    print(_remove_control_characters(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def print_message(message: str) -> None:
    """Print to standard error, replacing `name` or `name=value` in backticks with the command's option, if any."""
    # A shared reader may suggest a parameter for which this command has no option.
    flags = COMMAND_FLAGS.get({})
    message = _ALTERNATIVE_PATTERN.sub(lambda match: match[0] if match[1] in flags else "", message)
    print_line(re.sub(r"`(\w+)(?:=([^`]+))?`", _format_option, message), sys.stderr)


def print_note(note: str) -> None:
    print_message(f"Note: {note}")


def truncate_text(text: str, max_length: int) -> str:
    text = _remove_control_characters(text)
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def _format_option(match: re.Match[str]) -> str:
    flags, value = COMMAND_FLAGS.get({}).get(match[1]), match[2]
    if not flags:
        return match[0]
    if value == "False":
        return flags[1] if flags[1:] else match[0]
    return flags[0] if value in (None, "True") else " ".join((flags[0], value.strip("'\"")))


def _remove_control_characters(text: str) -> str:
    """Replace line breaks and tabs with spaces, and remove control, format and surrogate characters."""
    spaced = (" " if character.isspace() else character for character in text)
    return "".join(character for character in spaced if unicodedata.category(character) not in ("Cc", "Cf", "Cs"))
