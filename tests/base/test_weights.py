"""Hashing of weights."""

import copy

import torch

from hf_absa.base.weights import hash_weights


def test_hash_weights_depends_on_parameters_and_buffers():
    original = torch.nn.BatchNorm1d(2).bfloat16()
    unchanged, changed_parameter, changed_buffer = (copy.deepcopy(original) for _ in range(3))
    changed_parameter.bias.data += 1
    changed_buffer.num_batches_tracked += 1
    assert hash_weights(unchanged) == hash_weights(original)
    assert len(set(map(hash_weights, (original, changed_parameter, changed_buffer)))) == 3
