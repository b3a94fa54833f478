"""Filtering of the example pool: language models review clusters of examples with similar labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from hf_absa.errors import import_extra
from hf_absa.llm.base import LanguageModel
from hf_absa.llm.parsing import find_first_json
from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.models.quadai.in_context import PoolExample

# The prompt of the paper's Appendix C.
_REVIEW_TEMPLATE = """You are an expert in sentiment analysis. Below is a cluster of aspect-sentiment examples \
grouped by similar Valence-Arousal (VA) values.

DEFINITIONS:
- Valence: 1=very negative to 9=very positive
- Arousal: 1=very calm to 9=very intense

CLUSTER EXAMPLES:
{items}

TASK: Identify which examples (if any) have spurious/incorrect VA labels that don't match the text sentiment.
An example is spurious if:
1. The VA values don't match the sentiment expressed in the text
2. The aspect sentiment is clearly different from the labeled values
3. The label seems inconsistent with similar examples in this cluster

Return ONLY valid JSON with NO extra text:
{{"spurious_indices": [0, 5, 12], "reasoning": "Example 0: Text is very negative but valence is too high. \
Example 5: ..."}}
If no examples are spurious, return: {{"spurious_indices": [], "reasoning": "All labels appear correct"}}"""


def filter_pool(
    config: QuadAiConfig, pool: list[PoolExample], judges: Sequence[LanguageModel], counts: Counter[str]
) -> list[PoolExample]:
    """Return `pool` without the examples that all `judges` flag, and add review statistics to `counts`."""

    def build_prompt(group: Sequence[int]) -> str:
        entries = (f"Example {number}:\n{pool[index]}" for number, index in enumerate(group))
        return _REVIEW_TEMPLATE.format(items="\n\n".join(entries))

    def split_cluster(indices: Sequence[int], size: int) -> Iterator[tuple[int, ...]]:
        """Yield groups of at most `size`, halved until the prompt is within every judge's context length."""
        for group in batched(indices, size):
            if len(group) == 1 or all(judge.fits(build_prompt(group), config.llm_max_new_tokens) for judge in judges):
                yield group
            else:
                yield from split_cluster(group, (len(group) + 1) // 2)

    clusters = _cluster_by_label(pool, config.min_cluster_size)
    groups = [group for cluster in clusters for group in split_cluster(cluster, config.review_size or len(cluster))]
    flagged_indices = {index for group in groups for index in group}
    for judge in judges:
        pending_groups = [group for group in groups if flagged_indices.intersection(group)]
        prompts = list(map(build_prompt, pending_groups))
        responses = judge.generate(prompts, max_new_tokens=config.llm_max_new_tokens, soft_limit=True)
        for group, response in zip(pending_groups, responses, strict=True):
            flags = parse_flags(response, len(group))
            counts.update(reviews=1, unusable_reviews=int(flags is None))
            flagged_indices -= set(group) - {group[flag] for flag in flags or ()}
    counts.update(reviewed_items=sum(map(len, groups)), removed_items=len(flagged_indices))
    return [example for index, example in enumerate(pool) if index not in flagged_indices]


def parse_flags(response: str, size: int) -> list[int] | None:
    """Return the flagged indices, or `None` if `response` has no list of integers from 0 to `size` - 1."""
    numbers = (find_first_json(response, r"\{") or {}).get("spurious_indices")
    if not isinstance(numbers, list) or not all(type(number) is int and 0 <= number < size for number in numbers):
        return None
    return numbers


def _cluster_by_label(pool: list[PoolExample], min_cluster_size: int) -> list[list[int]]:
    """Cluster the indices of `pool` by valence and arousal. Noise points are in no cluster, so none is reviewed."""
    if len(pool) < min_cluster_size:
        return []
    hdbscan = import_extra("sklearn.cluster", "quadai").HDBSCAN(min_cluster_size=min_cluster_size, copy=True)
    cluster_ids = hdbscan.fit_predict([example[2:] for example in pool])
    return [np.flatnonzero(cluster_ids == cluster).tolist() for cluster in dict.fromkeys(cluster_ids) if cluster >= 0]
