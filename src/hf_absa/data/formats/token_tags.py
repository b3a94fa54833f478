r"""Token indices and tags as character spans, and the `word\B word\I word\O` tags of GTS and TOWE."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hf_absa.errors import InvalidValueError
from hf_absa.schema import SentimentTuple, Span, make_tuple

#: The text and tuples of each row of a benchmark file.
Rows = Iterator[tuple[str, list[SentimentTuple]]]


def get_token_span(text: str, first: int, last: int) -> Span | None:
    """Return the span of the whitespace-separated tokens `first` to `last`, inclusive. A negative index is implicit."""
    tokens = [match.span() for match in re.finditer(r"\S+", text)]
    return None if first < 0 else Span(tokens[first][0], tokens[last][1])


def parse_tags(text: str, tagged_text: str, separator: str) -> list[str]:
    tags = [token.rpartition(separator)[2] for token in tagged_text.split()]
    if len(tags) != len(text.split()):
        raise InvalidValueError(f"there are {len(tags)} tags for the {len(text.split())} tokens of {text!r}")
    return tags


def read_gts(path: Path) -> Rows:
    """Read a JSON list of sentences, in which each entry tags one aspect and all of its opinions."""
    for row in json.loads(path.read_text(encoding="utf-8")):
        text, tuples = row["sentence"], []
        for entry in row["triples"]:
            tuples += _pair_terms(text, entry["target_tags"], entry["opinion_tags"], polarity=entry["sentiment"])
        yield text, tuples


def read_towe(path: Path) -> Rows:
    """Read a header and one line per aspect, with no polarity. A sentence's lines need not be adjacent."""
    sentences: dict[tuple[str, str], list[SentimentTuple]] = {}
    for line in filter(str.strip, path.read_text(encoding="utf-8").split("\n")[1:]):
        sentence_id, text, aspect_tags, opinion_tags = line.split("\t")
        sentences.setdefault((sentence_id, text), []).extend(_pair_terms(text, aspect_tags, opinion_tags))
    return ((text, tuples) for (_, text), tuples in sentences.items())


def _pair_terms(text: str, aspect_tags: str, opinion_tags: str, **labels: str) -> list[SentimentTuple]:
    runs = (re.finditer("BI*", "".join(parse_tags(text, tags, "\\"))) for tags in (aspect_tags, opinion_tags))
    aspects, opinions = ([get_token_span(text, run.start(), run.end() - 1) for run in matches] for matches in runs)
    return [make_tuple(text, aspect, opinion, **labels) for aspect in aspects for opinion in opinions]
