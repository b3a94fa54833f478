"""The benchmark files whose tuples have categories: MEMD, ACOS, ASQP and TASD."""

import json
from pathlib import Path

from hf_absa.data.formats import aste_lines
from hf_absa.data.formats.token_tags import Rows, get_token_span
from hf_absa.data.raw_records import parse_polarity
from hf_absa.schema import TERMS, find_closest_pair, make_tuple, project_to_task
from hf_absa.text.term_search import find_term

_ACOS_POLARITIES = {"0": "negative", "1": "neutral", "2": "positive"}


def read_memd(path: Path) -> Rows:
    """Read a JSON list of sentences with end-exclusive token spans."""
    for row in json.loads(path.read_text(encoding="utf-8")):
        text, tuples = row["raw_words"], []
        for quad in row["quadruples"]:
            spans = (get_token_span(text, quad[term]["from"], quad[term]["to"] - 1) for term in TERMS)
            polarity = parse_polarity(quad["sentiment"])
            tuples.append(make_tuple(text, *spans, category=quad["category"], polarity=polarity))
        yield text, tuples


def read_acos(path: Path) -> Rows:
    """Read the text and one column per quad, as `10,11 FOOD#QUALITY 2 -1,-1`. Token spans are end-exclusive."""
    for line in filter(str.strip, path.read_text(encoding="utf-8").split("\n")):
        text, *quads = line.rstrip().split("\t")
        tuples = []
        for aspect, category, polarity, opinion in map(str.split, quads):
            ranges = (map(int, indices.split(",")) for indices in (aspect, opinion))
            # One label has the empty span 3,3, which is read as implicit.
            spans = (get_token_span(text, start, end - 1) if start < end else None for start, end in ranges)
            tuples.append(make_tuple(text, *spans, category=category, polarity=_ACOS_POLARITIES[polarity]))
        yield text, tuples


def read_string_lines(path: Path) -> Rows:
    """Read ASQP or TASD, which have no offsets. A repeated term resolves to the occurrence nearest the other term."""
    for text, labels in aste_lines.read_benchmark(path):
        tuples = []
        for label in labels:
            occurrences = ([] if label.get(term, "NULL") == "NULL" else find_term(text, label[term]) for term in TERMS)
            spans = find_closest_pair(*occurrences)
            item = make_tuple(text, *spans, category=label["category"], polarity=label["polarity"])
            tuples.append(item if "opinion" in label else project_to_task(item, "tasd"))
        yield text, tuples
