"""SpanPair's config."""

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Number, Strings, strict_config
from hf_absa.schema import TASKS


@strict_config
class SpanPairConfig(AbsaConfig):
    """Settings of SpanPair, in addition to those of `AbsaConfig`.

    Args:
        span_key_size: Width of the start and end vectors whose product scores a span.
        pair_size: Width of a candidate span's vector and of a pair's.
        max_distance: Larger span widths and signed distances share one embedding. Neither is limited.
        candidate_threshold: A span becomes a candidate aspect or opinion above this probability.
        num_training_candidates: In training, this many top-scoring aspect and opinion spans are always candidates.
        gold_border_bonus: With relaxed boundaries, the logit margin by which a sub-span must exceed the gold span.
        dropout: Applied to the word states and the pair vectors.
        dimension_loss_weight: The weight of the squared error in valence and arousal.
        judge_by_sentence: Classify a given aspect from its sentence alone, without the rest of the text.
        predict_kind: Add a head for each tuple's `kind`. It learns from the tuples that have one.
        merge_overlaps: A tuple's score includes half those of its variants, whose terms overlap its own.
        sentence_score_weight: Above 0, add a head for the probability that a sentence has a tuple of each polarity. The
            best tuple of a polarity then scores at least this weight times that probability.
        task_categories: The subset of `categories` for each task. Training sets it.
    """

    model_type = "span_pair"
    supported_tasks = tuple(TASKS)

    threshold: Number = fields.make_fraction_field(0.5)
    span_key_size: int = fields.make_positive_field(32)
    pair_size: int = fields.make_positive_field(192)
    max_distance: int = fields.make_positive_field(16)
    candidate_threshold: Number = fields.make_field(0.02, "above 0 and below 1", lambda value: 0 < value < 1)
    num_training_candidates: int = fields.make_positive_field(4)
    gold_border_bonus: Number = fields.make_bounded_field(2.0, minimum=0)
    dropout: Number = fields.make_dropout_field(0.1)
    dimension_loss_weight: Number = fields.make_bounded_field(0.5, minimum=0)
    judge_by_sentence: bool = False
    predict_kind: bool = False
    merge_overlaps: bool = False
    sentence_score_weight: Number = fields.make_fraction_field(0.0)
    task_categories: dict[str, Strings] | None = None

    def has_element(self, element: str, with_opinion: bool) -> bool:
        """Return whether any task has `element`, among the tasks with an opinion or among those without."""
        task_elements = (TASKS[task].elements for task in self.tasks)
        return any(element in elements and ("opinion" in elements) == with_opinion for elements in task_elements)
