"""Review texts for a teacher model to label. Any labels in these files are ignored."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hf_absa.data.benchmarks import load_benchmark
from hf_absa.data.download import fetch_file
from hf_absa.data.formats import semeval
from hf_absa.errors import InvalidValueError
from hf_absa.io.rows import InputFile


def _read_subjqa_texts(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from (row["review"].removesuffix(" ANSWERNOTFOUND") for row in csv.DictReader(file))


def _read_semeval_texts(path: Path) -> Iterator[str]:
    return (record.text for record in semeval.read_records(path))


def _read_line_texts(path: Path) -> Iterator[str]:
    return (line.rpartition("####")[0] for line in path.read_text(encoding="utf-8").split("\n") if line)


class _TextFile(NamedTuple):
    reader: Callable[[Path], Iterator[str]]
    repository: str
    commit: str
    path: str


_SUBJQA = (_read_subjqa_texts, "megagonlabs/SubjQA", "6ea88c77802798b4a09a8218bd6bbde5b9cf4278")
_SEMEVAL14 = (_read_semeval_texts, "Tribleave/SCAPT-ABSA", "6f7f89a131127f262a8d1fd2774e5a96b58e7193")
_SEMEVAL16 = (_read_semeval_texts, "uqjwen/aspect", "3117de470d1191447a76d82ea1ba0d52ab302b3b")
_MAMS = (_read_semeval_texts, "siat-nlp/MAMS-for-ABSA", "cddcdb0f423b3fdb2c76b70744737abed3a00d17")
_OATS = (_read_line_texts, "RiTUAL-UH/OATS-ABSA", "2089631462f06fc0d0ac07186fa65236e19784ce")
_M_ABSA = (_read_line_texts, "swaggy66/M-ABSA", "cb3121a91b23bde670762f1d7a57d3f5f0c6bbbb")

#: Training splits only.
TEXT_DATASETS = {
    "subjqa/restaurants": _TextFile(*_SUBJQA, "SubjQA/restaurants/splits/train.csv"),
    "subjqa/electronics": _TextFile(*_SUBJQA, "SubjQA/electronics/splits/train.csv"),
    "subjqa/tripadvisor": _TextFile(*_SUBJQA, "SubjQA/tripadvisor/splits/train.csv"),
    "semeval14/restaurant": _TextFile(*_SEMEVAL14, "data/restaurants/Restaurants_Train_v2.xml"),
    "semeval14/laptop": _TextFile(*_SEMEVAL14, "data/laptops/Laptops_Train_v2.xml"),
    "semeval16/restaurant": _TextFile(*_SEMEVAL16, "data/ABSA16_Restaurants_Train_SB1_v2.xml"),
    "semeval16/laptop": _TextFile(*_SEMEVAL16, "data/ABSA16_Laptops_Train_SB1_v2.xml"),
    "mams/atsa": _TextFile(*_MAMS, "data/MAMS-ATSA/raw/train.xml"),
    "oats/coursera": _TextFile(*_OATS, "data/coursera/quads/train.txt"),
    "m-absa/phone": _TextFile(*_M_ABSA, "data/phone/en/train.txt"),
    "m-absa/sight": _TextFile(*_M_ABSA, "data/sight/en/train.txt"),
}


def load_texts(name: str) -> list[str]:
    """Return the unique texts of a `TEXT_DATASETS` entry, the lines of a `.txt` file, or a benchmark's train split."""
    if name in TEXT_DATASETS:
        reader, *location = TEXT_DATASETS[name]
        return list(dict.fromkeys(reader(fetch_file(*location))))
    if name.lower().endswith(".txt"):
        content = "".join(InputFile(Path(name), name).read_lines())
        return list(dict.fromkeys(re.split(r"\r\n?|\n", content)))
    splits = load_benchmark(name)
    if "train" not in splits:
        raise InvalidValueError(f"{name} has no train split, and evaluation texts must not be used for training.")
    return list(dict.fromkeys(splits["train"]["text"]))
