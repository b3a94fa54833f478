"""Time one model on one task through the pipeline and the command line. Run it on an idle machine.

The text is MEMD's book reviews, on which no model here was trained or tuned. A long review concatenates its
sentences, with one given aspect per 500 words if the task takes any. The language model cache starts empty.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median

from analyze_file import measure

ANALYZED_TASKS = ("aste", "aesc", "tasd", "asqp", "acos")


def time_call(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def import_libraries():
    """`hf_absa` imports its models only once `transformers` is imported."""
    import transformers  # noqa: F401

    import hf_absa  # noqa: F401


def time_pipeline(args, directory):
    """Time each step in a process that has not imported the package, and write the input file of the command."""
    seconds = {"import": time_call(import_libraries)[0]}

    def load_and_predict():
        from hf_absa.loading import load_pipeline

        pipe = load_pipeline(args.task, args.model, args.backend)
        pipe(make_input("The plot is gripping.", ["plot"]))
        return pipe

    def make_input(text, aspects):
        return {"text": text, "aspects": aspects} if args.task in ("asc", "dimasr") else text

    seconds["first_call"], pipe = time_call(load_and_predict)

    import hf_absa
    from hf_absa.cache import get_cache_directory
    from hf_absa.training.records import describe_script

    # Use a new cache that contains only the exported graphs.
    (directory / "onnx").symlink_to(get_cache_directory("onnx"))
    os.environ["HF_ABSA_CACHE"] = str(directory)
    rows = [row for split in hf_absa.load_benchmark("memd/books").values() for row in split]
    for row in rows:
        row["tuples"] = [item | {"valence": 5, "arousal": 5} for item in row["tuples"] if item["aspect"]]
    rows = [row for row in rows if row["tuples"] or args.task not in ("asc", "dimasr")]
    short_inputs = (make_input(f"The {noun} is dull.", [noun]) for noun in ("ending", "hero", "cover"))
    seconds["short"] = median(time_call(pipe, text)[0] for text in short_inputs)
    lengths = list(accumulate(len(row["text"].split()) for row in rows))
    for start, end in pairwise(accumulate(args.words, initial=0)):
        review_rows = [row for row, total in zip(rows, lengths, strict=True) if start < total <= end]
        word_count = end - start
        aspects = [*dict.fromkeys(row["tuples"][0]["aspect"] for row in review_rows if row["tuples"])]
        review = make_input(" ".join(row["text"] for row in review_rows), aspects[: word_count // 500])
        pipe.text_processor.clear_caches()
        seconds[f"words_{word_count}"] = time_call(pipe, review)[0]
    batch_rows = rows[-args.rows :]
    seconds["rows"] = time_call(pipe, [make_input(row["text"], row["tuples"]) for row in batch_rows])[0]
    keys = ("text",) if args.task in ANALYZED_TASKS else ("text", "tuples")
    (directory / "rows.jsonl").write_text(
        "".join(json.dumps({key: row[key] for key in keys}) + "\n" for row in batch_rows)
    )
    item_count = sum(len(row["tuples"]) for row in batch_rows) if args.task in ("asc", "dimasr") else len(batch_rows)
    return describe_script() | {
        "backend": pipe.backend,
        "rows": len(batch_rows),
        "items": item_count,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="The system's name in the record.")
    parser.add_argument("model", help="A bundled model, a Hub id or a directory.")
    parser.add_argument("task")
    parser.add_argument("--backend", help="Default: the fastest.")
    parser.add_argument("--rows", type=int, default=1000, help="The number of sentences in the large input.")
    parser.add_argument("--words", type=int, nargs="+", default=[1000, 5000], help="The long reviews' word counts.")
    parser.add_argument("--output", type=Path, default=Path("results/speed/interfaces"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory, ProcessPoolExecutor(1) as pool:
        directory = Path(temporary_directory)
        record = pool.submit(time_pipeline, args, directory).result()
        pool.shutdown()
        (directory / "command-cache").mkdir()
        (directory / "onnx").rename(directory / "command-cache" / "onnx")
        os.environ["HF_ABSA_CACHE"] = str(directory / "command-cache")
        file = directory / "rows.jsonl"
        if args.task in ANALYZED_TASKS:
            command = ["analyze", file, "--model", args.model, "--backend", record["backend"]]
            command += ["--output", directory / "out.jsonl"]
        else:
            command = ["evaluate", args.model, file]
        record["seconds"]["command"], peak_mib = measure(*command, "--task", args.task)
    record["seconds"] = {step: round(value, 3) for step, value in record["seconds"].items()}
    record |= {"name": args.name, "task": args.task, "peak_mib": round(peak_mib)}
    args.output.mkdir(parents=True, exist_ok=True)
    file = args.output / f"{args.name}-{args.task}-{record['backend']}.json"
    file.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    print(json.dumps(record))


if __name__ == "__main__":
    main()
