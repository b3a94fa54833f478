"""The classification head for word pairs."""

import torch
from torch import Tensor, nn

from hf_absa.models.fssi.configuration import FssiConfig
from hf_absa.models.fssi.grid import ASPECT_LABELS, OPINION_LABELS, Label

#: Bounds the memory of the bilinear term, which gathers `len(Label) * gcn_size` values for each cell.
_CELLS_PER_CHUNK = 1024
_TERM_LABELS = (ASPECT_LABELS, OPINION_LABELS)


class PairScorer(nn.Module):
    """W_p [H_i; H_j] + b_p, computed as a row term plus a column term, without concatenating any pair.

    The biaffine form adds ReLU(R H_i)^T U_label ReLU(C H_j).
    """

    def __init__(self, config: FssiConfig) -> None:
        super().__init__()
        width = config.gcn_size * (config.use_syntactic + config.use_semantic)
        self.row = nn.Linear(width, len(Label))
        self.column = nn.Linear(width, len(Label), bias=False)
        self.is_biaffine = config.pair_scorer == "biaffine"
        if self.is_biaffine:
            self.row_projection = nn.Linear(width, config.gcn_size)
            self.column_projection = nn.Linear(width, config.gcn_size)
            self.bilinear = nn.Linear(config.gcn_size, len(Label) * config.gcn_size, bias=False)

    def forward(self, word_states: Tensor, word_mask: Tensor, all_cells: bool) -> tuple[Tensor, Tensor]:
        """Return the `cells` and `logits` of `FssiOutput`.

        With `all_cells`, score the upper triangle. Otherwise score the diagonal, and then only the cells between
        the aspect words and the opinion words that the diagonal predicts.
        """
        row_logits, column_logits = self.row(word_states), self.column(word_states)
        if self.is_biaffine:
            queries = self.bilinear(self.row_projection(word_states).relu()).unflatten(-1, (len(Label), -1))
            keys = self.column_projection(word_states).relu()

        if all_cells:
            grid = row_logits[:, :, None] + column_logits[:, None]
            if self.is_biaffine:
                grid = grid + torch.einsum("bild,bjd->bijl", queries, keys)
            upper_mask = (word_mask[:, :, None] & word_mask[:, None]).triu()
            return upper_mask.nonzero(), grid[upper_mask]

        diagonal = row_logits + column_logits
        if self.is_biaffine:
            diagonal = diagonal + torch.einsum("bild,bid->bil", queries, keys)
        labels = diagonal.argmax(-1).masked_fill(~word_mask, Label.NONE)
        is_aspect, is_opinion = ((labels == begin) | (labels == inside) for begin, inside, _ in _TERM_LABELS)
        is_pair = is_aspect[:, :, None] & is_opinion[:, None]
        pair_cells = (is_pair | is_pair.mT).triu().nonzero()
        logits = [diagonal[word_mask]]
        for sentences, rows, columns in pair_cells.T.split(_CELLS_PER_CHUNK, dim=1):
            logits.append(row_logits[sentences, rows] + column_logits[sentences, columns])
            if self.is_biaffine:
                logits[-1] += torch.einsum("cld,cd->cl", queries[sentences, rows], keys[sentences, columns])
        return torch.cat([word_mask.nonzero()[:, [0, 1, 1]], pair_cells]), torch.cat(logits)
