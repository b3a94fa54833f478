"""The reward base class, and the gap reward for the polarity and category prompts."""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from hf_absa.base.processing import Feature
from hf_absa.models.lm_sodp.prompt_search.reward_models import TaskLm, Words

#: One prompt for each of the elements that are searched jointly.
Prompts = tuple[str, ...]

_CORRECT_WEIGHT, _INCORRECT_WEIGHT = 200, 180
_REWARD_SCALE = 5
_MAX_CACHE_SIZE = 500_000


def normalize_rewards(rewards: Tensor) -> Tensor:
    """Reduce `[prompts, inputs]` to `[prompts]`: z-scores across the prompts of each input, averaged and scaled."""
    return _REWARD_SCALE * ((rewards - rewards.mean(0)) / (rewards.std(0, correction=0) + 1e-4)).mean(1)


def compute_gap_reward(scores: Tensor, gold: Tensor) -> Tensor:
    """Return P(gold) - max P(other label), times 200 if positive and 180 otherwise. `scores` is `[rows, labels]`."""
    probabilities = scores.softmax(1)
    gap = probabilities.gather(1, gold[:, None])[:, 0] - probabilities.scatter(1, gold[:, None], 0).amax(1)
    return gap * torch.where(gap > 0, _CORRECT_WEIGHT, _INCORRECT_WEIGHT)


class Reward(ABC):
    """Scores `num_prompts` jointly searched prompts on inputs. Results are cached, because a policy repeats prompts."""

    num_prompts: ClassVar[int] = 1

    def __init__(self) -> None:
        self._cache: dict[tuple[Prompts, Hashable], float] = {}

    def __call__(self, prompts: Sequence[Prompts], inputs: Sequence[Hashable]) -> Tensor:
        """Return the rewards as `[prompts, inputs]`."""
        if len(self._cache) > _MAX_CACHE_SIZE:
            self._cache.clear()
        pairs = [(prompt, item) for prompt in prompts for item in inputs]
        if uncached := [pair for pair in dict.fromkeys(pairs) if pair not in self._cache]:
            self._cache.update(zip(uncached, self.compute_rewards(uncached), strict=True))
        return torch.tensor([self._cache[pair] for pair in pairs]).view(len(prompts), len(inputs))

    def sample_inputs(self, inputs: Sequence[Any], count: int, generator: random.Random) -> list[Any]:
        return generator.sample(inputs, min(count, len(inputs)))

    @abstractmethod
    def build_inputs(self, sentences: Sequence[Feature]) -> list[Any]: ...

    @abstractmethod
    def compute_rewards(self, pairs: Sequence[tuple[Prompts, Any]]) -> list[float]: ...


class LabelInput(NamedTuple):
    """The words of a sentence followed by those of its aspect, and the verbalised gold label."""

    words: Words
    label: str


class GapReward(Reward):
    """The task LM's input is "sentence aspect prompt <mask>". A label's score is its tokens' mean log-probability.

    Args:
        element: `"polarity"` or `"category"`.
        verbalizer: The text of each label. Labels with the same text are merged.
    """

    def __init__(self, task_lm: TaskLm, element: str, verbalizer: dict[str, str]) -> None:
        super().__init__()
        self.task_lm, self.element, self.verbalizer = task_lm, element, verbalizer
        self.labels = list(dict.fromkeys(verbalizer.values()))
        self._label_ids = list(map(task_lm.encode_text, self.labels))

    def build_inputs(self, sentences: Sequence[Feature]) -> list[LabelInput]:
        inputs = (
            LabelInput(sentence["words"] + sentence["words"][slice(*label.aspect or (0, 0))], self.verbalizer[gold])
            for sentence in sentences
            for label in sentence["labels"]
            if (gold := getattr(label, self.element)) in self.verbalizer
        )
        return list(dict.fromkeys(inputs))

    def sample_inputs(self, inputs: Sequence[LabelInput], count: int, generator: random.Random) -> list[LabelInput]:
        """Balance the labels as far as possible, so that predicting the most frequent label is not rewarded."""
        by_label: dict[str, list[LabelInput]] = defaultdict(list)
        for item in generator.sample(inputs, len(inputs)):
            by_label[item.label].append(item)
        ranked = [(rank, generator.random(), item) for items in by_label.values() for rank, item in enumerate(items)]
        return [item for *_, item in sorted(ranked)[:count]]

    def compute_rewards(self, pairs: Sequence[tuple[Prompts, LabelInput]]) -> list[float]:
        token_ids = [token for label in self._label_ids for token in label]
        logits = self.task_lm.compute_mask_logits([(item.words, prompt) for (prompt,), item in pairs], token_ids)
        # Logits differ from log-probabilities by a constant per row, which the softmax over labels cancels.
        scores = torch.stack([part.mean(1) for part in logits.split(list(map(len, self._label_ids)), 1)], 1)
        return compute_gap_reward(scores, torch.tensor([self.labels.index(item.label) for _, item in pairs])).tolist()
