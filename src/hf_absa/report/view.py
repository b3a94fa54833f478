"""The template's view model: the rows of each section, as dictionaries."""

import re
from typing import Any

import pandas as pd

from hf_absa.report import charts, labels
from hf_absa.report.labels import ANY_ASPECT, UNRANKED_GROUPS
from hf_absa.report.rates import select_topic
from hf_absa.report.results import ReportTables
from hf_absa.report.summary import filter_multilingual_languages

Record = dict[str, Any]

_NUM_COMPARED_GROUPS = 7
_NUM_OPINIONS = 6
_NUM_ASPECTS = 6


class Page:
    """The sections of `report`. A topic's row has its `quotes`, `opinions`, `chart`, `change` and rating `effect`."""

    def __init__(self, report: ReportTables) -> None:
        self._report = report
        self.coverage = dict(report.coverage.itertuples(index=False))
        self.review_count = sum(self.coverage[status] for status in labels.ANALYZED_STATUSES)
        self.languages = _to_records(report.languages)
        self.multilingual_languages = filter_multilingual_languages(list(report.unsupported_languages["language"]))
        self.period_totals = {row["period"]: row["total"] for row in _to_records(report.period_trends)}
        self.has_trends = bool(report.timeline and self.period_totals and len(report.timeline.charted_keys) > 1)
        self.changes = _merge_changes(report.period_changes)
        self.ratings = _to_records(report.ratings)
        self.agreement = {row["measure"]: row for row in _to_records(report.agreement)}

        self.overall = {
            row["polarity"]: self._build_topic(row)
            for row in _to_records(report.overall)
            if row["polarity"] in labels.RANKED_POLARITIES
        }
        self.ranked, self.unranked, self.unlisted_counts = {}, {}, {}
        for polarity, count in labels.LISTED_COUNTS.items():
            table = report.top(polarity, len(report.aspects))
            self.ranked[polarity] = list(map(self._build_topic, _to_records(table.head(count))))
            self.unranked[polarity] = list(map(self._build_topic, _to_records(report.get_unranked(polarity))))
            self.unlisted_counts[polarity] = max(0, len(table) - count)
        #: The complaints that have a section with a chart and quotes.
        self.detailed = self.ranked["negative"][: labels.NUM_HEADLINE_GROUPS] + self.unranked["negative"]
        self.anchors = {row["group"]: f"group-{index}" for index, row in enumerate(self.detailed)}

    def find_topic(self, group: str, polarity: str) -> Record | None:
        table = self._report.requests if polarity == labels.REQUEST else self._report.aspects
        return next(iter(_to_records(select_topic(table, group, polarity))), None)

    def get_aspects(self, group: str) -> list[str]:
        """Return the most frequent aspects of the complaints in `group`."""
        sql = """SELECT aspect FROM mentions WHERE "group" = ? AND polarity = 'negative' AND aspect != ''
            GROUP BY 1 ORDER BY COUNT(DISTINCT row) DESC, 1 LIMIT ?"""
        return list(self._report.store.query(sql, (group, _NUM_ASPECTS))["aspect"])

    def count_ignored_aspects(self) -> int:
        sql = 'SELECT COUNT(DISTINCT aspect) FROM mentions WHERE "group" = ?'
        return self._report.store.connection.execute(sql, [labels.IGNORED]).fetchone()[0]

    def has_implicit_aspects(self) -> bool:
        return bool(self._report.store.query_value("SELECT EXISTS (SELECT 1 FROM mentions WHERE aspect = '')"))

    def select_effects(self, polarity: str) -> list[Record]:
        """Return the topics that have an estimated effect on the rating, the largest in their direction first."""
        rows = [row for row in self.ranked[polarity] if row["effect"]]
        return sorted(rows, key=lambda row: row["effect"]["effect"], reverse=polarity == "positive")

    def build_comparison(self, polarity: str) -> tuple[list[str], list[list[Record]]]:
        """Return the selected groups, and a row of cells per value. A cell's `heat` is from 0 to 1 in its column."""
        table = self._report.comparison
        significant_groups = set(table.loc[table["beyond_chance"] & (table["polarity"] == polarity), "group"])
        top_groups = list(self._report.top(polarity)["group"])
        selected = sorted(top_groups, key=lambda group: group not in significant_groups)[:_NUM_COMPARED_GROUPS]
        groups = [ANY_ASPECT, *(group for group in top_groups if group in selected)]
        rows: dict[str, list[Record]] = {}
        for group in groups:
            cells = _to_records(select_topic(table, group, polarity))
            # The lower confidence bound keeps one review in a small sample from getting the darkest cell.
            scale = max(cells, key=lambda cell: cell["low"])["share"] or 1
            for cell in cells:
                rows.setdefault(cell["value"], []).append(cell | {"heat": cell["low"] / scale})
        pooled_values = {labels.NO_VALUE, labels.OTHER_VALUES}
        is_numeric = all(value in pooled_values or re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", value) for value in rows)

        def get_sort_key(value: str) -> tuple[bool, float]:
            is_pooled = value in pooled_values
            return is_pooled, float(value) if is_numeric and not is_pooled else -rows[value][0]["total"]

        return groups, [rows[value] for value in sorted(rows, key=get_sort_key)]

    def find_elevated_complaints(self) -> list[Record]:
        """Return the comparison's ranked complaints whose rate is significantly higher, the most significant first."""
        cells = filter(_is_ranked_complaint, _to_records(self._report.comparison))
        elevated = (cell for cell in cells if cell["beyond_chance"] and cell["share"] > cell["share_elsewhere"])
        return sorted(elevated, key=lambda cell: cell["p_value"])

    def _build_topic(self, row: Record) -> Record:
        report, topic = self._report, (row["group"], row["polarity"])
        changes = [change for change in self.changes if (change["group"], change["polarity"]) == topic]
        effects = _to_records(select_topic(report.rating_effects, *topic)) if report.rating_scale else []
        chart = None
        if self.has_trends and report.timeline:
            chart = charts.build_trend_chart(select_topic(report.period_trends, *topic), report.timeline)
        return row | {
            "quotes": _to_records(select_topic(report.quotes, *topic)),
            "opinions": report.get_opinions(*topic, _NUM_OPINIONS),
            "chart": chart,
            "change": min(changes, key=lambda change: change["value"] is not None, default=None),
            "effect": next((effect for effect in effects if effect["effect"] is not None), None),
        }


def _to_records(table: pd.DataFrame) -> list[Record]:
    """Return the rows with Python scalars, and `None` for a missing value."""
    return [
        {name: None if pd.isna(value) else value for name, value in row.items()} for row in table.to_dict("records")
    ]


def _merge_changes(changes: pd.DataFrame) -> list[Record]:
    """Return one entry per topic and direction: the overall change if any, with the other values under `by_value`."""
    entries: dict[tuple[str, str, bool], Record] = {}
    for row in sorted(_to_records(changes), key=lambda row: row["value"] is not None):
        is_increase = row["share"] > row["share_before"]
        row |= {"is_increase": is_increase, "magnitude": abs(row["share"] - row["share_before"]), "by_value": []}
        entry = entries.setdefault((row["group"], row["polarity"], is_increase), row)
        if entry is not row:
            entry["by_value"].append(row | {"is_larger": row["magnitude"] > 1.5 * entry["magnitude"]})
    return sorted(entries.values(), key=lambda row: (row["is_mix"], not _is_ranked_complaint(row), row["p_value"]))


def _is_ranked_complaint(row: Record) -> bool:
    return row["polarity"] == "negative" and row["group"] not in (ANY_ASPECT, *UNRANKED_GROUPS)
