"""Batched execution of the reasoning chains, and their majority vote."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from hf_absa.base.aspect_processing import AspectPrediction
from hf_absa.llm.base import LanguageModel
from hf_absa.llm.parsing import extract_answer
from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.prompts import ChainState, PromptBuilder
from hf_absa.schema import POLARITIES

#: One chain's probability of each polarity. It is empty if the chain abstains.
Probabilities = dict[str, float]

_LABEL = re.compile(rf"\b(?:{'|'.join(POLARITIES)})\b")
_MAX_LABEL_TOKENS = 32


@dataclass
class ChainRunner:
    """`generator` answers steps 1 and 2, and `classifier` answers step 3. Run statistics are added to `counts`."""

    config: MtCplConfig
    prompt_builder: PromptBuilder
    generator: LanguageModel
    classifier: LanguageModel
    counts: Counter[str]

    def generate_answers(self, states: list[ChainState], step_count: int = 2) -> list[ChainState]:
        """Return `states` with the answers to their first `step_count` steps."""
        for max_new_tokens in self.config.answer_lengths[: step_count if self.config.chains else 0]:
            prompts = list(map(self.prompt_builder.build_step_prompt, states))
            samples = self._sample_answers(self.generator, prompts, max_new_tokens)
            candidates = [list(map(state.add_answer, row)) for state, row in zip(states, samples, strict=True)]
            states = self._select_consistent_states(prompts, candidates)
            bare_label_count = sum(state.answers[-1].lower().strip(".") in POLARITIES for state in states)
            self.counts.update(answers=len(states), bare_label_answers=bare_label_count)
        return states

    def classify_states(self, states: Sequence[ChainState]) -> list[Probabilities]:
        """Return the normalised label likelihoods, or the sampled label frequencies if the model provides none."""
        prompts = list(map(self.prompt_builder.build_polarity_prompt, states))
        scores = self.classifier.log_probabilities(prompts, [POLARITIES] * len(prompts))
        if scores is not None:
            weights = [[math.exp(sum(tokens) - max(map(sum, row))) for tokens in row] for row in scores]
        else:
            samples = self._sample_answers(self.classifier, prompts, _MAX_LABEL_TOKENS)
            labels = [list(map(parse_label, row)) for row in samples]
            self.counts["unusable_replies"] += sum(row.count(None) for row in labels)
            weights = [list(map(row.count, POLARITIES)) for row in labels]
        return [
            {label: weight / sum(row) for label, weight in zip(POLARITIES, row, strict=True)} if any(row) else {}
            for row in weights
        ]

    def _sample_answers(self, model: LanguageModel, prompts: list[str], max_new_tokens: int) -> list[list[str]]:
        temperature = self.config.sample_temperature if self.config.num_samples > 1 else 0.0
        samples = [
            model.generate(prompts, max_new_tokens=max_new_tokens, temperature=temperature, seed=seed, soft_limit=True)
            for seed in range(self.config.num_samples)
        ]
        return [[extract_answer(response).strip() for response in row] for row in zip(*samples, strict=True)]

    def _select_consistent_states(self, prompts: list[str], candidates: list[list[ChainState]]) -> list[ChainState]:
        """Of each row's candidates with the majority label, select the one with the highest mean log-probability."""
        competing = list(dict.fromkeys(state for row in candidates if len(set(row)) > 1 for state in row))
        labels = dict(zip(competing, map(get_top_label, self.classify_states(competing)), strict=True))
        filtered = []
        for row in candidates:
            votes = Counter(label for state in row if (label := labels.get(state)))
            majority_label = max(votes, key=votes.__getitem__, default=None)
            filtered.append(list(dict.fromkeys(state for state in row if labels.get(state) == majority_label)))

        tied_indices = [index for index, row in enumerate(filtered) if len(row) > 1]
        answers = [[state.answers[-1] for state in filtered[index]] for index in tied_indices]
        scores = self.generator.log_probabilities([prompts[index] for index in tied_indices], answers)
        selected = [row[0] for row in filtered]
        for index, row_scores in zip(tied_indices, scores or (), strict=False):
            mean_scores = [fmean(tokens) if tokens else -math.inf for tokens in row_scores]
            selected[index] = filtered[index][mean_scores.index(max(mean_scores))]
        return selected


def parse_label(answer: str) -> str | None:
    """Return the label that `answer` starts with, or else the only label that it contains."""
    answer = answer.lower().lstrip(" \n*\"'")
    if leading_label := _LABEL.match(answer):
        return leading_label[0]
    labels = set(_LABEL.findall(answer))
    return labels.pop() if len(labels) == 1 else None


def get_top_label(probabilities: Probabilities) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def vote_on_polarity(chains: Collection[Probabilities], counts: Counter[str]) -> AspectPrediction:
    """Return the majority label and its mean probability. Ties are resolved by probability, then by chain order."""
    votes = Counter(filter(None, map(get_top_label, chains)))
    is_tied = list(votes.values()).count(max(votes.values(), default=0)) > 1
    counts.update(votes=1, ties=int(is_tied), abstentions=int(not votes))
    if not votes:
        return {"polarity": "neutral", "score": 0.0, "abstained": True}
    totals = {label: sum(chain[label] for chain in chains if chain) for label in votes}
    polarity = max(votes, key=lambda label: (votes[label], totals[label]))
    return {"polarity": polarity, "score": totals[polarity] / votes.total()}


def is_vote_decided(chains: Collection[Probabilities], chain_count: int) -> bool:
    """Return whether the leading label wins regardless of the remaining chains, out of `chain_count` in total."""
    first, second, *_ = [*sorted(Counter(filter(None, map(get_top_label, chains))).values(), reverse=True), 0, 0]
    return first > second + chain_count - len(chains)
