"""Execute the missing runs of a result table, and write it with means, standard deviations and a paired test."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from experiments.planning import Run, estimate_minutes, find_missing_runs
from experiments.plots import plot_sweep
from experiments.running import execute_runs, find_slots
from experiments.summary import summarize
from experiments.tables import Cell, load_tables
from hf_absa.errors import import_extra

LEGEND = (
    "A cell is the test mean ± standard deviation [seed count] (the published score). "
    "The paired test is a two-sided t-test [pair count]."
)


def main(recipes_directory: Path, argv: Sequence[str] | None = None) -> int:
    """Run `recipes/run_table.py`, and return its exit status, which is 1 if a run failed."""
    tables = load_tables(recipes_directory)
    listing = "\n".join(f"  {name:<26}{table.title}" for name, table in tables.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"tables:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    add_argument("table", choices=tables, metavar="TABLE")
    add_argument("--seeds", type=_parse_count, default=1, metavar="N", help="seeds per cell (default: 1)")
    add_argument("--rows", nargs="+", metavar="NAME", help="run only these rows")
    add_argument("--benchmarks", nargs="+", metavar="NAME", help="run only these columns")
    add_argument("--processes", type=_parse_count, metavar="N", help="concurrent runs (default: by cores and memory)")
    add_argument("--plan", action="store_true", help="print the missing runs and a time estimate, and run nothing")
    add_argument("--output", type=Path, default=Path("runs/tables"), metavar="DIR", help="for the table and its plot")
    arguments = parser.parse_args(argv)
    table = tables[arguments.table]
    cells = table.cells()
    for field, requested in (("name", arguments.rows), ("benchmark", arguments.benchmarks)):
        available = dict.fromkeys(getattr(cell, field) for cell in cells)
        if unknown := [name for name in requested or () if name not in available]:
            parser.error(f"{table.name} has no {unknown[0]} to run, only: {', '.join(available)}")
        cells = [cell for cell in cells if getattr(cell, field) in (requested or available)]
    runs = find_missing_runs(cells, arguments.seeds)
    slots = find_slots(arguments.processes)[: len(runs) or 1]
    if arguments.plan:
        _print_plan(runs, [cell for other in tables.values() for cell in other.cells()], slots)
        return 0

    import_extra("matplotlib", "tables")  # Fail now, not after hours of training.
    failed_runs = execute_runs(runs, slots)
    arguments.output.mkdir(parents=True, exist_ok=True)
    page = f"# {table.title}\n\n{summarize(table)}\n{LEGEND}\n"
    if plot_sweep(table, arguments.output / f"{table.name}.svg"):
        page += f"\n![{table.title}]({table.name}.svg)\n"
    file = arguments.output / f"{table.name}.md"
    file.write_text(page, encoding="utf-8")
    print(f"\n{page}\nWrote {file}." + (f" {len(failed_runs)} of {len(runs)} runs failed." if failed_runs else ""))
    return 1 if failed_runs else 0


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _print_plan(runs: list[Run], all_cells: list[Cell], slots: list[str | None]) -> None:
    estimates = [estimate_minutes(run, all_cells, on_gpu=bool(slots[0])) for run in runs]
    for run, minutes in zip(runs, estimates, strict=True):
        print(f"{'?' if minutes is None else f'{minutes:,.0f}':>6} min  python {shlex.join(run.arguments)}")
    durations = [minutes for minutes in estimates if minutes is not None]
    print(f"Missing runs: {len(runs)}, {len(slots)} at a time.")
    if durations:
        hours = max(sum(durations) / len(slots), *durations) / 60
        print(f"About {hours:,.1f} hours, based on similar recorded runs, whose settings and hardware may differ.")
    if unknown_count := len(runs) - len(durations):
        print(f"The estimate excludes {unknown_count} runs that have no similar recorded run on this device type.")
