"""The lists of reviews that the page's numbers link to."""

from collections.abc import Iterator
from typing import Any

from hf_absa.report.quotes import render_excerpt
from hf_absa.report.store import ReviewStore

_Key = tuple[str | None, str | None, tuple[tuple[str, Any], ...]]


class ReviewLists:
    """Collects the selections that a template links to. The template renders their reviews at its end."""

    #: The maximum number of reviews in the list of a whole topic, and in that of any other number.
    TOPIC_LIMIT, SUBSET_LIMIT = 25, 5

    def __init__(self, store: ReviewStore) -> None:
        self._store = store
        self._entries: dict[_Key, tuple[str, int]] = {}

    def register(self, count: int, group: str | None = None, polarity: str | None = None, **filters: Any) -> str:
        """Return the element id of the list of the `count` reviews that `Report.get_reviews` gives for the rest."""
        key = group, polarity, tuple(sorted((name, value) for name, value in filters.items() if value is not None))
        return self._entries.setdefault(key, (f"reviews-{len(self._entries)}", count))[0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield each list with a sample of its `reviews`, and the Python `arguments` that select all of them."""
        for (group, polarity, filters), (element_id, count) in self._entries.items():
            limit = self.TOPIC_LIMIT if group and not filters else self.SUBSET_LIMIT
            reviews = self._store.select_reviews(group, polarity, dict(filters), min(limit, count))
            arguments = [repr(value) for value in (group, polarity) if value]
            yield {
                "id": element_id,
                "count": count,
                "group": group,
                "polarity": polarity,
                "filters": dict(filters),
                "arguments": ", ".join(arguments + [f"{name}={value!r}" for name, value in filters]),
                "reviews": [review | {"html": render_excerpt(review)} for review in reviews],
            }
