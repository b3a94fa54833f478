"""Format the terminal summary of `analyze` and `report`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hf_absa.bundle import MULTILINGUAL_MODEL
from hf_absa.cli.terminal import truncate_text
from hf_absa.report import labels

if TYPE_CHECKING:
    from hf_absa.report.results import ReportTables
    from hf_absa.report.summary import Summary

_TITLES = {"positive": "Top praise", "negative": "Top complaints", labels.REQUEST: "Top requests"}
_MIN_NAME_WIDTH, _MAX_NAME_WIDTH = 24, 40
_NUM_OPINIONS = 3

#: A group's name, its review count, and its most frequent opinion terms.
_Entry = tuple[str, int, list[str]]


def format_summary(summary: "Summary", model: str | None) -> Iterator[str]:
    """Yield the lines for a run with `model`. If the run wrote a report, the counts are those of the page."""
    if summary.report:
        yield from format_report_summary(summary.report)
    else:
        yield from _format_rankings({polarity: _select_entries(summary, polarity) for polarity in _TITLES})
        yield from _format_coverage(
            summary.num_rows, summary.num_blank, summary.num_without_opinion, summary.unsupported_languages
        )
    if summary.unsupported_languages:
        yield from _format_language_advice(summary.unsupported_languages, model)


def format_report_summary(report: "ReportTables") -> Iterator[str]:
    """Yield the rankings and the row counts of `report`."""
    rankings = {
        polarity: [
            (group, count, [word for word, _ in report.get_opinions(group, polarity, _NUM_OPINIONS)])
            for table in (report.top(polarity, labels.NUM_HEADLINE_GROUPS), report.get_unranked(polarity))
            for group, count in zip(table["group"], table["reviews"], strict=True)
        ]
        for polarity in _TITLES
    }
    yield from _format_rankings(rankings)
    counts = dict(report.coverage.itertuples(index=False))
    languages = dict(report.unsupported_languages.itertuples(index=False))
    yield from _format_coverage(sum(counts.values()), counts[labels.BLANK], counts[labels.NO_OPINION], languages)
    if count := counts[labels.OTHER_SCRIPT]:
        yield f"{count:,} not counted, in scripts other than {' or '.join(report.scripts)}."


def _select_entries(summary: "Summary", polarity: str) -> list[_Entry]:
    from hf_absa.report.summary import MAX_ASPECTS

    entries = [(name or labels.NO_ASPECT, count, words) for name, count, words in summary.top(polarity, MAX_ASPECTS)]
    ranked = [entry for entry in entries if entry[0] not in labels.UNRANKED_GROUPS][: labels.NUM_HEADLINE_GROUPS]
    return ranked + [entry for group in labels.UNRANKED_GROUPS for entry in entries if entry[0] == group]


def _format_rankings(rankings: Mapping[str, list[_Entry]]) -> Iterator[str]:
    names = (truncate_text(entry[0], _MAX_NAME_WIDTH) for entries in rankings.values() for entry in entries)
    width = max([_MIN_NAME_WIDTH, *map(len, names)])
    for polarity, entries in rankings.items():
        if entries or polarity != labels.REQUEST:
            title = _TITLES[polarity]
            yield ""
            yield f"{title:<{width + 2}} {'Reviews':>7}  Usual words" if entries else f"{title}: none found"
        for name, review_count, opinions in entries:
            words = ", ".join(truncate_text(opinion, 24) for opinion in opinions)
            yield f"  {truncate_text(name, width):<{width}} {review_count:>7,}  {words}".rstrip()


def _format_coverage(
    row_count: int, blank_count: int, no_opinion_count: int, languages: Mapping[str, int]
) -> Iterator[str]:
    from hf_absa.text.languages import format_language_counts

    yield ""
    rows = f"{row_count:,} {'row' if row_count == 1 else 'rows'}"
    yield f"{rows}: {blank_count:,} blank, {no_opinion_count:,} with no opinion found."
    if languages:
        counts = format_language_counts(languages)
        yield f"{sum(languages.values()):,} not analyzed, in languages that the model does not read: {counts}."


def _format_language_advice(languages: Mapping[str, int], model: str | None) -> Iterator[str]:
    from hf_absa.report.summary import filter_multilingual_languages

    supported = [] if model in (None, MULTILINGUAL_MODEL) else filter_multilingual_languages(languages)
    for codes, advice in (
        (supported, f"omit --model, or pass --model {MULTILINGUAL_MODEL}"),
        (sorted(languages.keys() - supported), "translate them, or pass a --model that reads these languages"),
    ):
        if codes:
            rows = "them" if len(codes) == len(languages) else f"the rows in {', '.join(codes)}"
            yield f"To analyze {rows}, {advice}."
