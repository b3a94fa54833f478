"""Padding of variable-length sequences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


def pad_inputs(features: Sequence[Mapping[str, Any]], pad_token_id: int, device: Any = "cpu") -> dict[str, Tensor]:
    """Return the features' padded `input_ids` and their `attention_mask`."""
    ids = [feature["input_ids"] for feature in features]
    mask = make_length_mask(list(map(len, ids))).long()
    return {"input_ids": pad_sequences(ids, pad_token_id).to(device), "attention_mask": mask.to(device)}


def make_length_mask(lengths: Sequence[int]) -> Tensor:
    """Return a mask `[len(lengths), max(lengths)]` that is true for the first `lengths[i]` positions of row `i`."""
    return torch.from_numpy(np.arange(max(lengths)) < np.array(lengths)[:, None])


def pad_sequences(rows: Sequence[Sequence[int]], value: int = 0) -> Tensor:
    """Return the rows as one tensor, padded on the right with `value`."""
    padded = np.full((len(rows), max(map(len, rows))), value, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)
