"""The `Report` class, which renders its tables as an HTML page. The templates escape every value."""

import jinja2

from hf_absa.io.output import FORMAT_VERSION
from hf_absa.report import charts, labels, periods, ratings, review_lists
from hf_absa.report.results import ReportTables
from hf_absa.report.view import Page

_LANGUAGE_NAMES = dict(
    entry.split(":")
    for entry in """ar:Arabic bg:Bulgarian bn:Bengali ca:Catalan cs:Czech da:Danish de:German el:Greek en:English
    es:Spanish fa:Persian fi:Finnish fr:French gu:Gujarati he:Hebrew hi:Hindi hr:Croatian hu:Hungarian id:Indonesian
    it:Italian ja:Japanese ko:Korean ml:Malayalam mr:Marathi ms:Malay nl:Dutch no:Norwegian pl:Polish pt:Portuguese
    ro:Romanian ru:Russian sk:Slovak sv:Swedish sw:Swahili ta:Tamil te:Telugu th:Thai tl:Tagalog tr:Turkish
    uk:Ukrainian ur:Urdu vi:Vietnamese zh:Chinese bs:Bosnian et:Estonian gl:Galician hy:Armenian ka:Georgian
    lt:Lithuanian lv:Latvian mk:Macedonian mn:Mongolian sl:Slovenian sq:Albanian sr:Serbian""".split()  # noqa: SIM905
)


class Report(ReportTables):
    """The praise, complaints and requests in a table of reviews. `ReportTables` documents the DataFrames."""

    def to_html(self) -> str:
        """Render the report as a self-contained HTML page."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("hf_absa.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "percent": _format_percent,
            "number": "{:,}".format,
            "signed": lambda number: f"{number:+z.1f}".replace("-", "−").replace("+0.0", "0.0"),
            "period": self.timeline.format_period if self.timeline else str,
            "language": _format_language,
        }
        return environment.get_template("page.html").render(
            report=self,
            page=Page(self),
            lists=review_lists.ReviewLists(self.store),
            charts=charts,
            labels=labels,
            FORMAT_VERSION=FORMAT_VERSION,
            MIN_REVIEWS=periods.MIN_REVIEWS,
            MIN_RATED_REVIEWS=ratings.MIN_RATED_REVIEWS,
        )


def _format_percent(rate: float) -> str:
    return f"{rate:.2%}" if 0.00005 <= rate < 0.00995 else "<0.01%" if 0 < rate < 0.00005 else f"{rate:.1%}"


def _format_language(code: str) -> str:
    return "Too short to detect" if code == labels.NO_LANGUAGE else _LANGUAGE_NAMES.get(code, code)
