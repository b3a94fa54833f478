"""Grouping of rows by length, to reduce the padding that an encoder processes."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from hf_absa.batching import split_batches

# The overhead of one encoder call, in padding tokens.
_CALL_COST = 96
# The activations of more tokens per call exceed the CPU cache, which is slower.
_CPU_CALL_SIZE = 1024


def group_by_length(lengths: Sequence[int], call_size: int) -> Iterator[list[int]]:
    """Yield groups of indices in descending order of length, each of at most about `call_size` padded tokens."""

    def is_full(group: list[int], token_count: int, length: int) -> bool:
        padded_count = len(group) * lengths[group[0]]
        return padded_count >= call_size or padded_count + lengths[group[0]] - token_count - length > _CALL_COST

    return split_batches(sorted(range(len(lengths)), key=lambda index: -lengths[index]), lengths.__getitem__, is_full)


def encode_in_groups(encode: Callable[[Tensor, Tensor], Tensor], input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """Return `encode(input_ids, attention_mask)`, computed per group of rows and without their shared padding."""
    ends = (attention_mask * torch.arange(1, input_ids.shape[1] + 1)).amax(1).clamp(min=1).tolist()
    states = None
    for rows in group_by_length(ends, _CPU_CALL_SIZE):
        end = ends[rows[0]]
        group_states = encode(input_ids[rows, :end], attention_mask[rows, :end])
        states = group_states.new_zeros(*input_ids.shape, group_states.shape[-1]) if states is None else states
        states[rows, :end] = group_states
    assert states is not None
    return states
