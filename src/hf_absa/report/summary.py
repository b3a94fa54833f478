"""Count the praise, complaints and requests in reviews for the terminal summary, in bounded memory."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from hf_absa.bundle import MULTILINGUAL_MODEL, bundled
from hf_absa.io.columns import normalize_name
from hf_absa.report.labels import NO_TOPIC, RANKED_POLARITIES, REQUEST
from hf_absa.schema import SentimentTuple
from hf_absa.text.markup import strip_markup
from hf_absa.text.sentences import replace_surrogates

if TYPE_CHECKING:
    from hf_absa.report.results import ReportTables

# Above these sizes the less frequent half is evicted. Ranked entries are far more frequent than the evicted ones.
MAX_ASPECTS = 20_000
MAX_OPINIONS = 200
_MAX_TERM_LENGTH = 100


class AspectCount(NamedTuple):
    """An aspect's review count for one polarity, and its most frequent opinions. An implicit aspect is `None`."""

    aspect: str | None
    num_reviews: int
    opinions: list[str]


class Summary:
    """Running counts over reviews. An aspect, and each opinion of it, counts once per review and polarity.

    A tuple's `topic`, or else its `category`, takes the place of its aspect.
    """

    def __init__(self) -> None:
        #: The names of the analyzed columns, as they are in the output.
        self.text_columns: list[str] = []
        self.num_rows = 0
        self.num_blank = 0
        self.num_without_opinion = 0
        #: The number of rows in each language that the model does not support, excluded from `num_without_opinion`.
        self.unsupported_languages: Counter[str] = Counter()
        #: The `Report` of the same run, if one was written.
        self.report: ReportTables | None = None
        self._topics: set[str | None] = set()
        self._review_counts: dict[str, Counter[str | None]] = {key: Counter() for key in (*RANKED_POLARITIES, REQUEST)}
        self._opinion_counts: dict[tuple[str, str | None], Counter[str | None]] = {}

    def add(
        self, tuples: Sequence[SentimentTuple], *, is_blank: bool = False, unsupported_language: str | None = None
    ) -> None:
        """Count one review's tuples, or only its language if the model does not support it."""
        self.num_rows += 1
        if unsupported_language:
            self.unsupported_languages[unsupported_language] += 1
            return
        self.num_blank += is_blank
        self.num_without_opinion += not is_blank and not tuples
        # Unlike sets, dictionaries rank ties deterministically, by first occurrence.
        mentions: dict[tuple[str, str | None], dict[str, int]] = {}
        for item in tuples:
            self._topics.add(item.get("topic"))
            for polarity in self._review_counts.keys() & {item["polarity"], item.get("kind")}:
                words = mentions.setdefault((polarity, _get_group(item)), {})
                if opinion := _normalize_key(item.get("opinion")):
                    words[opinion] = 1
        for (polarity, aspect), words in mentions.items():
            self._review_counts[polarity][aspect] += 1
            opinions = self._opinion_counts.setdefault((polarity, aspect), Counter())
            opinions.update(words.keys())
            _evict_rare(opinions, MAX_OPINIONS)
            for evicted in _evict_rare(self._review_counts[polarity], MAX_ASPECTS):
                del self._opinion_counts[polarity, evicted]

    def find_unmatched(self, topic_names: Sequence[str]) -> list[str]:
        """Return those of `topic_names` that no tuple has."""
        return [name for name in topic_names if name not in self._topics]

    def top(self, polarity: str, num_aspects: int = 8, num_opinions: int = 3) -> list[AspectCount]:
        """Return the `num_aspects` most frequent `positive`, `negative` or `request` aspects."""
        ranked = []
        for aspect, count in self._review_counts[polarity].most_common(num_aspects):
            opinions = self._opinion_counts[polarity, aspect].most_common(num_opinions)
            ranked.append(AspectCount(aspect, count, [word for word, _ in opinions if word]))
        return ranked


@lru_cache(maxsize=2**12)
def normalize_term(term: str) -> str:
    """Return the normalised form under which an aspect or an opinion is counted."""
    return normalize_name(strip_markup(replace_surrogates(term))).replace("’", "'")


def filter_multilingual_languages(languages: Collection[str]) -> list[str]:
    """Return those of `languages` that the bundled multilingual model lists, in sorted order."""
    config = json.loads((bundled(MULTILINGUAL_MODEL) / "config.json").read_bytes())
    return sorted(set(languages).intersection(config["languages"]))


def _get_group(item: SentimentTuple) -> str | None:
    if "topic" in item or "category" in item:
        return item.get("topic", item.get("category")) or NO_TOPIC
    return _normalize_key(item["aspect"])


def _normalize_key(term: str | None) -> str | None:
    return None if term is None else normalize_term(term[:_MAX_TERM_LENGTH])


def _evict_rare(counts: Counter[str | None], limit: int) -> list[str | None]:
    """If `counts` has more than `limit` keys, remove the less frequent half and return those keys."""
    if len(counts) <= limit:
        return []
    rare_keys = [key for key, _ in counts.most_common()[limit // 2 :]]
    for key in rare_keys:
        del counts[key]
    return rare_keys
