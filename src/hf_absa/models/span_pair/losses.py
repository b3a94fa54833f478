"""SpanPair's targets and losses. `labels` is `[tuples, 6]`, as in `SpanPairModel.forward`. Losses are sums."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hf_absa.models.span_pair.heads import MASKED_LOGIT


def select_opinion_boundaries(labels: Tensor, span_logits: Tensor, relaxed_boundaries: Tensor, bonus: float) -> Tensor:
    """Replace each relaxed opinion span with its highest-scoring sub-span. `bonus` is added to the gold span's logit.

    The model then learns opinion positions from every dataset, but boundaries only from those that are not relaxed.
    """
    sentence, first, last = labels[:, 0], labels[:, 3, None, None], labels[:, 4, None, None]
    size = span_logits.shape[-1]
    position = torch.arange(size, device=labels.device)
    is_gold = (position[:, None] == first) & (position == last)
    is_subspan = (position[:, None] >= first) & (position <= last) & relaxed_boundaries[sentence, None, None]
    scores = (span_logits[sentence, 1] + bonus * is_gold).masked_fill(~(is_gold | is_subspan), 2 * MASKED_LOGIT)
    best = scores.flatten(1).argmax(1)
    return torch.cat([labels[:, :3], torch.stack([best // size, best % size], dim=1), labels[:, 5:]], dim=1)


def build_span_targets(labels: Tensor, weights: Tensor, span_logits: Tensor) -> Tensor:
    """Return, for each span as an aspect and as an opinion, the maximum weight of the tuples that contain it."""
    size = span_logits.shape[-1]
    targets = span_logits.new_zeros(span_logits.numel())
    for term, (first, last) in enumerate((labels[:, 1:3].T, labels[:, 3:5].T)):
        index = ((labels[:, 0] * 2 + term) * size + first) * size + last
        targets.scatter_reduce_(0, index, weights.to(targets.dtype), "amax")
    return targets.view_as(span_logits)


def compute_span_loss(
    span_logits: Tensor, targets: Tensor, implicit_labelled: Tensor, terms_labelled: Tensor
) -> Tensor:
    loss_mask = torch.ones_like(targets)
    loss_mask[:, :, 0, 0] = implicit_labelled
    loss_mask = loss_mask * terms_labelled[:, :, None, None]
    return F.binary_cross_entropy_with_logits(span_logits, targets, weight=loss_mask, reduction="sum")


def build_label_matrix(candidates: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Return `[candidates, tuples]`: a tuple's weight if its sentence and terms match the candidate's, else 0."""
    return (candidates[:, None] == labels[:, : candidates.shape[1]]).all(-1) * weights


def compute_polarity_loss(
    logits: Tensor, matrix: Tensor, polarities: Tensor, can_be_none: Tensor | None = None
) -> Tensor:
    """Return each candidate's cross-entropy over no relation and the polarities. Polarity -1 matches any polarity.

    Where `can_be_none` is false, as for a given aspect, the softmax covers only the polarities.
    """
    if can_be_none is not None:
        none_logits = logits[..., :1].masked_fill(~can_be_none[..., None], MASKED_LOGIT)
        logits = torch.cat([none_logits, logits[..., 1:]], dim=-1)
    log_none, log_polarities = logits.log_softmax(-1).split([1, logits.shape[-1] - 1], dim=-1)
    log_options = torch.cat([log_polarities.logsumexp(-1, keepdim=True), log_polarities], dim=-1)
    # Tuples that differ only in their category are one label here.
    by_polarity = matrix[..., None] * F.one_hot(polarities + 1, logits.shape[-1])
    targets = F.pad(by_polarity, (0, 0, 1, 0)).amax(-2)
    total = targets.sum(-1)
    none_target = (1 - total).clamp(min=0) * (1 if can_be_none is None else can_be_none)
    return -none_target * log_none[..., 0] - (targets * log_options).sum(-1) / total.clamp(min=1)


def compute_category_loss(logits: Tensor, matrix: Tensor, categories: Tensor, allowed: Tensor) -> Tensor:
    """Return the loss on the gold pairs. `categories` is `[tuples, categories]`; `allowed` is shaped as `logits`."""
    targets = ((matrix > 0).to(logits.dtype) @ categories.to(logits.dtype)).clamp(max=1)
    loss_mask = targets.amax(-1, keepdim=True) * allowed
    binary_loss = F.binary_cross_entropy_with_logits(logits, targets, weight=loss_mask, reduction="sum")
    # Every pair has at least one category, so a softmax loss applies too.
    distribution = targets / targets.sum(-1, keepdim=True).clamp(min=1)
    return binary_loss + F.cross_entropy(logits.masked_fill(~allowed, MASKED_LOGIT), distribution, reduction="sum")


def compute_dimension_loss(predicted: Tensor, matrix: Tensor, dimensions: Tensor) -> Tensor:
    """Return the squared error of each candidate against each of its tuples whose `dimensions` are not NaN."""
    errors = (predicted[:, None] - dimensions.nan_to_num()).square().sum(-1)
    return (errors * matrix * dimensions[:, 0].isfinite()).sum()


def compute_sentence_loss(logits: Tensor, labels: Tensor, weights: Tensor, is_complete: Tensor) -> Tensor:
    """Return the binary cross-entropy of `logits`, `[batch, polarities]`, where `is_complete` is true."""
    sentence, polarity = labels[:, 0], labels[:, 5]
    by_polarity = F.one_hot(polarity + 1, logits.shape[1] + 1) * weights[:, None].to(logits.dtype)
    totals = logits.new_zeros(len(logits), logits.shape[1] + 1).index_add(0, sentence, by_polarity)
    # Column 0 totals the tuples that have no polarity, which leave the sentence's targets unknown.
    loss_mask = (is_complete & (totals[:, 0] == 0))[:, None].to(logits.dtype)
    return F.binary_cross_entropy_with_logits(logits, totals[:, 1:].clamp(max=1), weight=loss_mask, reduction="sum")
