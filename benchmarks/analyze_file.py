"""Time and peak memory of `hf-absa analyze` and `hf-absa report`, beside the bare pipeline. Run it on an idle machine.

The rows are benchmark sentences. Each has a word of its own put into it, so that no two are the same and nothing is
gained by computing a repeated sentence once. Linux or macOS.
"""

import argparse
import csv
import datetime
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

BENCHMARKS = [f"memd/{domain}" for domain in ("books", "clothing", "hotel", "laptop", "restaurant")]
PRODUCTS = [f"Product {letter}" for letter in "ABCDEFGHIJ"]
WORDS = range(6, 21)


def distinct_sentences(count: int) -> list[str]:
    import hf_absa
    from hf_absa.text.sentences import split_sentences

    texts = [text for name in BENCHMARKS for text in hf_absa.load_benchmark(name)["train"]["text"]]
    pool = [text.split() for text in texts if len(text.split()) in WORDS and len(split_sentences(text)) == 1]
    fillers = sorted({word for words in pool for word in words if word.isalpha() and word.islower()})
    rng = random.Random(0)
    sentences: dict[str, None] = {}
    while len(sentences) < count:
        words = rng.choice(pool).copy()
        words.insert(rng.randrange(1, len(words)), rng.choice(fillers))
        if len(split_sentences(text := " ".join(words))) == 1:
            sentences[text] = None
    return list(sentences)


def write_table(path: Path, texts: list[str]) -> None:
    rng = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "date", "product", "review"])
        for number, text in enumerate(texts):
            date = datetime.date(2024, 1, 1) + datetime.timedelta(rng.randrange(730))
            writer.writerow([number, date, rng.choice(PRODUCTS), text])


def pipeline_rate(path: Path, model: str, sample: int) -> float:
    """Rows a second of the loaded pipeline alone, with the command's settings, on a sample of the table."""
    from hf_absa.loading import load_predictor

    with path.open(encoding="utf-8", newline="") as file:
        texts = [row["review"] for row in csv.DictReader(file)]
    texts = random.Random(0).sample(texts, min(sample, len(texts)))
    pipe = load_predictor("aste", model)
    pipe(texts[:100], implicit=True)
    start = time.perf_counter()
    pipe(texts, implicit=True)
    return len(texts) / (time.perf_counter() - start)


def prepare(path: Path, model: str, rows: int, sample: int) -> tuple[float, str]:
    from hf_absa.training.records import describe_hardware

    write_table(path, distinct_sentences(rows))
    return pipeline_rate(path, model, sample), describe_hardware()


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak MiB of one `hf-absa` command, from start to exit."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hf_absa.cli.main", *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"hf-absa {arguments[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="More files of reviews to time the command on.")
    parser.add_argument("--rows", type=int, default=200_000, help="The number of distinct rows; 0 for none.")
    parser.add_argument("--sample", type=int, default=20_000, help="The rows that the bare pipeline is timed on.")
    parser.add_argument("--model", default="fast")
    args = parser.parse_args()

    table, remarks = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def analyze(path: Path, name: str) -> tuple[Path, float]:
            output = folder / f"{len(table)}.jsonl"
            seconds, peak = measure("analyze", path, "--output", output, "--model", args.model, "--implicit")
            with output.open("rb") as lines:
                rows = sum(1 for _ in lines)
            table.append(("analyze", name, rows, seconds, peak))
            return output, rows / seconds

        if args.rows:
            # A child's peak memory starts at its parent's size, so this process must not load the model.
            with ProcessPoolExecutor(1) as pool:
                bare, hardware = pool.submit(prepare, folder / "rows.csv", args.model, args.rows, args.sample).result()
            output, rate = analyze(folder / "rows.csv", "distinct sentences")
            options = ["--by", "product", "--date-column", "date", "--output", folder / "report.html"]
            table.append(("report", "distinct sentences", args.rows, *measure("report", output, *options)))
            options += ["--topics", "auto", "--overwrite"]
            table.append(
                ("report --topics auto", "distinct sentences", args.rows, *measure("report", output, *options))
            )
            remarks += [
                f"The bare pipeline reads {bare:,.0f} rows a second, on {min(args.sample, args.rows):,} of the rows.",
                f"The command, start-up included, runs at {rate / bare:.1%} of that, on {hardware}.",
            ]
        for path in args.files:
            analyze(path, path.name)

    print("| Command | File | Rows | Seconds | Rows a second | Peak, MiB |\n|---|---|---|---|---|---|")
    for command, name, rows, seconds, peak in table:
        print(f"| `{command}` | {name} | {rows:,} | {seconds:,.1f} | {rows / seconds:,.0f} | {peak:,.0f} |")
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
