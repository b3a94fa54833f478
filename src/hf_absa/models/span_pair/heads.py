"""SpanPair's heads. Word 0 is the encoder's first token, and the span (0, 0) encodes an implicit term."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hf_absa.layers.words import compute_prefix_sums
from hf_absa.models.span_pair.configuration import SpanPairConfig
from hf_absa.schema import DIMENSIONS, POLARITIES, SCALE

#: The logit of an invalid span. It is finite so that losses and gradients are finite.
MASKED_LOGIT = -1e4
# Most spans are not terms. This bias prevents large gradients in the first training steps.
_PRIOR_LOGIT = -5.0
#: Likewise, few of the categories apply to a tuple.
CATEGORY_PRIOR = -3.0


class Candidates(NamedTuple):
    """The candidate aspects or opinions of a batch. Each field is `[candidates]`. `last` is inclusive."""

    sentence: Tensor
    first: Tensor
    last: Tensor
    logit: Tensor


class SpanScorer(nn.Module):
    """Scores every span as an aspect and as an opinion, with no vector per span and so no limit on its width.

    logit(i, j) = q_i · k_j / √d + start_i + end_j + Σ_{i ≤ t ≤ j} inside_t + width[j - i]
    """

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__()
        self.key_size = config.span_key_size
        self.max_width = config.max_distance
        self.projection = nn.Linear(config.encoder_config.hidden_size, 2 * (2 * self.key_size + 3))
        self.width = nn.Embedding(self.max_width + 1, 2)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """Map `[batch, words, width]` to logits `[batch, 2, first word, last word]`."""
        parts = self.projection(words).view(*words.shape[:2], 2, 2 * self.key_size + 3)
        query, key, scalars = parts.split([self.key_size, self.key_size, 3], dim=-1)
        start, end, inside = scalars.unbind(-1)
        inside_sums = compute_prefix_sums(inside)
        start, end = (start - inside_sums[:, :-1]).transpose(1, 2), (end + inside_sums[:, 1:]).transpose(1, 2)

        position = torch.arange(words.shape[1], device=words.device)
        width = position - position[:, None]
        logits = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) / self.key_size**0.5
        logits = logits + start[..., None] + end[..., None, :]
        logits = logits + (self.width(width.clamp(0, self.max_width)).permute(2, 0, 1) + _PRIOR_LOGIT)
        is_span = (width == 0) | ((width > 0) & (position[:, None] > 0))
        return logits.masked_fill(~(is_span & word_mask[:, None, None, :]), MASKED_LOGIT)


class SpanEmbedding(nn.Module):
    """GELU(LayerNorm(W [first word; last word; mean word] + width embedding))."""

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__()
        self.max_width = config.max_distance
        self.projection = nn.Linear(3 * config.encoder_config.hidden_size, config.pair_size)
        self.width = nn.Embedding(self.max_width + 1, config.pair_size)
        self.norm = nn.LayerNorm(config.pair_size)

    def forward(self, words: Tensor, sums: Tensor, spans: Candidates) -> Tensor:
        sentence, first, last, _ = spans
        mean = _compute_span_mean(sums, sentence, first, last + 1)
        vector = self.projection(torch.cat([words[sentence, first], words[sentence, last], mean], dim=-1))
        return F.gelu(self.norm(vector + self.width((last - first).clamp(max=self.max_width))))


class PairClassifier(nn.Module):
    """Labels each (aspect, opinion) pair of candidates with none or a polarity."""

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__()
        size = config.pair_size
        self.max_distance = config.max_distance
        self.aspect_embedding = SpanEmbedding(config)
        self.opinion_embedding = SpanEmbedding(config)
        self.projection = nn.Linear(3 * size + config.encoder_config.hidden_size, size)
        # Signed distances, then: an implicit aspect, an implicit opinion, both.
        self.distance = nn.Embedding(2 * self.max_distance + 4, size)
        self.norm = nn.LayerNorm(size)
        self.mixer = nn.Linear(3 * size, size)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(size, 1 + len(POLARITIES))

    def forward(self, words: Tensor, aspects: Candidates, opinions: Candidates) -> tuple[Tensor, Tensor, Tensor]:
        """Return `SpanPairOutput`'s `pairs` and `logits`, and the pairs' vectors for the other heads."""
        row, column = (aspects.sentence[:, None] == opinions.sentence).nonzero(as_tuple=True)
        aspect = Candidates(*(field[row] for field in aspects))
        opinion = Candidates(*(field[column] for field in opinions))

        sums = compute_prefix_sums(words)
        aspect_vectors = self.aspect_embedding(words, sums, aspects)[row]
        opinion_vectors = self.opinion_embedding(words, sums, opinions)[column]
        implicit = (aspect.first == 0) + 2 * (opinion.first == 0)
        gap_start = torch.minimum(aspect.last, opinion.last) + 1
        gap_end = torch.where(implicit > 0, 0, torch.maximum(aspect.first, opinion.first)).maximum(gap_start)
        between = _compute_span_mean(sums, aspect.sentence, gap_start, gap_end)
        distance = (opinion.first - aspect.last).clamp(min=0) - (aspect.first - opinion.last).clamp(min=0)
        distance = distance.clamp(-self.max_distance, self.max_distance) + self.max_distance
        distance = torch.where(implicit > 0, 2 * self.max_distance + implicit, distance)
        features = torch.cat([aspect_vectors, opinion_vectors, aspect_vectors * opinion_vectors, between], dim=-1)
        pair = F.gelu(self.norm(self.projection(features) + self.distance(distance)))

        # Each pair is mixed with the competing pairs, which share its aspect or its opinion.
        competitors = [
            _compute_group_mean(pair, row, aspects.logit.shape[0], opinion.logit),
            _compute_group_mean(pair, column, opinions.logit.shape[0], aspect.logit),
        ]
        pair = self.dropout(pair + F.gelu(self.mixer(torch.cat([pair, *competitors], dim=-1))))
        both_are_terms = _compute_log_probability(aspect.logit) + _compute_log_probability(opinion.logit)
        logits = _add_polarity_prior(self.classifier(pair), both_are_terms[:, None])
        return torch.stack([*aspect[:3], opinion.first, opinion.last], dim=-1), logits, pair


class DimensionHead(nn.Linear):
    """Valence and arousal, as offsets from the midpoint of the scale."""

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__(config.pair_size, len(DIMENSIONS))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) + sum(SCALE) / 2


class SentenceClassifier(nn.Module):
    """Predicts for each polarity whether a sentence has a tuple, from the maximum over its words."""

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__()
        self.projection = nn.Linear(config.encoder_config.hidden_size, config.pair_size)
        self.classifier = nn.Linear(config.pair_size, len(POLARITIES))

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """Map `[batch, words, width]` to logits `[batch, polarities]`."""
        features = self.projection(words).masked_fill(~word_mask[..., None], MASKED_LOGIT)
        return self.classifier(F.gelu(features.amax(1)))


class AspectClassifier(nn.Module):
    """Labels an aspect with no opinion, from its span and the sentence's first token."""

    def __init__(self, config: SpanPairConfig) -> None:
        super().__init__()
        size = config.pair_size
        self.embedding = SpanEmbedding(config)
        self.mixer = nn.Linear(size + config.encoder_config.hidden_size, size)
        self.dropout = nn.Dropout(config.dropout)
        self.dimensions = DimensionHead(config)
        num_categories = len(config.categories) if config.has_element("category", with_opinion=False) else 0
        self.classifier = nn.Linear(size, (1 + num_categories) * (1 + len(POLARITIES)))

    def forward(self, words: Tensor, aspects: Candidates) -> tuple[Tensor, Tensor]:
        """Return `SpanPairOutput`'s `aspect_logits` and `aspect_dimensions`."""
        vector = self.embedding(words, compute_prefix_sums(words), aspects)
        vector = self.dropout(vector + F.gelu(self.mixer(torch.cat([vector, words[aspects.sentence, 0]], dim=-1))))
        label_count = 1 + len(POLARITIES)
        logits = self.classifier(vector).view(-1, self.classifier.out_features // label_count, label_count)
        has_category = torch.arange(logits.shape[1], device=logits.device) > 0
        prior = _compute_log_probability(aspects.logit)[:, None] + CATEGORY_PRIOR * has_category
        return _add_polarity_prior(logits, prior[..., None]), self.dimensions(vector)


def _compute_log_probability(logit: Tensor) -> Tensor:
    if torch.jit.is_tracing():
        # In ONNX Runtime's float32, a sigmoid underflows, and a logarithm's rounding depends on the element's index.
        return -(1 + (-logit.double()).exp()).log().float()
    return F.logsigmoid(logit)


def _add_polarity_prior(logits: Tensor, log_probability: Tensor) -> Tensor:
    """Add the log-probability that the tuple exists to the polarity logits, but not to the logit of no relation."""
    return torch.cat([logits[..., :1], logits[..., 1:] + log_probability], dim=-1)


def _compute_span_mean(sums: Tensor, sentence: Tensor, start: Tensor, end: Tensor) -> Tensor:
    return (sums[sentence, end] - sums[sentence, start]) / (end - start).clamp(min=1)[:, None]


def _compute_group_mean(pairs: Tensor, group: Tensor, num_groups: int, logit: Tensor) -> Tensor:
    """Return the mean of each pair's group, weighted by span probability to discount improbable candidates."""
    weight = logit.detach().sigmoid()[:, None]
    total = pairs.new_zeros(num_groups, pairs.shape[1]).scatter_add(0, group[:, None].expand_as(pairs), weight * pairs)
    mass = pairs.new_full((num_groups, 1), 0.1).scatter_add(0, group[:, None], weight)
    return (total / mass)[group]
