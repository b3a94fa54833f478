"""Read and write JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hf_absa.errors import InputError
from hf_absa.io.cells import convert_to_json
from hf_absa.io.json_stream import DECODER, JsonValue
from hf_absa.io.output import LANGUAGE_COLUMNS, TUPLES_COLUMN, OutputTable
from hf_absa.io.rows import InputFile
from hf_absa.text.json_parsing import parse_json

_FORMAT_ADVICE = "JSON Lines requires one complete object per line. Rename other JSON to .json."
# JSON allows these unescaped, but UTF-8 cannot encode a lone surrogate, and some parsers split lines at the others.
_ESCAPE_PATTERN = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def read_json_lines(file: InputFile) -> Iterator[JsonValue]:
    """Yield the object on each non-empty line, or raise an `InputError` with the line number."""
    for line_number, line in enumerate(file.read_lines(), 1):
        if not (raw_json := line.strip()):
            continue
        try:
            value = parse_json(raw_json, DECODER)
        except json.JSONDecodeError as error:
            reason = f"not valid JSON at character {error.pos + 1} ({error.msg}). {_FORMAT_ADVICE}"
            raise InputError(file, reason, line_number) from error
        except ValueError as error:
            raise InputError(file, str(error), line_number) from error
        if not isinstance(value, dict):
            raise InputError(file, f"not a JSON object. {_FORMAT_ADVICE}", line_number)
        yield JsonValue(line_number, raw_json, value)


def write_json_lines(path: Path, table: OutputTable) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    language_column, supported_column = table.resolve_column_names(LANGUAGE_COLUMNS)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row, (tuples, language, is_supported) in table.results:
            input_json = row.raw_json or encode(convert_to_json(row.columns))
            added_json = encode({language_column: language, supported_column: is_supported, TUPLES_COLUMN: tuples})
            line = f"{input_json[:-1]}, {added_json[1:]}" if row.columns else added_json
            file.write(_ESCAPE_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n")
