"""The FSSI model and its losses: two graph branches over the word states, and a label for each word pair."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from hf_absa.base.modeling import AbsaModel
from hf_absa.errors import InvalidValueError
from hf_absa.layers.words import gather_states
from hf_absa.models.fssi.configuration import FssiConfig
from hf_absa.models.fssi.graphs import SemanticBranch, SyntacticBranch
from hf_absa.models.fssi.grid import Label
from hf_absa.models.fssi.heads import PairScorer
from hf_absa.models.fssi.processing import FssiProcessor


@dataclass
class FssiOutput(ModelOutput):
    """`cells` is `[num_cells, 3]`: the sentence, row and column of each scored cell. `logits` is `[num_cells, 10]`.

    `semantic_graphs` is A^sem, `[batch_size, num_layers, num_words, num_words]`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    cells: Tensor | None = None
    semantic_graphs: Tensor | None = None


class FssiModel(AbsaModel):
    """The model of "Fusing semantic and syntactic information for aspect sentiment triplet extraction"."""

    config_class = FssiConfig
    processor_class = FssiProcessor
    config: FssiConfig

    def __init__(self, config: FssiConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config, encoder)
        self.dropout = nn.Dropout(config.dropout)
        self.syntactic = SyntacticBranch(config) if config.use_syntactic else None
        self.semantic = SemanticBranch(config) if config.use_semantic else None
        self.scorer = PairScorer(config)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        first_token_indices: Tensor,
        word_mask: Tensor,
        adjacency: Tensor | None = None,
        labels: Tensor | None = None,
        all_cells: bool = False,
    ) -> FssiOutput:
        """Score word pairs, and compute the loss if `labels` is given.

        Args:
            first_token_indices, word_mask: `[batch_size, num_words]`.
            adjacency: A^syn, `[batch_size, num_words, num_words]`, unnormalised, and zero at padding.
            labels: `[batch_size, num_words, num_words]`. Only the unpadded upper triangle is read.
            all_cells: Score that entire triangle, as with `labels`, instead of only the cells that decoding reads.

        Raises:
            InvalidValueError: `config.use_syntactic` is set and `adjacency` is `None`.
        """
        token_states = self.encode(input_ids, attention_mask)
        # The loss sums hundreds of near-zero terms, which half precision would round to zero.
        with torch.autocast(token_states.device.type, enabled=False):
            word_states = self.dropout(gather_states(token_states, first_token_indices))
            branch_states, graphs, loss = [], None, None
            if self.syntactic is not None:
                if adjacency is None:
                    raise InvalidValueError("`adjacency` is required, because the model has `use_syntactic=True`.")
                branch_states.append(self.syntactic(word_states, adjacency.to(word_states.dtype)))
            if self.semantic is not None:
                semantic_states, graphs = self.semantic(word_states, word_mask)
                branch_states.append(semantic_states)
            cells, logits = self.scorer(torch.cat(branch_states, dim=-1), word_mask, all_cells or labels is not None)
            if labels is not None:
                cell_labels = labels[cells.unbind(1)]
                loss = compute_grid_loss(logits, cell_labels, self.config.polarity_label_weight) / len(labels)
                if self.syntactic is not None and graphs is not None and adjacency is not None:
                    loss = loss + self.config.graph_loss_weight * compute_graph_loss(graphs, adjacency, word_mask)
        return FssiOutput(loss=loss, logits=logits, cells=cells, semantic_graphs=graphs)


def compute_grid_loss(logits: Tensor, labels: Tensor, polarity_weight: float) -> Tensor:
    """Return L_p: the cross-entropy of `logits` `[num_cells, num_labels]`, summed over the cells."""
    weights = torch.where(labels >= Label.POSITIVE, polarity_weight, 1.0)
    return (weights * nn.functional.cross_entropy(logits, labels, reduction="none")).sum()


def compute_graph_loss(semantic_graphs: Tensor, adjacency: Tensor, word_mask: Tensor) -> Tensor:
    """Return L_d = 1 / ‖A^sem - A^syn‖_F without padding, averaged over layers and then over sentences."""
    cell_mask = word_mask[:, None, :, None] & word_mask[:, None, None, :]
    squared_distances = ((semantic_graphs - adjacency[:, None]) * cell_mask).square().sum((-2, -1))
    # One-word sentences are excluded, because both of their graphs are always [1].
    losses = (squared_distances + 1e-6).rsqrt().mean(1)[word_mask.sum(1) > 1]
    return losses.sum() / max(len(losses), 1)
