"""DASTER's config."""

from typing import Any

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Number, Strings, strict_config
from hf_absa.text.tokenization import MAX_TOKENS_PER_WORD

DIRECTIONS = ("a2so", "o2as")
VIEWS = ("semantic", "sentiment")


@strict_config
class DasterConfig(AbsaConfig):
    """Settings of DASTER, in addition to those of `AbsaConfig`. The paper's symbols are in parentheses.

    Args:
        use_llm_prior: Initialise the memory with a language model's triplets.
        llm: The name of the language model that generated the prior. From a checkpoint, only a Hub id is used.
        llm_dtype: The dtype of a local language model's weights. `None` is the client's default.
        llm_max_new_tokens: The maximum response length. `None` is 4,096 tokens for `json` and 8 for `questions`.
        prior_style: `json` requests all triplets at once. `questions` requests one element at a time, for models
            that are too small to generate JSON.
        prior_views: The prompts whose triplets are intersected.
        prior_loss: Train on the prior's triplets that are also gold (`verified`), or on `all` of them.
        prior_loss_weight: The weight of that loss (alpha).
        use_pos: Add an embedding of NLTK's part-of-speech tag to each token.
        directions: Aspect, polarity, opinion (`a2so`); opinion, aspect, polarity (`o2as`).
        consistency_weight: The weight of the KL loss between the two directions (lambda).
        num_rounds: The maximum number of decoding rounds (K).
        confidence_threshold: A triplet with this confidence is added to the memory permanently (theta).
        memory_dropout: In training, the probability that a predicted triplet is omitted from a round's memory.
        prompt_fusion: `layers` encodes a prompt alone, then mixes it with the sentence in new layers. `joint` encodes
            the two as one input. `pooled` is `layers` with no encoder pass for a prompt: a term is the mean of its
            words' states, and is also added to every position.
        num_virtual_tokens: Trainable tokens on each side of a prompt.
        fusion_size: The width of the memory attention and the new layers. `None` is the encoder's.
        num_fusion_layers: The number of new layers.
        num_fusion_heads: Attention heads in those layers and over the memory.
        marker_reach: In the new layers, words within this distance of a prompt's term are marked with their distance.
            With 0, only the term is marked.
        pointer_size: The width of GlobalPointer's queries and keys.
        span_threshold: A span is extracted above this GlobalPointer score.
        allow_overlaps: Keep a triplet whose terms both overlap those of a more confident one.
        dropout: Applied in the memory attention and the new layers, and before the heads.
    """

    model_type = "daster"
    supported_tasks = ("aste", "aoe")

    use_llm_prior: bool = True
    llm: str = "google/flan-t5-base"
    llm_dtype: str | None = fields.make_choice_field(None, ("float32", "bfloat16"))
    llm_max_new_tokens: int | None = fields.make_positive_field(None)
    prior_style: str = fields.make_choice_field("questions", ("json", "questions"))
    prior_views: Strings = VIEWS
    prior_loss: str = fields.make_choice_field("verified", ("verified", "all"))
    prior_loss_weight: Number = fields.make_bounded_field(1.0, minimum=0)
    use_pos: bool = True
    directions: Strings = DIRECTIONS
    consistency_weight: Number = fields.make_bounded_field(1.0, minimum=0)
    num_rounds: int = fields.make_positive_field(3)
    confidence_threshold: Number = fields.make_fraction_field(0.8)
    memory_dropout: Number = fields.make_fraction_field(0.3)
    prompt_fusion: str = fields.make_choice_field("layers", ("layers", "joint", "pooled"))
    num_virtual_tokens: int = fields.make_bounded_field(3, minimum=0)
    fusion_size: int | None = fields.make_positive_field(None)
    num_fusion_layers: int = fields.make_positive_field(2)
    num_fusion_heads: int = fields.make_positive_field(8)
    marker_reach: int = fields.make_bounded_field(0, minimum=0)
    pointer_size: int = fields.make_field(64, "positive and even", lambda size: size > 0 and size % 2 == 0)
    span_threshold: Number = 0.0
    allow_overlaps: bool = True
    dropout: Number = fields.make_dropout_field(0.1)

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        # DASTER predicts only explicit terms, even if the training data labels implicit ones.
        self.implicit_terms = []
        for name, choices in (("directions", DIRECTIONS), ("prior_views", VIEWS)):
            if not (values := getattr(self, name)) or not set(values) <= set(choices):
                raise fields.make_field_error(name, f"a non-empty subset of {', '.join(choices)}", values)
            setattr(self, name, [choice for choice in choices if choice in values])
        if self.width % self.num_fusion_heads:
            raise fields.make_field_error("num_fusion_heads", f"a divisor of {self.width}", self.num_fusion_heads)
        # A prompt or a memory entry may quote two terms as long as the window, and `joint` adds the window itself.
        reserved_count = 2 * self.num_virtual_tokens + MAX_TOKENS_PER_WORD + 5
        position_count = getattr(self.encoder_config, "max_position_embeddings", 2**20)
        max_size = (position_count - reserved_count) // (3 if self.prompt_fusion == "joint" else 2)
        if self.window_size > max_size:
            raise fields.make_field_error("window_size", f"at most {max_size} to fit a prompt", self.window_size)

    @property
    def width(self) -> int:
        """The width of all states after the encoder."""
        return self.fusion_size or self.encoder_config.hidden_size

    @property
    def has_polarity(self) -> bool:
        return "aste" in self.tasks
