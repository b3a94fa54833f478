"""Graph convolutions over the dependency graph and over attention graphs."""

import math

import torch
from torch import Tensor, nn

from hf_absa.models.fssi.configuration import FssiConfig


class AttentionGraph(nn.Module):
    """A^sem = softmax((X W^Q)(X W^K)^T / √d), with one head and zero weight on padding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)

    def forward(self, word_states: Tensor, word_mask: Tensor) -> Tensor:
        logits = self.query(word_states) @ self.key(word_states).mT / math.sqrt(word_states.shape[-1])
        return logits.masked_fill(~word_mask[:, None, :], -torch.inf).softmax(-1)


class GraphLayer(nn.Module):
    """h_i = ReLU(Σ_j A_ij W h_j / Σ_j A_ij + b). The paper has no divisor, so its states grow with a word's degree."""

    def __init__(self, config: FssiConfig, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, config.gcn_size)
        self.dropout = nn.Dropout(config.gcn_dropout)
        self.shortcut: nn.Module | None = None
        if config.residual:
            self.shortcut = nn.Identity() if width == config.gcn_size else nn.Linear(width, config.gcn_size, bias=False)

    def forward(self, word_states: Tensor, graph: Tensor) -> Tensor:
        # A word's row sums to at least 1, so the clamp affects only the zero rows of padding.
        neighbor_mean = graph @ word_states / graph.sum(-1, keepdim=True).clamp(min=0.5)
        output = self.dropout(self.linear(neighbor_mean).relu())
        return output if self.shortcut is None else output + self.shortcut(word_states)


def _get_input_widths(config: FssiConfig) -> list[int]:
    return [config.encoder_config.hidden_size] + [config.gcn_size] * (config.num_gcn_layers - 1)


class SyntacticBranch(nn.Module):
    """Maps word states and A^syn to H^syn, `[batch_size, num_words, gcn_size]`."""

    def __init__(self, config: FssiConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(GraphLayer(config, width) for width in _get_input_widths(config))

    def forward(self, word_states: Tensor, graph: Tensor) -> Tensor:
        for layer in self.layers:
            word_states = layer(word_states, graph)
        return word_states


class SemanticBranch(nn.Module):
    """Maps word states to H^sem, `[batch_size, num_words, gcn_size]`, and each layer's A^sem."""

    def __init__(self, config: FssiConfig) -> None:
        super().__init__()
        self.attentions = nn.ModuleList(AttentionGraph(width) for width in _get_input_widths(config))
        self.layers = nn.ModuleList(GraphLayer(config, width) for width in _get_input_widths(config))

    def forward(self, word_states: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        graphs = []
        for attention, layer in zip(self.attentions, self.layers, strict=True):
            graphs.append(attention(word_states, word_mask))
            word_states = layer(word_states, graphs[-1])
        return word_states, torch.stack(graphs, dim=1)
