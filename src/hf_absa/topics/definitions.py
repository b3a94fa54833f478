"""Topics, and the files that list them."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.files import write_atomically
from hf_absa.io.cells import escape_formula, format_cell, unescape_formula
from hf_absa.io.columns import MissingColumnError, find_columns, format_choices, normalize_name
from hf_absa.io.tables import open_table
from hf_absa.schema import GENERAL_TOPIC

MAX_TOPIC_COUNT = 1000
MAX_TOPIC_LENGTH = 2000
#: Separates the example phrases of a description.
PHRASE_SEPARATOR = ";"
_POLARITIES = ("negative", "positive")


class Topic(NamedTuple):
    """A topic.

    Attributes:
        name: The value of a tuple's `topic` key.
        description: A few words on what it covers, or example phrases separated by semicolons.
        polarity: `positive` restricts it to positive tuples, and `negative` to all others.
    """

    name: str
    description: str = ""
    polarity: str | None = None

    def get_texts(self) -> list[str]:
        """Return the texts whose mean embedding represents the topic.

        >>> Topic("late", "Delivery time").get_texts(), Topic("late", "took hours; never came").get_texts()
        (['late: delivery time'], ['late', 'took hours', 'never came'])
        """
        name, description = self.name.replace("_", " ").lower(), self.description.lower()
        if PHRASE_SEPARATOR in description:
            return list(dict.fromkeys(filter(None, map(str.strip, [name, *description.split(PHRASE_SEPARATOR)]))))
        return [f"{name}: {description}" if description and description != name else name]


GENERAL = Topic(GENERAL_TOPIC, "The product or company as a whole, with no specific cause")


def validate_topics(topics: Sequence[Topic]) -> list[Topic]:
    """Return `topics` without exact repetitions. Raise an `InvalidValueError` for a conflict or an exceeded limit."""
    by_name: dict[str, Topic] = {}
    for topic in topics:
        if not topic.name.strip():
            raise InvalidValueError(f"the topic with the description {topic.description[:40]!r} has no name.")
        if len(topic.name) + len(topic.description) > MAX_TOPIC_LENGTH:
            raise InvalidValueError(f"the topic {topic.name[:40]!r} has more than {MAX_TOPIC_LENGTH:,} characters.")
        if topic.polarity not in (None, *_POLARITIES):
            raise InvalidValueError(f"the polarity of {topic.name!r} must be negative, positive or empty.")
        if by_name.setdefault(topic.name.casefold(), topic)[1:] != topic[1:]:
            advice = f"Use one row, and separate its descriptions with {PHRASE_SEPARATOR!r}."
            raise InvalidValueError(f"the topic {topic.name!r} is defined twice. {advice}")
    if not 0 < len(by_name) <= MAX_TOPIC_COUNT:
        raise InvalidValueError(f"expected 1 to {MAX_TOPIC_COUNT:,} topics, but found {len(by_name):,}.")
    return list(by_name.values())


def read_topics(path: str | Path) -> list[Topic]:
    """Read a table with the columns `topic` and optionally `description` and `polarity`, or one name per line.

    Raises:
        InputError: If the file is missing or malformed, or its topics are invalid.
    """
    path = Path(path).absolute()  # A relative path could be mistaken for a Hub dataset.
    try:
        topics = list(_read_table(path))
    except MissingColumnError as error:
        suffix = path.suffix.lower()
        if not (suffix == ".txt" or (suffix in (".csv", ".tsv") and len(error.names) == 1)):
            raise InputError(path, f"needs a column 'topic', but has {format_choices(error.names)}.") from None
        topics = [Topic(row.text.strip()) for row in open_table(path, format="text") if row.text.strip()]
    try:
        return validate_topics(topics)
    except InvalidValueError as error:
        raise InputError(path, str(error)) from None


def _read_table(path: Path) -> Iterable[Topic]:
    table = open_table(path, "topic", has_single_header=True)
    columns = [next(iter(find_columns(table.names, name)), None) for name in ("description", "polarity")]
    for row in table:
        cells = [row.text, *(format_cell(row.columns.get(column)) if column else "" for column in columns)]
        name, description, polarity = (unescape_formula(cell).strip() for cell in cells)
        if name or description:
            yield Topic(name, description, normalize_name(polarity) or None)


def serialize_topics(topics: Sequence[Topic]) -> bytes:
    """Return `topics` as a CSV file that `read_topics` and spreadsheets open."""
    rows = [Topic("topic", "description", "polarity"), *topics]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([escape_formula(cell or "") for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def write_topics(path: str | Path, topics: Sequence[Topic]) -> None:
    """Write `topics` to the CSV file `path`, atomically."""
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(serialize_topics(topics))
