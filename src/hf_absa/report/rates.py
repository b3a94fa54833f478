"""Rates of reviews, overall, by period and by a column's values, with confidence intervals and significance tests.

In this package, a topic is a group with a polarity. A group is a tuple's `topic`, its `category` or its aspect group.
"""

from typing import Any

import numpy as np
import pandas as pd

TOPIC = ["group", "polarity"]
#: The family-wise error rate of each table of tests, and 1 minus the confidence level of the intervals.
ALPHA = 0.05

_COUNTS = ["reviews", "total"]
_COUNTS_BEFORE = ["reviews_before", "total_before"]
_CHANGE_COLUMNS = [*TOPIC, "value", "since", *_COUNTS_BEFORE, "share_before", *_COUNTS, "share", "p_value"]


def add_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Add `share`, which is `reviews / total`, and its Wilson score interval from `low` to `high`."""
    from scipy.stats import binomtest

    if counts.empty:
        return counts.assign(share=0.0, low=0.0, high=0.0)
    result = binomtest(counts["reviews"].to_numpy(int), counts["total"].to_numpy(int))
    low, high = result.proportion_ci(1 - ALPHA, "wilson")
    return counts.assign(share=result.statistic, low=low, high=high)


def compute_p_values(counts: pd.DataFrame, other_counts: pd.DataFrame) -> np.ndarray:
    """Compare the rates in each row of two tables of (count, total) by Fisher's exact test.

    Each p-value is twice the smaller tail, with a Bonferroni correction for the number of rows.
    """
    from scipy.stats import hypergeom

    first, second = counts.to_numpy(int).T, other_counts.to_numpy(int).T
    pooled_count, pooled_total = first + second
    count, total = np.where(first[0] * second[1] >= second[0] * first[1], first, second)
    parameters = np.stack([pooled_total, pooled_count, total])
    factor = 2 * len(counts)
    # The first term is a cheap lower bound on the tail, whose sum is needed only if the result can be below 1.
    tails = np.exp(hypergeom.logpmf(count, *parameters))
    is_small = factor * tails < 1
    tails[is_small] = hypergeom.sf(count[is_small] - 1, *parameters[:, is_small])
    return np.minimum(factor * tails, 1)


def compare_values(table: pd.DataFrame) -> pd.DataFrame:
    """Test the rate in each row against the pooled rate of the topic's other rows."""
    others = table.groupby(TOPIC)[_COUNTS].transform("sum") - table[_COUNTS]
    p_values = compute_p_values(table[_COUNTS], others)
    return table.assign(
        share_elsewhere=others["reviews"] / others["total"], p_value=p_values, beyond_chance=p_values < ALPHA
    )


def find_change_points(trends: pd.DataFrame, trends_by_value: pd.DataFrame | None) -> pd.DataFrame:
    """Test each period as a change point of each series, and return the series' most significant one, if any.

    A series is a topic in `trends`, or a topic and a value in `trends_by_value`. Its rows are in period order.
    """
    table = pd.concat([trends, trends_by_value], ignore_index=True).rename(columns={"period": "since"})
    table = table.reindex(columns=[*TOPIC, "value", "since", *_COUNTS])
    series = table.groupby([*TOPIC, "value"], dropna=False)[_COUNTS]
    before = series.cumsum() - table[_COUNTS]
    table[_COUNTS_BEFORE + _COUNTS] = np.hstack([before, series.transform("sum") - before])
    table = table[table["total_before"] > 0]
    table["share_before"] = table["reviews_before"] / table["total_before"]
    table["share"] = table["reviews"] / table["total"]
    table["p_value"] = compute_p_values(table[_COUNTS], table[_COUNTS_BEFORE])
    # In a large file many p-values underflow to 0. Within a series, `effect` orders them as the z statistic does.
    table["effect"] = table["total"] * table["total_before"] * (table["share"] - table["share_before"]) ** 2
    table = table[table["p_value"] < ALPHA].sort_values(["p_value", "effect"], ascending=[True, False])
    changes = table.drop_duplicates([*TOPIC, "value"])[_CHANGE_COLUMNS].sort_index()
    changes = changes.sort_values("p_value", kind="stable", ignore_index=True)
    is_mix = [_is_composition_effect(change, trends_by_value) for change in changes.to_dict("records")]
    return changes.assign(is_mix=pd.Series(is_mix, dtype=bool))


def _is_composition_effect(change: dict[str, Any], trends_by_value: pd.DataFrame | None) -> bool:
    """Return whether at most half of an overall change remains within the values, by Mantel-Haenszel weights."""
    if trends_by_value is None or isinstance(change["value"], str):
        return False
    rows = select_topic(trends_by_value, change["group"], change["polarity"])
    is_since = rows["period"] >= change["since"]
    before, since = (period.groupby("value")[_COUNTS].sum() for period in (rows[~is_since], rows[is_since]))
    weights = before["total"] * since["total"] / (before["total"] + since["total"])
    weighted_change = (weights * (since["reviews"] / since["total"] - before["reviews"] / before["total"])).sum()
    return bool(weighted_change / (change["share"] - change["share_before"]) <= weights.sum() / 2)


def select_topic(table: pd.DataFrame, group: str, polarity: str) -> pd.DataFrame:
    return table[(table["group"] == group) & (table["polarity"] == polarity)]
