"""Write the training datasets of the bundled models into runs/data/feedback, from a data directory and recipes/data."""

import argparse
import hashlib
import json
import random
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hf_absa.data.decontamination import HeldOutSentences
from hf_absa.data.examples import read_json_lines
from hf_absa.schema import TERMS, Span, make_tuple

Row = dict[str, Any]

LABELS_DIRECTORY = Path(__file__).with_name("data")
OUTPUT_DIRECTORY = Path("runs/data/feedback")
DATASET_NAMES = ("english", "multilingual")
RUN_ON_COUNT = 600


def hash_sentence(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def parse_rows(content: str) -> list[Row]:
    return [json.loads(line) for line in content.split("\n") if line]


def read_texts(files: Iterable[Path]) -> list[str]:
    return [row["text"] for file in files for row in parse_rows(file.read_text(encoding="utf-8"))]


def read_corpus(archive: Path) -> dict[str, Row]:
    """Return the unlabelled rows of `archive`, keyed by the hashes of their texts."""
    sentences = {}
    with tarfile.open(archive) as members:
        for member in members:
            if Path(member.name).parent.name == "text" and (file := members.extractfile(member)):
                sentences |= {hash_sentence(row["text"]): row for row in parse_rows(file.read().decode())}
    return sentences


def expand_labels(file: Path, sentences: dict[str, Row]) -> Iterator[Row]:
    """Yield the rows of a file in recipes/data, in which a tuple is `[aspect, opinion, polarity, kind]`."""
    for row in parse_rows(file.read_text(encoding="utf-8")):
        text = row.get("text") or sentences.get(row["sha256"], {}).get("text")
        if text is None:
            raise ValueError(f"The corpus has no sentence with the hash {row['sha256']}, which {file} labels.")
        tuples = [
            make_tuple(text, aspect and Span(*aspect), Span(*opinion), polarity=polarity, kind=kind)
            for aspect, opinion, polarity, kind in row["tuples"]
        ]
        yield {"text": text, "tuples": tuples}


def make_run_on(rows: list[Any], rows_without_tuples: list[Any], rng: random.Random) -> Row:
    """Join labelled sentences without their final punctuation. Most have no tuple, as in a long narration."""
    parts = rng.sample(rows, rng.randint(1, 2)) + rng.sample(rows_without_tuples, rng.randint(1, 4))
    rng.shuffle(parts)
    text, tuples = "", []
    for row in parts:
        for item in row["tuples"]:
            spans = [
                item[term] and Span(*(len(text) + item[f"{term}_{edge}"] for edge in ("start", "end")))
                for term in TERMS
            ]
            tuples.append((spans, {key: item[key] for key in ("polarity", "kind")}))
        text += row["text"].lower().translate(str.maketrans(".!?", "   ")) + " "
    return {"text": text, "tuples": [make_tuple(text, *spans, **labels) for spans, labels in tuples]}


def write_rows(file: Path, rows: Iterable[Any]) -> None:
    lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
    file.write_text("".join(lines), encoding="utf-8")
    print(f"Wrote {len(lines)} rows to {file}.")


def prepare_datasets(data_directory: Path) -> None:
    feedback = data_directory / "feedback"
    evaluation_files = [file for file in feedback.glob("*/*.jsonl") if file.stem != "train"]
    evaluation_files += data_directory.glob("cases/*.jsonl")
    held_out = HeldOutSentences(read_texts(evaluation_files))
    sentences = read_corpus(data_directory / "corpus" / "corpus.tar.xz")
    for name in DATASET_NAMES:
        (OUTPUT_DIRECTORY / name).mkdir(parents=True, exist_ok=True)
        for split in ("validation", "test"):
            shutil.copyfile(feedback / name / f"{split}.jsonl", OUTPUT_DIRECTORY / name / f"{split}.jsonl")
        train = [row for row in read_json_lines(feedback / name / "train.jsonl") if row["text"] not in held_out]
        write_rows(OUTPUT_DIRECTORY / name / "train.jsonl", train)
        if name == "english":
            rng = random.Random(1)
            short_ascii_rows = [row for row in train if row["text"].isascii() and len(row["text"]) < 90]
            rows_without_tuples = [row for row in short_ascii_rows if not row["tuples"]]
            run_ons = (make_run_on(short_ascii_rows, rows_without_tuples, rng) for _ in range(RUN_ON_COUNT))
            write_rows(OUTPUT_DIRECTORY / "run-on.jsonl", run_ons)
    for file in sorted(LABELS_DIRECTORY.glob("*.jsonl")):
        rows = expand_labels(file, sentences)
        write_rows(OUTPUT_DIRECTORY / file.name, (row for row in rows if row["text"] not in held_out))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="The parent of feedback/, corpus/ and cases/.")
    prepare_datasets(parser.parse_args().data_directory)
