"""Compute the report's tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from hf_absa.io.saved_output import SavedRow
from hf_absa.report import ingestion, labels, periods, rates, ratings
from hf_absa.report.columns import CellParser, resolve_columns
from hf_absa.report.groups import group_aspects, read_groups
from hf_absa.report.labels import ANY_ASPECT, LISTED_COUNTS, REQUEST
from hf_absa.report.page import Report
from hf_absa.report.quotes import select_quotes
from hf_absa.report.rates import TOPIC
from hf_absa.report.store import IS_ANALYZED, ReviewStore, translate_storage_errors

DEFAULT_SCRIPTS = ("Latin",)
_MAX_NAMED_ENTRIES = 10


@translate_storage_errors()
def build_report(
    source: object,
    column_names: Sequence[str],
    text_columns: Sequence[str],
    rows: Iterable[SavedRow],
    *,
    by: str | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    rating_column: str | None = None,
    topic_names: Sequence[str] | None = None,
    groups: str | Path | None = None,
    default_groups: str | Path | None = None,
    scripts: Sequence[str] = DEFAULT_SCRIPTS,
    title: str = "What customers say",
) -> Report:
    """Build the report in one pass over the `rows` of `source`. `load_report` documents the options and the errors.

    `default_groups` is a groups file that applies only if the tuples have no topic or category.
    """
    requested_columns = {"by": by, "date_column": date_column, "rating_column": rating_column}
    columns = resolve_columns(source, column_names, text_columns, requested_columns)
    groups_path = groups or default_groups
    overrides = read_groups(Path(groups_path)) if groups_path else {}
    store, parser = ReviewStore(), CellParser(source, columns, date_order)
    has_topics = ingestion.insert_rows(store, source, rows, columns, parser, scripts)
    timeline = periods.assign_periods(store, parser.finish())
    notes = parser.notes
    if columns.by:
        ingestion.normalize_values(store)
    scale, outlier_count = ratings.infer_scale(store)
    if scale and outlier_count:
        notes.append(f"Ratings above {scale.maximum} in {columns.rating!r}, counted as unrated: {outlier_count:,}.")

    grouping = _select_grouping(store, has_topics, topic_names is not None, bool(groups))
    if grouping == "aspect":
        unmatched, is_regrouped = _group_by_aspect(store, overrides)
        subject = f"Entries of {Path(groups_path or '').name}"
    else:
        store.connection.execute(f'UPDATE mentions SET "group" = COALESCE({grouping}, ?)', [labels.NO_TOPIC])
        matched = set(store.query('SELECT DISTINCT "group" FROM mentions')["group"])
        unmatched, is_regrouped, subject = [name for name in topic_names or () if name not in matched], False, "Topics"
        if groups_path:
            advice = "" if groups else " Pass it as `groups` to report by aspect."
            notes.append(f"{Path(groups_path).name} is not used, because the report is by {grouping}.{advice}")
    if unmatched:
        names = ", ".join(repr(name[:60]) for name in unmatched[:_MAX_NAMED_ENTRIES])
        remaining_count = len(unmatched[_MAX_NAMED_ENTRIES:])
        notes.insert(
            0, f"{subject} that match no review: {names}{f' and {remaining_count:,} more' * bool(remaining_count)}."
        )
    store.index_topics()

    status_counts = dict(store.connection.execute("SELECT status, COUNT(*) FROM reviews GROUP BY 1").fetchall())
    total = sum(status_counts.get(status, 0) for status in labels.ANALYZED_STATUSES)
    counts = store.query(
        'SELECT "group", polarity, COUNT(*) AS reviews FROM review_topics GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2'
    )
    counts = rates.add_rates(counts.assign(total=total))
    is_union, is_request = counts["group"] == ANY_ASPECT, counts["polarity"] == REQUEST
    report = Report(
        title=title,
        source=Path(str(source)).name,
        columns=columns,
        scripts=scripts,
        store=store,
        grouping=grouping,
        groups_file=Path(groups_path).name if groups_path and is_regrouped else None,
        unmatched=unmatched,
        notes=notes,
        num_repeats=store.query_value(
            f"SELECT COUNT(digest) - COUNT(DISTINCT digest) FROM reviews WHERE {IS_ANALYZED}"
        ),
        coverage=pd.DataFrame(
            [(name, status_counts.get(name, 0)) for name in labels.STATUSES], columns=["status", "rows"]
        ),
        languages=_count_languages(store),
        unsupported_languages=store.query(
            "SELECT language, COUNT(*) AS rows FROM reviews WHERE status = ? GROUP BY 1 ORDER BY 2 DESC, 1",
            [labels.OTHER_LANGUAGE],
        ),
        overall=counts[is_union & ~is_request].reset_index(drop=True),
        aspects=counts[~is_union & ~is_request].reset_index(drop=True),
        requests=counts[~is_union & is_request].reset_index(drop=True),
        kinds=store.query(
            """SELECT "group", polarity, kind, COUNT(DISTINCT row) AS reviews FROM mentions
            WHERE kind NOT NULL AND "group" != ? GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3""",
            [labels.IGNORED],
        ),
        timeline=timeline,
        rating_scale=scale,
    )
    _add_topic_tables(report)
    return report


def _select_grouping(
    store: ReviewStore, has_topics: bool, has_topic_names: bool, has_groups: bool
) -> Literal["topic", "category", "aspect"]:
    """Prefer the caller's topics, then the caller's groups file, then the tuples' topics, then their categories."""
    if has_topic_names or (has_topics and not has_groups):
        return "topic"
    return "category" if not has_groups and store.query_value("SELECT COUNT(category) FROM mentions") else "aspect"


def _group_by_aspect(store: ReviewStore, overrides: Mapping[str, str]) -> tuple[list[str], bool]:
    """Set each mention's group. Return the keys of `overrides` that match nothing, and whether any had an effect."""
    counts = dict(store.connection.execute("SELECT aspect, COUNT(DISTINCT row) FROM mentions GROUP BY 1").fetchall())
    automatic_groups = group_aspects(counts, {})
    groups = group_aspects(counts, overrides) if overrides else automatic_groups
    store.map_column("mentions", "aspect", "group", groups)
    matched = {*counts, *automatic_groups.values()}
    return [aspect for aspect in overrides if aspect not in matched], groups != automatic_groups


def _count_languages(store: ReviewStore) -> pd.DataFrame:
    return store.query(
        f"""SELECT language, COUNT(*) AS rows, SUM({IS_ANALYZED}) AS analyzed, SUM(status = ?) AS with_opinion,
            SUM(row IN (SELECT row FROM review_topics WHERE "group" = ? AND polarity = 'negative')) AS with_complaint
        FROM reviews WHERE status != ? GROUP BY 1 ORDER BY 2 DESC, 1""",
        [labels.WITH_OPINION, ANY_ASPECT, labels.BLANK],
    )


def _add_topic_tables(report: Report) -> None:
    """Fill the tables that cover only the groups that the page lists."""
    store = report.store
    ranked = pd.concat([report.top(polarity, count) for polarity, count in LISTED_COUNTS.items()])[TOPIC]
    listed = pd.concat([ranked, *map(report.get_unranked, LISTED_COUNTS)])[TOPIC]
    report.quotes = select_quotes(store, listed)
    if report.rating_scale:
        report.ratings, report.agreement = ratings.compute_agreement(store, report.rating_scale)
        # A general verdict restates the rating, so holding it constant would hide a part of each topic's effect.
        report.rating_effects = ratings.compute_rating_effects(store, ranked[ranked["polarity"] != REQUEST])
    if report.top_topics.empty:
        return
    if report.columns.by:
        report.comparison = rates.compare_values(rates.add_rates(store.count_topics_by(report.top_topics, "value")))
    if report.timeline:
        topics = pd.concat([report.top_topics, listed]).drop_duplicates()
        report.period_trends = periods.compute_trends(store, topics, "period")
        report.period_changes = periods.compute_changes(store, report.period_trends, "period")
