"""A temporary SQLite database of a report's reviews and tuples, so that memory does not grow with the row count."""

import sqlite3
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from hf_absa.report.labels import ANALYZED_STATUSES, ANY_ASPECT, BLANK, IGNORED, REQUEST

#: The SQL condition on `reviews` that selects the denominator of a share.
IS_ANALYZED = f"status IN {ANALYZED_STATUSES}"
OFFSET_KEYS = ("aspect_start", "aspect_end", "opinion_start", "opinion_end")
#: A multiplicative hash. The first rows in its order are a deterministic sample that is spread over the file.
_SAMPLE_KEY = "row * 2654435761 % 4294967296"
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -16000;
CREATE TABLE reviews (row INTEGER PRIMARY KEY, status, language, id, date, value, rating, digest, month, period);
CREATE TABLE texts (row, text_index, text, PRIMARY KEY (row, text_index));
CREATE TABLE mentions (
    mention_id INTEGER PRIMARY KEY, row, text_index, aspect, opinion, polarity, kind, score, topic, category,
    {", ".join(OFFSET_KEYS)}, "group"
);
-- One row per review, group and polarity, with its highest-scoring mention.
CREATE TABLE review_topics (
    "group", polarity, sample_key, row, mention_id, month, period, value, rating,
    PRIMARY KEY ("group", polarity, sample_key)
) WITHOUT ROWID;
"""
_CONDITIONS = {
    "period": "period = :period",
    "since": "period >= :since",
    "before": "period < :before",
    "month": "month = :month",
    "value": "value = :value",
    "min_rating": "rating >= :min_rating",
    "max_rating": "rating <= :max_rating",
    "opinion": """row IN (
        SELECT row FROM mentions WHERE "group" = :group AND :polarity IN (polarity, kind) AND opinion = :opinion
    )""",
    "status": "status = :status",
    "language": f"language = :language AND status != '{BLANK}'",
}
FILTER_NAMES = tuple(_CONDITIONS)
_STORAGE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class ReviewStore:
    """The database. SQLite deletes its file when the store is garbage-collected or the process ends.

    Attributes:
        connection: The connection, which any thread may use.
    """

    def __init__(self) -> None:
        self.connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.connection.close)
        self.connection.executescript(_SCHEMA)

    def __reduce__(self) -> tuple[Any, ...]:
        return ReviewStore, (), self.connection.serialize()

    def __setstate__(self, state: bytes) -> None:
        self.connection.deserialize(state)

    def query(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> pd.DataFrame:
        return pd.read_sql_query(sql, self.connection, params=parameters)

    def query_value(self, sql: str) -> Any:
        return self.connection.execute(sql).fetchone()[0]

    def map_column(self, table: str, source: str, target: str, mapping: Mapping[Any, str], default: Any = None) -> None:
        """Set the column `target` to the entry of `mapping` for the SQL expression `source`, or to `default`."""
        self.connection.create_function("look_up", 1, lambda key: mapping.get(key, default))
        self.connection.execute(f'UPDATE {table} SET "{target}" = look_up({source})')
        self.connection.create_function("look_up", 1, None)

    def index_topics(self) -> None:
        """Fill `review_topics` from the final groups, periods and values."""
        for group in ('"group"', ":any"):
            for polarity, condition in (("polarity", "TRUE"), (":request", "kind = :request")):
                # With MAX, SQLite takes the bare column `mention_id` from the row that has the maximum.
                self.connection.execute(
                    f"""INSERT OR IGNORE INTO review_topics
                    SELECT name, label, {_SAMPLE_KEY}, row, mention_id, month, period, value, rating FROM (
                        SELECT {group} AS name, {polarity} AS label, row, mention_id, MAX(score) FROM mentions
                        WHERE "group" != :ignored AND {condition} GROUP BY row, name, label
                    ) JOIN reviews USING (row) ORDER BY 1, 2, 3""",
                    {"any": ANY_ASPECT, "request": REQUEST, "ignored": IGNORED},
                )
        self.connection.execute('CREATE INDEX mentions_by_group ON mentions ("group")')
        self.connection.commit()

    def count_topics_by(self, topics: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """Count the `reviews` of each of `topics`, and the `total`, for each non-null combination of `keys`."""
        names = ", ".join(keys)
        totals = self.query(f"SELECT {names}, COUNT(*) AS total FROM reviews WHERE {IS_ANALYZED} GROUP BY {names}")
        totals = totals.dropna()
        sql = f'SELECT {names}, COUNT(*) FROM review_topics WHERE "group" = ? AND polarity = ? GROUP BY {names}'
        rows = []
        for topic in zip(topics["group"], topics["polarity"], strict=True):
            counts = {row[:-1]: row[-1] for row in self.connection.execute(sql, topic)}
            rows += [(*topic, *row[:-1], counts.get(row[:-1], 0), row[-1]) for row in totals.itertuples(False, None)]
        return pd.DataFrame(rows, columns=["group", "polarity", *keys, "reviews", "total"])

    def select_reviews(
        self, group: str | None, polarity: str | None, filters: Mapping[str, Any], limit: int | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yield the matching reviews in sample order, each with `text` and, if `group` is given, its best mention.

        Without `group`, only analysed reviews match, unless `filters` has `status` or `language`.
        """
        conditions = [_CONDITIONS[name] for name in filters]
        if group is None:
            conditions.append("TRUE" if filters.keys() & {"status", "language"} else IS_ANALYZED)
            selection = f"SELECT row, NULL AS mention_id, {_SAMPLE_KEY} AS sample_key FROM reviews"
        else:
            conditions.append('"group" = :group AND polarity = :polarity')
            join = " JOIN (SELECT row, status, language FROM reviews) USING (row)"
            needs_join = bool(filters.keys() & {"status", "language"})
            selection = f"SELECT row, mention_id, sample_key FROM review_topics{join * needs_join}"
        cursor = self.connection.execute(
            f"""SELECT selection.row, id, date, month, period, value, rating, language, status,
                aspect, opinion, polarity, kind, score, {", ".join(OFFSET_KEYS)}, texts.text AS cell,
                (SELECT GROUP_CONCAT(text, CHAR(10)) FROM texts WHERE row = selection.row) AS text
            FROM ({selection} WHERE {" AND ".join(conditions)} ORDER BY sample_key LIMIT :limit) AS selection
            JOIN reviews USING (row) LEFT JOIN mentions USING (mention_id)
            LEFT JOIN texts ON texts.row = mentions.row AND texts.text_index = mentions.text_index
            ORDER BY sample_key""",
            {"group": group, "polarity": polarity, "limit": -1 if limit is None else limit, **filters},
        )
        names = [column[0] for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Raise an `OSError` if SQLite cannot write its temporary file."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(_STORAGE_ERRORS):
            raise
        advice = "Set TMPDIR to a directory with more free space."
        raise OSError(f"Cannot write the report's temporary database: {error}. {advice}") from error
