"""PyABSA's two training formats, in which a sentence is repeated for each of its aspects.

- APC: three lines per aspect, which are the sentence with `$T$` for the aspect, the aspect, and the polarity.
- ATEPC: `token tag polarity` lines, and a blank line after each sentence. Each copy of a sentence has the polarity of
  one aspect, and a padding value on all other tokens.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path

from hf_absa.data.raw_records import RawRecord
from hf_absa.data.splits import parse_split
from hf_absa.errors import InputError
from hf_absa.io.rows import InputFile
from hf_absa.schema import Span, make_tuple

#: PyABSA's own APC datasets also end in .seg, .raw, .dat or .txt.
SUFFIXES = (".apc", ".atepc", ".seg", ".raw", ".dat")
_PLACEHOLDER = "$T$"
_PADDING_VALUES = ("-100", "-999")
_TOKEN_LINE = re.compile(r"(.*?)\s*(?<!\S)(O|[BI]-ASP)\s+(\S+)", re.IGNORECASE)


def has_placeholder(file: InputFile) -> bool:
    return _PLACEHOLDER in next(filter(str.strip, file.read_lines()), "")


def find_split_files(paths: list[Path]) -> list[tuple[str, Path]]:
    """Return the files with a split in their name, such as `shop.train.txt.atepc`, except those that PyABSA derived."""
    files = []
    for path in paths:
        words, suffix = re.findall(r"[a-z]+", path.name.lower()), path.suffix.lower()
        is_derived = "augment" in words or "ignore" in words or (suffix == ".atepc" and path.with_suffix("") in paths)
        splits = set(filter(None, map(parse_split, words)))
        if suffix in SUFFIXES and len(splits) == 1 and not is_derived:
            files.append((splits.pop(), path))
    return files


def read_apc(file: InputFile) -> list[RawRecord]:
    entries: list[tuple[int, list[str]]] = []
    for number, line in enumerate(file.read_lines(), 1):
        if _PLACEHOLDER in line:
            entries.append((number, []))
        if line.strip():
            if not entries:
                raise InputError(file, f"an APC file starts with a sentence that contains {_PLACEHOLDER}.", number)
            entries[-1][1].append(" ".join(line.split()))
    return [_parse_apc_entry(f"{file}, line {number}", lines) for number, lines in entries]


def _parse_apc_entry(location: str, lines: list[str]) -> RawRecord:
    if len(lines) != 3:
        # The entry's text is unknown, so `skip_errors` could not exclude its other aspects.
        reason = (
            f"an entry has 3 lines (a sentence with {_PLACEHOLDER}, the aspect and the polarity), not {len(lines)}."
        )
        raise InputError(location, reason)
    template, aspect, polarity = lines
    text, start = template.replace(_PLACEHOLDER, aspect), template.index(_PLACEHOLDER)
    item = make_tuple(text, Span(start, start + len(aspect)), None, polarity=polarity)
    return RawRecord(location, text, [item], is_partial=True)


def read_atepc(file: InputFile) -> list[RawRecord]:
    """Return one record per distinct sentence, whose text is its tokens joined by spaces."""
    sentences: dict[str, tuple[RawRecord, dict[tuple[Span, str], None]]] = {}
    for number, tokens in _read_token_blocks(file):
        text = " ".join(token for token, _, _ in tokens)
        _, aspects = sentences.setdefault(text, (RawRecord(f"{file}, line {number}", text), {}))
        aspects.update(dict.fromkeys(_find_aspects(tokens)))
    for record, aspects in sentences.values():
        labelled = [(span, polarity) for span, polarity in aspects if polarity not in _PADDING_VALUES]
        record.tuples = [make_tuple(record.text, span, None, polarity=polarity) for span, polarity in sorted(labelled)]
        for span, _ in aspects:
            if not any(span.overlaps(other) for other, _ in labelled):
                aspect = record.text[span.start : span.end]
                record.add_error(f"the aspect {aspect!r} has no polarity in any copy of the sentence.")
    return [record for record, _ in sentences.values()]


def _read_token_blocks(file: InputFile) -> Iterator[tuple[int, list[tuple[str, str, str]]]]:
    """Yield each sentence's first line number, and the text, tag and polarity of its tokens."""
    lines = ((number, line.strip()) for number, line in enumerate(file.read_lines(), 1))
    for block in (list(group) for has_text, group in groupby(lines, lambda pair: bool(pair[1])) if has_text):
        tokens = []
        for number, line in block:
            if not (match := _TOKEN_LINE.fullmatch(" ".join(line.split()))):
                raise InputError(file, "expected a token, a tag (O, B-ASP or I-ASP) and a polarity.", number)
            if match[1]:  # A token that is a Unicode space has been stripped.
                tokens.append((match[1], match[2].upper(), match[3]))
        yield block[0][0], tokens


def _find_aspects(tokens: list[tuple[str, str, str]]) -> list[tuple[Span, str]]:
    aspects: list[tuple[Span, str]] = []
    starts = accumulate((len(token) + 1 for token, _, _ in tokens), initial=0)
    for start, (token, tag, polarity) in zip(starts, tokens, strict=False):
        is_continuation = tag == "I-ASP" and aspects and aspects[-1][0].end == start - 1 and aspects[-1][1] == polarity
        if tag != "O":
            aspects.append((Span(aspects.pop()[0].start if is_continuation else start, start + len(token)), polarity))
    return aspects
