"""A table's recorded scores in Markdown: means, standard deviations, a paired test, and the published scores."""

from collections.abc import Sequence
from statistics import fmean, stdev

from scipy.stats import ttest_1samp

from experiments.tables import Row, Table

#: One cell's scores by seed, or `None` if no run is defined for the cell.
Scores = dict[int, float] | None


def markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def scale_score(value: float, metric: str) -> float:
    """Convert a recorded fraction to a percentage, as papers report it. An RMSE is not scaled."""
    return value if metric.startswith("rmse") else 100 * value


def show(value: float, metric: str = "", sign: str = "") -> str:
    """Format `value`, which is already scaled, with the precision of `metric`."""
    return f"{value:{sign}.{4 if metric.startswith('rmse') else 2}f}"


def load_row_scores(table: Table, row: Row) -> list[Scores]:
    """Return the scaled test scores of each column."""
    cells = ((table.make_cell(row, benchmark), metric) for benchmark, metric in table.columns)
    return [
        cell and {seed: scale_score(record["test"][metric], metric) for seed, record in cell.records().items()}
        for cell, metric in cells
    ]


def select_recorded_rows(table: Table) -> Table:
    """Return `table` without the rows that define runs but have no record.

    A recorded row without published scores gets those of the row `paper`, which is the method's main result.
    """
    published = next((row.published for row in table.rows if row.name == "paper"), [])
    rows = [
        row.model_copy(update={"published": row.published or published})
        for row in table.rows
        if not row.config or any(load_row_scores(table, row))
    ]
    return table.model_copy(update={"rows": rows})


def summarize(table: Table) -> str:
    """Return `table` in Markdown. A cell is `mean ± standard deviation [seed count] (published score)`."""
    scores = [load_row_scores(table, row) for row in table.rows]
    filled_counts = [sum(map(bool, row)) for row in scores]
    baseline_index = filled_counts.index(max(filled_counts))
    has_one_family = len({benchmark.partition("/")[0] for benchmark in table.benchmarks}) == 1
    has_mean = len(table.metrics) == 1 and has_one_family and len(table.benchmarks) > 2
    metrics = [metric for _, metric in table.columns]
    lines = [[*_format_header(table, has_one_family), *["Mean"] * has_mean]]
    for row, columns in zip(table.rows, scores, strict=True):
        published = row.published or [None] * len(columns)
        cells = list(map(_format_cell, columns, published, metrics))
        if has_mean:
            cells.append(
                _format_cell(_average_columns(columns), None if None in published else fmean(published), metrics[0])
            )
        lines.append([f"`{row.name}`" if row.config else row.name, *cells])
    column_count = len(table.benchmarks)
    tests = [
        _format_paired_test(row[:column_count], scores[baseline_index][:column_count], metrics[0]) for row in scores
    ]
    tests[baseline_index] = "-"
    if set(tests) != {"-"}:
        for line, text in zip(lines, [f"Against `{table.rows[baseline_index].name}`", *tests], strict=True):
            line.append(text)
    return markdown(lines)


def _format_header(table: Table, has_one_family: bool) -> list[str]:
    """Return the header row. Its first cell names the family and the metric, if all columns share them."""
    shared = [f"`{table.benchmarks[0].partition('/')[0]}`"] * has_one_family
    shared += [f"`{table.metrics[0]}`"] * (len(table.metrics) == 1)
    columns = [(name.rpartition("/")[2] if has_one_family else name, metric) for name, metric in table.columns]
    return [", ".join(shared), *(name + f" `{metric}`" * (len(table.metrics) > 1) for name, metric in columns)]


def _format_cell(scores: Scores, published: float | None, metric: str) -> str:
    values = list((scores or {}).values())
    measured = show(fmean(values), metric) if values else "" if scores is None else "not run"
    if len(values) > 1:
        measured += f" ± {show(stdev(values), metric)} [{len(values)}]"
    return f"{measured} {'' if published is None else f'({show(published, metric)})'}".strip() or "-"


def _average_columns(columns: list[Scores]) -> Scores:
    """Return the mean over `columns` for each seed that all of them have."""
    scores = [column or {} for column in columns]
    seeds = set.intersection(*map(set, scores))
    return {seed: fmean(column[seed] for column in scores) for seed in seeds} or None


def _format_paired_test(candidate_row: list[Scores], baseline_row: list[Scores], metric: str) -> str:
    """Format a two-sided t-test on the pairs of runs that share a benchmark and a seed."""
    differences = [
        candidate[seed] - baseline[seed]
        for candidate, baseline in zip(candidate_row, baseline_row, strict=True)
        if candidate and baseline
        for seed in sorted(candidate.keys() & baseline.keys())
    ]
    if len(set(differences)) < 2:
        return "-"
    return f"{show(fmean(differences), metric, '+')}, p = {ttest_1samp(differences, 0).pvalue:.3f} [{len(differences)}]"
