"""The geometry of the trend charts, which the page draws as SVG."""

import math
from typing import Any

import pandas as pd

from hf_absa.report.periods import MIN_REVIEWS, Timeline

LEFT, RIGHT, TOP, BOTTOM = 40, 236, 8, 100


def build_trend_chart(trend: pd.DataFrame, timeline: Timeline) -> dict[str, Any]:
    """Return the `y_max`, `points` and x-axis `ticks` for one topic's rows of `Report.period_trends`.

    A point is a row with the coordinates `x`, `y`, `y_low` and `y_high`. One with fewer than `MIN_REVIEWS` reviews
    `is_small_sample`, and affects the scale and the `line` only if fewer than two other points exist.
    """
    trend = trend[trend["period"].isin(timeline.charted_keys)]
    points = trend.assign(is_small_sample=trend["total"] < MIN_REVIEWS).to_dict("records")
    line = [point for point in points if not point["is_small_sample"]]
    line = line if len(line) > 1 else points
    y_max = _round_up(max(point["high"] for point in line))
    ordinals = [timeline.periods[point["period"]].ordinal for point in points]
    period_range = ordinals[-1] - ordinals[0]
    for point, ordinal in zip(points, ordinals, strict=True):
        x_fraction = (ordinal - ordinals[0]) / period_range if period_range else 0.5
        point["x"] = round(LEFT + 8 + (RIGHT - LEFT - 16) * x_fraction, 1)
        for coordinate, column in (("y", "share"), ("y_low", "low"), ("y_high", "high")):
            point[coordinate] = round(BOTTOM - (BOTTOM - TOP) * min(point[column] / y_max, 1), 1)
    has_midpoint = len(points) == period_range + 1 and period_range % 2 == 0
    tick_indices = {0, len(points) // 2 if has_midpoint else 0, len(points) - 1}
    ticks = [points[index] for index in sorted(tick_indices)]
    return {"y_max": y_max, "points": points, "line": line, "ticks": ticks}


def _round_up(rate: float) -> float:
    unit = 10 ** math.floor(math.log10(rate))
    return min(1.0, next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * unit >= rate))
