"""Validation and hashing of a model's weights."""

import hashlib
from collections.abc import Mapping
from itertools import chain
from typing import Any

import torch
from torch import nn


def reject_missing_weights(loading_info: Mapping[str, Any], description: str) -> None:
    """Raise `OSError` if `from_pretrained` reported missing weights, which it leaves randomly initialised."""
    if missing := loading_info.get("missing_keys"):
        raise OSError(f"{description} is missing {len(missing)} of its weights, such as {min(missing)}.")


def hash_weights(model: nn.Module) -> str:
    """Return the hexadecimal SHA-256 of the names, dtypes, shapes and values of all parameters and buffers."""
    digest = hashlib.sha256()
    for name, tensor in chain(model.named_parameters(), model.named_buffers()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()
