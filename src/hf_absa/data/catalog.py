"""The location, format, attribution and licence terms of each benchmark."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hf_absa.data.formats import aste_lines, benchmark_files, dimabsa, semeval, token_tags
from hf_absa.data.splits import SPLITS
from hf_absa.errors import InvalidValueError

_SEMEVAL_SUBSETS = ("14res", "14lap", "15res", "16res")
_SEMEVAL14_SPLITS = ("Train_v2", None, "Test_Gold")


@dataclass(frozen=True)
class Family:
    """Benchmarks that share a repository and a format.

    Attributes:
        reader: Yields each row's text and tuples, followed by its ID if a submission needs that.
        files: Maps a subset, then a split, to a path in the repository.
        validation_fraction, validation_tuples: The size of the validation split, if there is no file for it.
        is_redistributable: False if the licence terms forbid redistribution.
    """

    repository: str
    commit: str
    reader: Callable[[Path], Iterable[tuple[Any, ...]]]
    credit: str
    terms: str
    files: dict[str, dict[str, str]]
    validation_fraction: float = 0.0
    validation_tuples: int = 0
    task: str = "aste"
    is_redistributable: bool = True


def _map_splits(template: str, names: tuple[str | None, ...] = ("train", "dev", "test")) -> dict[str, str]:
    return {split: template.format(name) for split, name in zip(SPLITS, names, strict=True) if name}


def _make_dimabsa_family(task: str, number: int, **extra_files: dict[str, str]) -> Family:
    template = "task-dataset/track_a/subtask_{}/eng/eng_{}"
    files = {
        # The three subtasks share one training file.
        name: _map_splits(f"{template.format(number, name)}_{{}}_task{number}.jsonl")
        | {"train": f"{template.format(1, name)}_train_alltasks.jsonl"}
        for name in ("restaurant", "laptop")
    }
    return Family(
        "DimABSA/DimABSA2026",
        "bdc93be1224106ae7d3eb95739c02a76ed4ae8a1",
        partial(dimabsa.read_benchmark, task=task),
        "the organisers of SemEval-2026 Task 3 (Yu et al.; Lee et al.; Becker et al.)",
        "research use only; may not be passed on",
        files | extra_files,
        task=task,
        is_redistributable=False,
    )


FAMILIES = {
    "aste-v2": Family(
        "xuuuluuu/SemEval-Triplet-data",
        "d0df6600b259b6114de23cc5047c7e776cd89750",
        aste_lines.read_benchmark,
        "Xu, Li, Lu and Bing (EMNLP 2020), on SemEval and TOWE labels",
        "no licence stated; derived from SemEval data",
        {name: _map_splits(f"ASTE-Data-V2-EMNLP2020/{name}/{{}}_triplets.txt") for name in _SEMEVAL_SUBSETS},
    ),
    "aste-v1": Family(
        "xuuuluuu/SemEval-Triplet-data",
        "d0df6600b259b6114de23cc5047c7e776cd89750",
        aste_lines.read_benchmark,
        "Peng et al. (AAAI 2020), on SemEval and TOWE labels",
        "no licence stated; derived from SemEval data",
        {
            name: _map_splits(f"ASTE-Data-V1-AAAI2020/{name}/{prefix}{{}}.txt")
            for name, prefix in zip(_SEMEVAL_SUBSETS, ("", "", "15rest_", "16rest_"), strict=True)
        },
    ),
    "gts": Family(
        "NJUNLP/GTS",
        "bbb5a6cd7386cf2ace31ba4e70598de274b9e3cf",
        token_tags.read_gts,
        "Wu, Ying, Zhao, Fan, Dai and Xia (Findings of EMNLP 2020), on SemEval and TOWE labels",
        "Apache-2.0; derived from SemEval data",
        {name: _map_splits(f"data/{name[2:]}{name[:2]}/{{}}.json") for name in _SEMEVAL_SUBSETS},
    ),
    "towe": Family(
        "NJUNLP/TOWE",
        "88fd9f045ccfb52fd6fc29c2e54d7fda8e0f79aa",
        token_tags.read_towe,
        "Fan, Wu, Dai, Huang and Chen (NAACL 2019), on SemEval text",
        "MIT; derived from SemEval data",
        {name: _map_splits(f"data/{name}/{{}}.tsv", ("train", None, "test")) for name in _SEMEVAL_SUBSETS},
        validation_fraction=0.2,
        task="aoe",
    ),
    "asqp": Family(
        "IsakZhang/ABSA-QUAD",
        "ce4d4a51fc5b1abf67a315e8d15296880af3c326",
        benchmark_files.read_string_lines,
        "Zhang, Deng, Li, Yuan, Bing and Lam (EMNLP 2021), on SemEval text",
        "no licence stated; derived from SemEval data",
        {f"{year}res": _map_splits(f"data/rest{year}/{{}}.txt") for year in (15, 16)},
        task="asqp",
    ),
    "acos": Family(
        "NUSTM/ACOS",
        "45d179a3dcc6a3dedd848d81b16f2552454805fe",
        benchmark_files.read_acos,
        "Cai, Xia and Yu (ACL 2021)",
        "no licence stated; the restaurant set is derived from SemEval data",
        {
            "restaurant": _map_splits("data/Restaurant-ACOS/rest16_quad_{}.tsv"),
            "laptop": _map_splits("data/Laptop-ACOS/laptop_quad_{}.tsv"),
        },
        task="acos",
    ),
    "tasd": Family(
        "ZubinGou/multi-view-prompting",
        "549a2b79f9bc2966242e473777a21839411c3157",
        benchmark_files.read_string_lines,
        "Wan et al. (AAAI 2020), on SemEval labels, in the splits of Gou, Guo and Yang (ACL 2023)",
        "MIT; derived from SemEval data",
        {f"{year}res": _map_splits(f"data/tasd/rest{year}/{{}}.txt") for year in (15, 16)},
        task="tasd",
    ),
    "semeval14": Family(
        "Tribleave/SCAPT-ABSA",
        "6f7f89a131127f262a8d1fd2774e5a96b58e7193",
        semeval.read_benchmark,
        "Pontiki et al. (SemEval-2014 Task 4), with the implicit flag of Li, Zou, Zhang, Zhang and Wei (EMNLP 2021)",
        "MIT; SemEval's own terms are not included",
        {
            "restaurant": _map_splits("data/restaurants/Restaurants_{}_Implicit_Labeled.xml", _SEMEVAL14_SPLITS),
            "laptop": _map_splits("data/laptops/Laptops_{}_Implicit_Labeled.xml", _SEMEVAL14_SPLITS),
        },
        validation_tuples=150,
        task="asc",
    ),
    "dimasr": _make_dimabsa_family(
        "dimasr",
        1,
        environment=_map_splits("task-dataset/track_b/subtask_1/eng/eng_environmental_protection_{}_task1.jsonl"),
    ),
    "dimaste": _make_dimabsa_family("dimaste", 2),
    "dimasqp": _make_dimabsa_family("dimasqp", 3),
    "dmaste": Family(
        "NJUNLP/DMASTE",
        "1be462cd7dd1479b314cc85234a59e8bc7cdf89b",
        aste_lines.read_benchmark,
        "Xu, Yang, Wu, Chen, Zhao and Dai (Findings of ACL 2023)",
        "MIT; the reviews come from Amazon",
        {name: _map_splits(f"dataset/{name}/{{}}.txt") for name in ("beauty", "electronics", "fashion", "home")}
        | {name: _map_splits(f"dataset/{name}/{{}}.txt", (None, "dev", "test")) for name in ("book", "grocery")},
    ),
    "memd": Family(
        "NUSTM/MEMD-ABSA",
        "34dd1d96d716e076c6b3ac5cea35505a726155ba",
        benchmark_files.read_memd,
        "Cai et al. (2023, arXiv 2306.16956)",
        "no licence stated",
        {
            name: _map_splits(f"MEMD_ABSA_Dataset/{name.title()}/{{}}.json", ("Train", "Dev", "Test"))
            for name in ("books", "clothing", "hotel", "laptop", "restaurant")
        },
    ),
}


def list_benchmarks() -> list[str]:
    return [f"{name}/{subset}" for name, family in FAMILIES.items() for subset in family.files]


def get_benchmark_task(name: str) -> str:
    """Return the default task of a benchmark, or `aste` for any other source."""
    return FAMILIES[name.partition("/")[0]].task if name in list_benchmarks() else "aste"


def find_family(name: str) -> Family | None:
    """Return the family that `name` starts with, if any. Raise if that family has no such subset."""
    prefix, _, subset = name.partition("/")
    family = FAMILIES.get(prefix)
    if family and subset not in family.files:
        raise InvalidValueError(f"Unknown benchmark {name!r}. The subsets of {prefix} are {', '.join(family.files)}.")
    return family
