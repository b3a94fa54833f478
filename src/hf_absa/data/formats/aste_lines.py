"""Lines of the form `text####labels`, with one of three kinds of labels.

- ASTE-V2 and DMASTE: `[([1, 2], [4], 'POS')]`. Only a term's first and last token index are read.
- ASQP and TASD: `[['soup', 'food quality', 'positive', 'hot']]`. TASD has no opinion.
- ASTE-V1: `soup=T-POS ...####hot=S ...`. `T-POS` is paired with `S`, `TT-POS` with `SS`, and so on.
"""

import re
from ast import literal_eval
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from hf_absa.data.formats.token_tags import Rows, get_token_span, parse_tags
from hf_absa.data.raw_records import RawRecord, parse_polarity
from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.rows import InputFile
from hf_absa.schema import Span, make_tuple

_LABELLED_LINE = re.compile(r"(.*?)####(?:(\[.*\])(?:####.*)?|(\S+=.*)####(\S+=.*))")


def has_labelled_lines(file: InputFile) -> bool:
    return bool(_LABELLED_LINE.fullmatch(next(filter(str.strip, file.read_lines()), "").rstrip()))


def read_records(file: InputFile) -> list[RawRecord]:
    return [
        _parse_line(f"{file}, line {number}", line) for number, line in enumerate(file.read_lines(), 1) if line.strip()
    ]


def read_benchmark(path: Path) -> Rows:
    for record in read_records(InputFile(path, str(path))):
        if record.has_error:
            raise InputError(record.location, record.issues[0].message)
        yield record.text, [item | {"polarity": parse_polarity(item["polarity"])} for item in record.tuples]


def _parse_line(location: str, line: str) -> RawRecord:
    match = _LABELLED_LINE.fullmatch(line.rstrip())
    record = RawRecord(location, match[1] if match else line)
    try:
        if not match:
            raise InvalidValueError("there are none after ####")
        if match[2]:
            record.tuples = [_parse_label(record.text, label) for label in literal_eval(match[2])]
        else:
            record.tuples = [
                make_tuple(record.text, aspect, opinion, polarity=aspect_tag.partition("-")[2])
                for aspect_tag, aspect in _find_tag_runs(record.text, match[3])
                for opinion_tag, opinion in _find_tag_runs(record.text, match[4])
                if aspect_tag.index("-") == len(opinion_tag)
            ]
    except IndexError:
        record.add_error("invalid offsets: a token index is out of range.")
    except (ValueError, SyntaxError, TypeError, KeyError, MemoryError, RecursionError) as error:
        record.add_error(f"cannot parse the labels ({error}).")
    return record


def _parse_label(text: str, label: Any) -> dict[str, Any]:
    if not isinstance(label, list | tuple) or len(label) not in (3, 4):
        raise InvalidValueError(f"{label!r} is neither a triplet nor a quad")
    if isinstance(label[0], str):
        return dict(zip(("aspect", "category", "polarity", "opinion"), label, strict=False))
    aspect, opinion, polarity = label
    spans = (get_token_span(text, indices[0], indices[-1]) for indices in (aspect, opinion))
    return make_tuple(text, *spans, polarity=polarity)


def _find_tag_runs(text: str, tagged_text: str) -> Iterator[tuple[str, Span | None]]:
    for tag, run in groupby(enumerate(parse_tags(text, tagged_text, "=")), key=lambda pair: pair[1]):
        if tag != "O":
            indices = [index for index, _ in run]
            yield tag, get_token_span(text, indices[0], indices[-1])
