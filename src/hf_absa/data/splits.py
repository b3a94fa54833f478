"""Split names, and deterministic train and validation splits."""

import hashlib
from bisect import bisect_left
from itertools import accumulate

from hf_absa.data.decontamination import make_sentence_key
from hf_absa.io.columns import normalize_name
from hf_absa.schema import Example

SPLITS = ("train", "validation", "test")
_SPLIT_ALIASES = {"": "train", "training": "train", "dev": "validation", "val": "validation", "valid": "validation"}


def parse_split(label: object) -> str | None:
    """Return the element of `SPLITS` that `label` names, if any."""
    name = normalize_name(str(label)).removesuffix(".")
    return name if name in SPLITS else _SPLIT_ALIASES.get(name)


def split_by_text_hash(
    examples: list[Example], fraction: float = 0.0, *, tuple_count: int = 0, across_datasets: bool = False
) -> dict[str, list[Example]]:
    """Return `train` and `validation` splits. The texts with the lowest SHA-256 hashes go to `validation`.

    Unlike a seeded shuffle, a hash is independent of library versions and keeps duplicate texts in one split.

    Args:
        fraction: The fraction of `examples` that go to `validation`.
        tuple_count: The minimum number of tuples in `validation`, if `fraction` is 0.
        across_datasets: Assign a sentence to the same split in every dataset that contains it. Texts are normalised
            and deduplicated, and `fraction` is an expected value.
    """
    keyed_examples = [(example["text"], example) for example in examples]
    if across_datasets:
        keyed_examples = list({make_sentence_key(text): example for text, example in keyed_examples}.items())
    hashed = [(int.from_bytes(hashlib.sha256(key.encode()).digest()), example) for key, example in keyed_examples]
    threshold = fraction * 2**256
    if not across_datasets:
        ranked = sorted(hashed, key=lambda pair: pair[0])
        cumulative_counts = list(accumulate((len(example["tuples"]) for _, example in ranked), initial=0))
        row_count = round(fraction * len(ranked)) or bisect_left(cumulative_counts, tuple_count)
        threshold = max((digest + 1 for digest, _ in ranked[:row_count]), default=0)
    return {
        "train": [example for digest, example in hashed if digest >= threshold],
        "validation": [example for digest, example in hashed if digest < threshold],
    }
