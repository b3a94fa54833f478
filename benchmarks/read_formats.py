"""CPU time of reading each input format, and peak memory of `analyze_file` on a JSON array. No model is loaded.

A run of `analyze` reads its input three times: to validate, to predict and to write. The timing covers all three.
Linux or macOS.
"""

import argparse
import csv
import gzip
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from hf_absa.analysis import ReviewFile, analyze_file

FILE_NAMES = (
    "utf8.csv",
    "utf16.csv",
    "cp1252.csv",
    "utf8.csv.gz",
    "part-*.csv",
    "lines.jsonl",
    "array.json",
    "nested.json",
    "plain.xlsx",
    "merged.xlsx",
)
PART_COUNT = 10


def generate_records(row_count: int) -> Iterator[dict[str, Any]]:
    for index in range(row_count):
        review = f"The café was clean and the staff were friendly, but order {index} took far too long to arrive."
        yield {"id": index, "product": f"Product {index // 10}", "stars": index % 5 + 1, "review": review}


def write_csv(path: Path, records: list[dict[str, Any]], encoding: str) -> None:
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([records[0], *(record.values() for record in records)])


def write_array(path: Path, records: Iterator[dict[str, Any]], prefix: str = "[", suffix: str = "]") -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(("," if index else prefix) + json.dumps(record) for index, record in enumerate(records))
        file.write(suffix)


def write_workbook(path: Path, records: list[dict[str, Any]]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, list(records[0]))
        for row_index, record in enumerate(records, 1):
            sheet.write_row(row_index, 0, list(record.values()))
        for row_index in range(1, len(records) - 8, 10) if path.stem == "merged" else ():
            sheet.merge_range(row_index, 1, row_index + 9, 1, records[row_index - 1]["product"])


def write_input(path: Path, row_count: int) -> None:
    records = list(generate_records(row_count))
    if "*" in path.name:
        for index in range(PART_COUNT):
            write_csv(path.with_stem(f"part-{index}"), records[index::PART_COUNT], "utf-8")
    elif ".csv" in path.suffixes:
        write_csv(path, records, path.name.partition(".")[0])
    elif path.suffix == ".xlsx":
        write_workbook(path, records)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    elif path.stem == "nested":
        nested_records = (record | {"review": {"text": record["review"]}} for record in records)
        write_array(path, nested_records, '{"feed": {"entry": [', "]}}")
    else:
        write_array(path, iter(records))


def measure_reading(path: Path, row_count: int) -> float:
    start = time.process_time()
    reviews = ReviewFile(path)
    assert [sum(1 for _ in reviews) for _ in range(2)] == [row_count] * 2
    return time.process_time() - start


def measure_analysis(path: Path) -> tuple[float, float]:
    """Return this process's CPU seconds and peak resident megabytes, after a run whose predictor returns no tuples."""
    analyze_file(path, path.with_suffix(".jsonl"), lambda: lambda texts: [[] for _ in texts], progress=False)
    peak_size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time(), peak_size / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", type=int, nargs="+")
    parser.add_argument("--memory", action="store_true", help="Measure peak memory, in one process per row count.")
    parser.add_argument("--files", nargs="+", choices=FILE_NAMES, default=FILE_NAMES)
    arguments = parser.parse_args()
    for row_count in arguments.row_counts:
        with tempfile.TemporaryDirectory() as directory:
            if arguments.memory:
                write_array(path := Path(directory, "array.json"), generate_records(row_count))
                with ProcessPoolExecutor(1) as executor:
                    seconds, megabytes = executor.submit(measure_analysis, path).result()
                print(f"{row_count:>9,} rows, {path.stat().st_size / 1e6:.0f} MB: {seconds:.0f} s, {megabytes:.0f} MB")
                continue
            for name in arguments.files:
                write_input(path := Path(directory, name), row_count)
                print(f"{row_count:>9,} rows  {name:<12} {measure_reading(path, row_count):7.3f} s", flush=True)


if __name__ == "__main__":
    main()
