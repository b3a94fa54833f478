"""Pooling of token states into word and span states."""

import torch
from torch import Tensor


def gather_states(states: Tensor, positions: Tensor) -> Tensor:
    """Gather `positions` `[batch, n]` from `states` `[batch, length, width]`, giving `[batch, n, width]`."""
    batch, length, width = states.shape
    rows = positions + length * torch.arange(batch, device=states.device)[:, None]
    return states.reshape(-1, width).index_select(0, rows.flatten()).view(*positions.shape, width)


def compute_prefix_sums(values: Tensor) -> Tensor:
    """Return cumulative sums on dimension 1, such that `result[:, j] - result[:, i]` is `values[:, i:j].sum(1)`."""
    return torch.cat([torch.zeros_like(values[:, :1]), values.cumsum(1)], dim=1)
