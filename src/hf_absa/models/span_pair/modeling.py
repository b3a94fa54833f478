"""SpanPair's model, which predicts every element of a tuple from one encoder pass."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from hf_absa.base.modeling import AbsaModel
from hf_absa.layers.words import gather_states
from hf_absa.models.span_pair import losses
from hf_absa.models.span_pair.configuration import SpanPairConfig
from hf_absa.models.span_pair.export import build_exportable_heads
from hf_absa.models.span_pair.heads import (
    CATEGORY_PRIOR,
    MASKED_LOGIT,
    AspectClassifier,
    Candidates,
    DimensionHead,
    PairClassifier,
    SentenceClassifier,
    SpanScorer,
)
from hf_absa.models.span_pair.processing import SpanPairProcessor
from hf_absa.schema import KINDS

_MIN_CANDIDATES = 2


@dataclass
class SpanPairOutput(ModelOutput):
    """The heads' predictions. A field is `None` if none of the config's tasks needs it.

    Args:
        span_logits: `[batch, 2, words, words]`.
        pairs: `[pairs, 5]`: the sentence, then the first and last word of the aspect and of the opinion.
        logits: `[pairs, 4]`, for no relation and the three polarities.
        category_logits: `[pairs, categories]`.
        dimensions: `[pairs, 2]`, the valence and arousal.
        aspects: `[aspects, 3]`: the sentence, then the first and last word.
        aspect_logits: `[aspects, 1 + categories, 4]`, as `logits`: for the aspect, and then for it with each category.
        aspect_dimensions: `[aspects, 2]`.
        kind_logits: `[pairs, kinds]`.
        sentence_logits: `[batch, 3]`: for each polarity, whether the sentence has such a tuple.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    pairs: Tensor | None = None
    span_logits: Tensor | None = None
    category_logits: Tensor | None = None
    dimensions: Tensor | None = None
    aspects: Tensor | None = None
    aspect_logits: Tensor | None = None
    aspect_dimensions: Tensor | None = None
    kind_logits: Tensor | None = None
    sentence_logits: Tensor | None = None


class SpanPairModel(AbsaModel):
    """Scores all spans, selects candidate aspects and opinions, and classifies each pair and each single aspect."""

    config: SpanPairConfig
    config_class = SpanPairConfig
    processor_class = SpanPairProcessor

    def __init__(self, config: SpanPairConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config, encoder)
        self.dropout = nn.Dropout(config.dropout)
        self.span_scorer = SpanScorer(config)
        self.pair_classifier = PairClassifier(config)
        has_categories = config.has_element("category", with_opinion=True)
        self.category_head = nn.Linear(config.pair_size, len(config.categories)) if has_categories else None
        self.dimension_head = DimensionHead(config) if config.has_element("valence", with_opinion=True) else None
        self.aspect_classifier = AspectClassifier(config) if config.has_element("aspect", with_opinion=False) else None
        self.kind_head = nn.Linear(config.pair_size, len(KINDS)) if config.predict_kind else None
        self.sentence_classifier = SentenceClassifier(config) if config.sentence_score_weight else None
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        first_tokens: Tensor,
        last_tokens: Tensor,
        word_mask: Tensor,
        labels: Tensor | None = None,
        given_aspects: Tensor | None = None,
        **label_details: Tensor,
    ) -> SpanPairOutput:
        """Predict the tuples of a batch, and compute the loss if `labels` is given.

        Args:
            first_tokens, last_tokens, word_mask: `[batch, words]`. Word 0 is the first token.
            labels: `[tuples, 6]`: a row of `SpanPairOutput.pairs`, then the index of the polarity, or -1.
            given_aspects: Rows as in `SpanPairOutput.aspects`, to classify instead of extracting terms.
            label_details: The other arguments of `compute_loss`.
        """
        states = self.encode(input_ids, attention_mask)
        # The heads subtract prefix sums, which is too imprecise in float16.
        with torch.autocast(states.device.type, enabled=False):
            words = self.pool_words(states, first_tokens, last_tokens)
            if given_aspects is not None:
                return SpanPairOutput(**self.classify_given_aspects(words, given_aspects))
            if labels is None:
                return SpanPairOutput(**self.extract_tuples(words, word_mask))
            span_logits, is_candidate, sentence_logits = self._score_spans(words, word_mask)
            loss, fields = self.compute_loss(words, is_candidate, span_logits, sentence_logits, labels, **label_details)
        return SpanPairOutput(loss=loss / len(input_ids), sentence_logits=sentence_logits, **fields)

    def pool_words(self, states: Tensor, first_tokens: Tensor, last_tokens: Tensor) -> Tensor:
        return self.dropout((gather_states(states, first_tokens) + gather_states(states, last_tokens)) / 2)

    def extract_tuples(self, words: Tensor, word_mask: Tensor) -> dict[str, Tensor]:
        """Return the fields of `SpanPairOutput` for the word states `[batch, words, width]`."""
        span_logits, is_candidate, sentence_logits = self._score_spans(words, word_mask)
        fields = self._classify_candidates(words, is_candidate, span_logits)
        return fields if sentence_logits is None else fields | {"sentence_logits": sentence_logits}

    def classify_given_aspects(self, words: Tensor, given_aspects: Tensor) -> dict[str, Tensor]:
        sentence, first, last = (given_aspects[:, column] for column in range(3))
        return self._classify_aspects(words, Candidates(sentence, first, last, words.new_zeros(sentence.shape[0])))

    def get_exportable_heads(self) -> dict[str, tuple[nn.Module, list[dict[str, Tensor]]]]:
        # A subclass may override `forward`, which the exported heads do not call.
        return build_exportable_heads(self) if type(self) is SpanPairModel else {}

    def _score_spans(self, words: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        span_logits = self.span_scorer(words, word_mask)
        sentence_logits = self.sentence_classifier(words, word_mask) if self.sentence_classifier else None
        return span_logits, self._select_candidates(span_logits.detach(), word_mask), sentence_logits

    def compute_loss(
        self,
        words: Tensor,
        is_candidate: Tensor,
        span_logits: Tensor,
        sentence_logits: Tensor | None,
        labels: Tensor,
        *,
        label_weights: Tensor,
        label_categories: Tensor,
        label_dimensions: Tensor,
        label_kinds: Tensor,
        implicit_labelled: Tensor,
        terms_labelled: Tensor,
        categories_labelled: Tensor,
        relaxed_boundaries: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the batch's summed loss and the other output fields. Unlabelled elements add no loss.

        Args:
            label_weights: `[tuples]`, the probability of each label.
            label_categories: `[tuples, categories]`, one-hot.
            label_dimensions: `[tuples, 2]`, the valence and arousal, or NaN.
            label_kinds: `[tuples, kinds]`, one-hot, or all false if the kind is not labelled.
            implicit_labelled: `[batch, 2]`, whether the dataset labels implicit aspects and opinions.
            terms_labelled: `[batch, 2]`, whether it labels all aspects and all opinions. False for given aspects.
            categories_labelled: `[batch, categories]`, the categories that it labels.
            relaxed_boundaries: `[batch]`, whether a sub-span may replace a labelled opinion.
        """
        bonus = self.config.gold_border_bonus
        labels = losses.select_opinion_boundaries(labels, span_logits.detach(), relaxed_boundaries, bonus)
        targets = losses.build_span_targets(labels, label_weights, span_logits)
        is_labelled = terms_labelled[..., None, None]
        # A given aspect's span score cancels out, but only up to rounding, and Adam would amplify that noise.
        scores = torch.where(is_labelled, span_logits, span_logits.detach())
        fields = self._classify_candidates(words, (is_candidate & is_labelled) | (targets > 0), scores)
        loss = losses.compute_span_loss(span_logits, targets, implicit_labelled, terms_labelled)

        pairs, polarities, has_opinions = fields["pairs"], labels[:, 5], terms_labelled[:, 1]
        matrix = losses.build_label_matrix(pairs, labels, label_weights * has_opinions[labels[:, 0]])
        loss_mask = ((pairs[:, [1, 3]] > 0) | implicit_labelled[pairs[:, 0]]).all(-1) & has_opinions[pairs[:, 0]]
        if self.config.merge_overlaps:
            # In any dataset, an opinion with an explicit aspect has no implicit one, which would absorb its score.
            loss_mask |= (pairs[:, None, [0, 3, 4]] == labels[:, [0, 3, 4]]).all(-1).any(-1) & (pairs[:, 3] > 0)
        loss = loss + (losses.compute_polarity_loss(fields["logits"], matrix, polarities) * loss_mask).sum()
        if self.category_head:
            allowed = categories_labelled[pairs[:, 0]]
            loss = loss + losses.compute_category_loss(fields["category_logits"], matrix, label_categories, allowed)
        if self.kind_head:
            targets = matrix.to(words.dtype) @ label_kinds.to(words.dtype)
            loss = loss + F.cross_entropy(fields["kind_logits"], targets, reduction="sum")
        if sentence_logits is not None:
            # Without labels for implicit aspects, a sentence that has no tuple may still have a sentiment.
            is_complete = implicit_labelled[:, 0] & has_opinions
            loss = loss + losses.compute_sentence_loss(sentence_logits, labels, label_weights, is_complete)
        weight = self.config.dimension_loss_weight
        if self.dimension_head:
            loss = loss + weight * losses.compute_dimension_loss(fields["dimensions"], matrix, label_dimensions)
        if self.aspect_classifier:
            aspects, logits = fields["aspects"], fields["aspect_logits"]
            sentence, size = aspects[:, 0], logits.shape[1] - 1
            matrix = losses.build_label_matrix(aspects, labels, label_weights)
            by_category = matrix[:, None] * F.pad(label_categories[:, :size], (1, 0), value=True).T
            # A dataset with opinions labels only the aspects that have one, so they are trained as given aspects.
            is_extracted = terms_labelled[sentence, 0] & ~has_opinions[sentence]
            loss_mask = (aspects[:, 1] > 0) | implicit_labelled[sentence, 0] | ~is_extracted
            loss_mask = loss_mask[:, None] & F.pad(categories_labelled[sentence, :size], (1, 0), value=True)
            aspect_losses = losses.compute_polarity_loss(logits, by_category, polarities, is_extracted[:, None])
            loss = loss + (aspect_losses * loss_mask).sum()
            loss = loss + weight * losses.compute_dimension_loss(fields["aspect_dimensions"], matrix, label_dimensions)
        return loss, fields

    def _classify_candidates(self, words: Tensor, is_candidate: Tensor, span_logits: Tensor) -> dict[str, Tensor]:
        aspects, opinions = (_collect_candidates(is_candidate[:, term], span_logits[:, term]) for term in range(2))
        pairs, logits, vectors = self.pair_classifier(words, aspects, opinions)
        fields = {"span_logits": span_logits, "pairs": pairs, "logits": logits}
        if self.category_head:
            fields["category_logits"] = self.category_head(vectors) + CATEGORY_PRIOR
        if self.kind_head:
            fields["kind_logits"] = self.kind_head(vectors)
        if self.dimension_head:
            fields["dimensions"] = self.dimension_head(vectors)
        return fields | self._classify_aspects(words, aspects)

    def _classify_aspects(self, words: Tensor, spans: Candidates) -> dict[str, Tensor]:
        if not self.aspect_classifier:
            return {}
        logits, dimensions = self.aspect_classifier(words, spans)
        return {"aspects": torch.stack(spans[:3], dim=-1), "aspect_logits": logits, "aspect_dimensions": dimensions}

    def _select_candidates(self, span_logits: Tensor, word_mask: Tensor) -> Tensor:
        """Mark the spans above the candidate threshold: at most one per word, so that the pair count is quadratic."""
        flat = span_logits.flatten(2)
        best, index = flat.topk(word_mask.shape[1])
        rank = torch.arange(word_mask.shape[1], device=flat.device)
        threshold = self.config.candidate_threshold
        keep = best > math.log(threshold / (1 - threshold))
        if self.training:
            keep |= (rank < self.config.num_training_candidates) & (best > MASKED_LOGIT)
        if self.sentence_classifier:  # Its prediction needs a tuple to apply to.
            keep = keep | ((rank < _MIN_CANDIDATES) & (best > MASKED_LOGIT))
        keep = keep & word_mask[:, None, :]
        return torch.zeros_like(flat, dtype=torch.bool).scatter(2, index, keep).view_as(span_logits)


def _collect_candidates(is_candidate: Tensor, logits: Tensor) -> Candidates:
    sentence, first, last = is_candidate.nonzero(as_tuple=True)
    return Candidates(sentence, first, last, logits[sentence, first, last])
