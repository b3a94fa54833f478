"""Copy analysed rows into a `ReviewStore`, in one pass."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import regex

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import normalize_name
from hf_absa.io.output import COLUMN_KEY
from hf_absa.io.saved_output import SavedRow, has_valid_offsets
from hf_absa.report import labels
from hf_absa.report.columns import CellParser, Columns, get_cell
from hf_absa.report.store import IS_ANALYZED, OFFSET_KEYS, ReviewStore
from hf_absa.report.summary import normalize_term
from hf_absa.schema import POLARITIES, TERMS, SentimentTuple
from hf_absa.text.sentences import replace_surrogates

MAX_VALUES = 30
#: Shorter texts, such as "Great app", are identical by coincidence.
_MIN_DUPLICATE_LENGTH = 40
_LETTERS = regex.compile(r"[\p{L}\p{Mc}]+")
_INSERT_REVIEW = "INSERT OR IGNORE INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)"
_INSERT_MENTION = "INSERT INTO mentions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"


def compile_script_pattern(scripts: Sequence[str]) -> regex.Pattern[str]:
    try:
        return regex.compile("[" + "".join(rf"\p{{Script={name}}}" for name in scripts) + "]+")
    except regex.error:
        raise InvalidValueError(f"`scripts` must be Unicode script names such as Latin, not {scripts}.") from None


def insert_rows(
    store: ReviewStore,
    source: object,
    rows: Iterable[SavedRow],
    columns: Columns,
    parser: CellParser,
    scripts: Sequence[str],
) -> bool:
    """Insert each review, and the tuples of the supported ones. An implicit term is stored as `""`.

    A row number can repeat, as in a spreadsheet. Return whether any tuple has the key `topic`.

    Raises:
        InputError: A tuple has no polarity, or does not match its text.
    """
    connection, script_pattern = store.connection, compile_script_pattern(scripts)
    has_topics = False
    for row_number, cells, tuples, language, is_supported in rows:
        raw_texts = {name: format_cell(cells.get(name)) for name in columns.texts}
        mentions = [_build_mention(source, row_number, raw_texts, item) for item in tuples]
        has_topics = has_topics or any("topic" in item for item in tuples)
        texts = [replace_surrogates(text) for text in raw_texts.values()]
        status = _get_status(text := "".join(texts), bool(tuples), is_supported, script_pattern)
        if not connection.execute("SELECT 1 FROM reviews WHERE row = ?", [row_number]).fetchone():
            date, rating = parser.parse_row(row_number, cells)
            value = " ".join(get_cell(cells, columns.by).split()) or labels.NO_VALUE
            is_long = len(text) >= _MIN_DUPLICATE_LENGTH
            digest = hashlib.blake2b(text.encode(), digest_size=12).digest() if is_long else None
            review = status, language or labels.NO_LANGUAGE, get_cell(cells, columns.id), date, value, rating, digest
            connection.execute(_INSERT_REVIEW, (row_number, *review))
            text_rows = [(row_number, index, text) for index, text in enumerate(texts) if text]
            connection.executemany("INSERT INTO texts VALUES (?, ?, ?)", text_rows)
        if status == labels.WITH_OPINION:
            connection.executemany(_INSERT_MENTION, mentions)
    return has_topics


def normalize_values(store: ReviewStore) -> None:
    """Merge values that differ only in letter case, and pool all but the `MAX_VALUES` most frequent."""
    store.connection.create_function("normalize", 1, lru_cache(2**10)(normalize_name), deterministic=True)
    # The bare column `value` comes from the row with the maximum, so it is the most frequent surface form.
    surface_forms = store.connection.execute(
        f"""SELECT normalize(value), value, MAX(count) FROM (
            SELECT value, COUNT(*) AS count FROM reviews WHERE {IS_ANALYZED} GROUP BY value
        ) GROUP BY 1 ORDER BY SUM(count) DESC, 1 LIMIT {MAX_VALUES}"""
    )
    mapping = {key: value for key, value, _ in surface_forms}
    store.map_column("reviews", "normalize(value)", "value", mapping, labels.OTHER_VALUES)


def is_valid_tuple(texts: Mapping[str, str], item: SentimentTuple) -> bool:
    """Return whether `item` has a polarity, and its terms are at their offsets in its text column."""
    name = item.get(COLUMN_KEY) or next(iter(texts))
    return name in texts and has_valid_offsets(texts[name], [item]) and item.get("polarity") in POLARITIES


def _build_mention(source: object, row_number: int, texts: Mapping[str, str], item: SentimentTuple) -> tuple[Any, ...]:
    names = list(texts)
    name = item.get(COLUMN_KEY) or names[0]
    if not is_valid_tuple(texts, item):
        reason = f"a tuple has no polarity, or is not at its offsets in {name!r}. Was the file edited?"
        raise InputError(source, reason, row_number, "row")
    aspect, opinion = (normalize_term(item.get(term) or "") for term in TERMS)
    kind, topic, category = (get_cell(item, key) or None for key in ("kind", "topic", "category"))
    fields = aspect, opinion, item["polarity"], kind, item.get("score") or 0.0, topic, category
    return row_number, names.index(name), *fields, *map(item.get, OFFSET_KEYS)


def _get_status(text: str, has_tuples: bool, is_supported: bool | None, script_pattern: regex.Pattern[str]) -> str:
    """Return one of `STATUSES`. The script decides only if `is_supported` is `None`."""
    if is_supported is False and text.strip():
        return labels.OTHER_LANGUAGE
    if is_supported is None and not text.isascii():
        letters = "".join(_LETTERS.findall(text))
        if 2 * len(script_pattern.sub("", letters)) > len(letters):
            return labels.OTHER_SCRIPT
    return labels.WITH_OPINION if has_tuples else labels.NO_OPINION if text.strip() else labels.BLANK
