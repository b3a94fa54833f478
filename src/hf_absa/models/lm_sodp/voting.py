"""The vote over a sentence's views, and its early exit."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence


def count_required_votes(min_fraction: float, num_views: int) -> int:
    return max(1, math.ceil(round(min_fraction * num_views, 9)))


def _count_votes[T: Hashable](views: Sequence[Sequence[T]]) -> Counter[T]:
    return Counter(item for view in views for item in dict.fromkeys(view))


def count_views_to_decide(views: Sequence[Sequence[Hashable]], num_views: int, required_votes: int) -> int:
    """Return the minimum number of further views that could decide the vote, or 0 if it is decided."""
    remaining = num_views - len(views)
    deficits = [required_votes - count for count in _count_votes(views).values()]
    # A tuple is decided once it has enough votes or cannot reach them. Tuples not generated yet must all be excluded.
    counts = [min(deficit, remaining - deficit + 1) for deficit in deficits]
    return max(0 if views else required_votes, remaining - required_votes + 1, *counts)


def select_by_vote[T: Hashable](views: Sequence[Sequence[T]], required_votes: int, fallback: bool) -> dict[T, float]:
    """Map each tuple with `required_votes` to its fraction of `views`. If none has, `fallback` uses the first view."""
    votes = _count_votes(views)
    selected = [item for item, count in votes.items() if count >= required_votes] or (views[0] if fallback else ())
    return {item: votes[item] / len(views) for item in selected}
