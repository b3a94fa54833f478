"""Platt scaling, which maps a model's raw score to the probability that the tuple is correct."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

# Scores are rounded to four decimals.
_EPSILON = 5e-5


class Calibration(NamedTuple):
    """sigmoid(slope · logit(score) + intercept). The slope is positive, so tuples keep their order."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, score: float) -> float:
        if self == (1, 0) or score <= 0:
            return score
        score = min(score, 1 - _EPSILON)
        return (1 + math.tanh((self.slope * math.log(score / (1 - score)) + self.intercept) / 2)) / 2

    @property
    def inverse(self) -> "Calibration":
        return Calibration(1 / self.slope, -self.intercept / self.slope)

    @classmethod
    def fit(cls, scores: Sequence[float], is_correct: Sequence[bool]) -> Self:
        """Fit by maximum likelihood. Platt's smoothed targets keep the result finite if all labels are equal."""
        import torch
        from torch.nn import functional as F

        correct_count = sum(is_correct)
        positive, negative = (correct_count + 1) / (correct_count + 2), 1 / (len(is_correct) - correct_count + 2)
        targets = torch.tensor([positive if label else negative for label in is_correct]).double()
        logits = torch.tensor(scores).double().logit(_EPSILON)
        weights = torch.zeros(2, dtype=torch.double, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

        def compute_loss() -> torch.Tensor:
            optimizer.zero_grad()
            loss = F.binary_cross_entropy_with_logits(weights[0].exp() * logits + weights[1], targets, reduction="sum")
            # L2 regularisation towards the identity mapping, which dominates if there are few tuples.
            loss = loss + weights.square().sum()
            loss.backward()
            return loss

        optimizer.step(compute_loss)
        return cls(round(weights[0].exp().item(), 4), round(weights[1].item(), 4))
