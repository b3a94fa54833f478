"""FSSI's config."""

from typing import Any

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Number, strict_config
from hf_absa.models.fssi.parsers import PARSERS, check_parser_name


@strict_config
class FssiConfig(AbsaConfig):
    """Settings of FSSI, in addition to those of `AbsaConfig`. The defaults are the paper's, except for the parser.

    Args:
        use_syntactic: Enable the branch over the dependency graph. Without it, no parser is needed.
        use_semantic: Enable the branch over the attention graph.
        num_gcn_layers: Layers in each branch.
        gcn_size: Width of those layers, and of the biaffine scorer's projections.
        residual: Add each layer's input to its output, projected where the widths differ.
        pair_scorer: `"linear"`, or `"biaffine"`, which adds a bilinear term for each label.
        parser: `"spacy"`, or `"stanza"` as in the paper, for training and serving alike.
        parser_model: An installed spaCy model or a Stanza language. The default is `en_core_web_sm` or `en`.
        adjacency: `"tree"` for the best parse, or `"soft"` for the probability of every arc.
        graph_loss_weight: λ1, the weight of the loss that penalises similarity between the two graphs.
        polarity_label_weight: The loss weight of the grid cells that are labelled with a polarity.
        dropout: Applied to the encoder's word states.
        gcn_dropout: Applied to the output of each graph layer.
    """

    model_type = "fssi"

    use_syntactic: bool = True
    use_semantic: bool = True
    num_gcn_layers: int = fields.make_positive_field(2)
    gcn_size: int = fields.make_positive_field(300)
    residual: bool = False
    pair_scorer: str = fields.make_choice_field("linear", ("linear", "biaffine"))
    parser: str = fields.make_choice_field("spacy", PARSERS)
    parser_model: str | None = None
    adjacency: str = fields.make_choice_field("tree", ("tree", "soft"))
    graph_loss_weight: Number = fields.make_bounded_field(0.2, minimum=0)
    polarity_label_weight: Number = fields.make_positive_field(1.0)
    dropout: Number = fields.make_dropout_field(0.5)
    gcn_dropout: Number = fields.make_dropout_field(0.1)

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        # A grid has no cell for an implicit term, even if the training data labels one.
        self.implicit_terms = []
        self.parser_model = self.parser_model or PARSERS[self.parser].default_model
        check_parser_name(self.parser, self.parser_model)
        if not (self.use_semantic or self.use_syntactic):
            raise fields.make_field_error("use_semantic", "true when `use_syntactic` is false", self.use_semantic)
