"""The joint reward of an aspect prompt and an opinion prompt, computed from BIOES tags."""

import re
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_absa.base.processing import Feature
from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.prompt_search.reward_models import PairClassifier, PairInput, TaskLm, Words
from hf_absa.models.lm_sodp.prompt_search.rewards import Prompts, Reward
from hf_absa.schema import TASKS, TERMS, Span, WordTuple

Pair = tuple[Span, Span]
_TAGS = "OBIES"
_TAGGER_L2_PENALTY = 1e-4


class TaggingInput(NamedTuple):
    """A labelled sentence. `terms` is `("aspect",)` for a task without opinions."""

    words: Words
    labels: tuple[WordTuple, ...]
    terms: tuple[str, ...]

    def encode_gold_tags(self, term: str) -> str:
        return encode_tags({span for label in self.labels if (span := getattr(label, term))}, len(self.words))

    def get_gold_pairs(self) -> dict[Pair, str]:
        """Return the polarity of each pair that has no implicit term."""
        return {(item.aspect, item.opinion): str(item.polarity) for item in self.labels if item.aspect and item.opinion}


class ExtractionReward(Reward):
    """alpha * token reward + beta * pair F1 + gamma * sentiment reward, or the aspect tag accuracy without opinions.

    A frozen LM predicts no tags, so `fit` trains a linear tagger for each term, which is then also frozen.
    """

    num_prompts = 2

    def __init__(self, task_lm: TaskLm, config: LmSodpConfig) -> None:
        super().__init__()
        self.task_lm, self.config = task_lm, config
        self.taggers: dict[str, nn.Linear] = {}
        self.classifier: PairClassifier | None = None
        self._probabilities: dict[PairInput, dict[str, float]] = {}

    def build_inputs(self, sentences: Sequence[Feature]) -> list[TaggingInput]:
        terms = {task: tuple(term for term in TERMS if term in spec.elements) for task, spec in TASKS.items()}
        return [TaggingInput(item["words"], tuple(item["labels"]), terms[item["task"]]) for item in sentences]

    def fit(self, train: Sequence[TaggingInput], random_prompts: Sequence[Prompts]) -> None:
        """Train the classifier, and the taggers on the sentences of `train`, each followed by a random prompt."""
        inputs = [(item.words, prompts[0]) for item, prompts in zip(train, random_prompts, strict=True)]
        states = self.task_lm.compute_word_states(inputs)
        for term in TERMS:
            if indices := [index for index, item in enumerate(train) if term in item.terms]:
                labels = [_TAGS.index(tag) for index in indices for tag in train[index].encode_gold_tags(term)]
                self.taggers[term] = _fit_tagger(torch.cat([states[index] for index in indices]), torch.tensor(labels))
        examples = {(item.words, *pair): label for item in train for pair, label in item.get_gold_pairs().items()}
        if examples and self.config.reward_weights[2]:
            model = self.task_lm.model
            self.classifier = PairClassifier(self.config.classifier_lm, model.device, model.dtype)
            self.classifier.fit(examples, self.config.classifier_epochs)

    def compute_rewards(self, pairs: Sequence[tuple[Prompts, TaggingInput]]) -> list[float]:
        keys = [[(item.words, *key) for key in zip(prompts, item.terms, strict=False)] for prompts, item in pairs]
        unique_keys = list(dict.fromkeys(key for row in keys for key in row))
        states = self.task_lm.compute_word_states([key[:2] for key in unique_keys])
        tags_by_key = {
            key: "".join(_TAGS[tag] for tag in self.taggers[key[2]](word_states).argmax(1).tolist())
            for key, word_states in zip(unique_keys, states, strict=True)
        }
        tagged = [(item, [tags_by_key[key] for key in row]) for (_, item), row in zip(pairs, keys, strict=True)]
        if self.classifier:
            predicted = {(item.words, *pair) for item, tags in tagged for pair in decode_pairs(*tags)}
            self._probabilities |= self.classifier.predict_probabilities(sorted(predicted - self._probabilities.keys()))
        return [self.score_tags(item, tags) for item, tags in tagged]

    def score_tags(self, item: TaggingInput, tags: Sequence[str]) -> float:
        """Return the reward for the predicted `tags` of each of `item.terms`."""
        accuracies = list(map(compute_tag_accuracy, tags, map(item.encode_gold_tags, item.terms)))
        if len(accuracies) == 1:
            return accuracies[0]
        token_reward = fmean(accuracies, [self.config.aspect_weight, 1 - self.config.aspect_weight])
        predicted, gold = decode_pairs(*tags), item.get_gold_pairs().keys()
        pair_f1 = 2 * len(predicted & gold) / (len(predicted) + len(gold)) if predicted or gold else 1.0
        sentiment_reward = fmean([self._score_sentiment(item, pair) for pair in predicted] or [0])
        alpha, beta, gamma = self.config.reward_weights
        return alpha * token_reward + beta * pair_f1 + gamma * sentiment_reward

    def _score_sentiment(self, item: TaggingInput, pair: Pair) -> float:
        """Return the classifier's probability for the polarity of the gold aspect that overlaps the predicted one."""
        gold = [label for label in item.labels if label.aspect and label.aspect.overlaps(pair[0])]
        if not (gold and self.classifier):
            return 0.0
        # An aspect may have several opinions with different polarities.
        nearest = min(gold, key=lambda label: label.opinion.distance(pair[1]) if label.opinion else len(item.words))
        return self._probabilities[item.words, *pair][str(nearest.polarity)]


def encode_tags(spans: Iterable[Span], num_words: int) -> str:
    """Return one tag per word. Of two overlapping spans, the earlier is kept.

    >>> encode_tags([Span(0, 1), Span(2, 5)], 6)
    'SOBIEO'
    """
    tags = ""
    for start, end in sorted(spans):
        if start >= len(tags):
            tags = tags.ljust(start, "O") + ("S" if end - start == 1 else f"B{'I' * (end - start - 2)}E")
    return tags.ljust(num_words, "O")


def decode_tags(tags: str) -> list[Span]:
    return [Span(*match.span()) for match in re.finditer("S|BI*E", tags)]


def decode_pairs(aspect_tags: str, opinion_tags: str = "") -> set[Pair]:
    """Pair each aspect with its nearest opinion, and each opinion with its nearest aspect."""
    aspects, opinions = decode_tags(aspect_tags), decode_tags(opinion_tags)
    if not (aspects and opinions):
        return set()
    pairs = {(aspect, min(opinions, key=aspect.distance)) for aspect in aspects}
    return pairs | {(min(aspects, key=opinion.distance), opinion) for opinion in opinions}


def compute_tag_accuracy(predicted: str, gold: str) -> float:
    """Return the accuracy without the words that both tag "O", which would reward predicting no span."""
    return fmean([pair[0] == pair[1] for pair in zip(predicted, gold, strict=True) if pair != ("O", "O")] or [1])


def _fit_tagger(states: Tensor, labels: Tensor) -> nn.Linear:
    """Fit a logistic regression with an L2 penalty."""
    tagger = nn.Linear(states.shape[1], len(_TAGS))
    optimizer = torch.optim.LBFGS(tagger.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(tagger(states), labels) + _TAGGER_L2_PENALTY * tagger.weight.square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return tagger.requires_grad_(False)
