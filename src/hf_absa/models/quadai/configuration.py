"""QuadAI's config."""

from typing import Any

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Number, Numbers, Strings, strict_config
from hf_absa.data.catalog import FAMILIES, list_benchmarks
from hf_absa.errors import InvalidValueError


@strict_config
class QuadAiConfig(AbsaConfig):
    """Settings of QuadAI, in addition to those of `AbsaConfig`.

    The hybrid encoder:
        num_bins: The number of equal-width bins from 1 to 9, per dimension.
        classification_loss_weight: The weight of the bin classification loss, relative to the regression loss.
        regression_weight: The weight of the regression head in a prediction. The bins have 1 minus this.
        regression_weight_grid: A recipe sets `regression_weight` to the best of these on validation data.
        dropout: Applied to the first token's state.
        normalize_text: Lower-case the text, and normalise the spacing around punctuation.
        mark_aspect: Put the aspect in brackets in every text, not only if it occurs more than once.
        keep_implicit: Also train on implicit aspects.
        implicit_aspect: The placeholder for an implicit aspect.

    The language model:
        llm: Its name. From a checkpoint, only a Hub id is used.
        llm_dtype: The dtype of a local model's weights. `None` is the client's default.
        llm_max_new_tokens: The maximum response length.
        example_selection: The in-context examples: `none`, `random` ones, or the most `similar`.
        num_examples: The number of examples. The least similar are dropped if the prompt is too long.
        embedding_model: The sentence-transformers model that measures similarity.
        pool_size: Keep a random sample of this many training items as the pool. `None` is all.
        clean_pool: Drop the items that all `judges` flag.
        judges: The language models that review the pool. The default is `llm` alone.
        min_cluster_size: The HDBSCAN parameter for clustering the pool.
        review_size: The maximum number of items per review prompt. `None` shows a whole cluster, as in the paper.

    The ensemble:
        members: `encoder`, `llm` or both.
        combiner: `average`, `weighted` or `ridge`.
        use_vader: Add the text's VADER scores to the ridge regression's features.
        num_folds: The number of folds for the combiners' cross-validated scores.

    Set by a recipe:
        label_means: The training data's mean valence and arousal, which are the offset of the regression.
        example_pool: The examples, each `[text, aspect, valence, arousal]`.
        pool_sources: The datasets that the examples came from.
        combination: For each dimension, the weight of each member, then of each VADER score, then a constant.
    """

    model_type = "quadai"
    supported_tasks = ("dimasr",)

    tasks: Strings = ("dimasr",)
    window_size: int = 256
    num_bins: int = fields.make_bounded_field(11, minimum=2)
    classification_loss_weight: Number = fields.make_bounded_field(0.2, minimum=0)
    regression_weight: Number = fields.make_fraction_field(0.5)
    regression_weight_grid: Numbers = fields.make_field(
        (), "values from 0 to 1", lambda grid: all(0 <= weight <= 1 for weight in grid)
    )
    dropout: Number = fields.make_dropout_field(0.1)
    normalize_text: bool = True
    mark_aspect: bool = False
    keep_implicit: bool = False
    implicit_aspect: str = "it"
    llm: str | None = None
    llm_dtype: str | None = fields.make_choice_field(None, ("float32", "bfloat16"))
    llm_max_new_tokens: int = fields.make_positive_field(256)
    example_selection: str = fields.make_choice_field("similar", ("none", "random", "similar"))
    num_examples: int = fields.make_positive_field(40)
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    pool_size: int | None = fields.make_positive_field(None)
    clean_pool: bool = False
    judges: Strings = ()
    min_cluster_size: int = fields.make_bounded_field(5, minimum=2)
    review_size: int | None = fields.make_positive_field(None)
    members: Strings = ("encoder",)
    combiner: str = fields.make_choice_field("average", ("average", "weighted", "ridge"))
    use_vader: bool = False
    num_folds: int = fields.make_bounded_field(5, minimum=2)
    label_means: Numbers = (5.0, 5.0)
    example_pool: list[list[Any]] | None = None
    pool_sources: Strings = ()
    combination: list[list[Number]] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if not 0 < len(self.members) == len(set(self.members) & {"encoder", "llm"}):
            raise fields.make_field_error("members", "encoder, llm or both", self.members)
        if self.use_vader and self.combiner != "ridge":
            raise fields.make_field_error("use_vader", "false unless `combiner` is ridge", self.use_vader)

    def validate_publishable(self) -> None:
        for name in self.pool_sources if self.example_pool else ():
            if name in list_benchmarks() and not FAMILIES[name.partition("/")[0]].is_redistributable:
                raise InvalidValueError(f"The example pool has rows of {name}, whose terms forbid redistribution.")
