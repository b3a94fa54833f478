"""A PyTorch module that runs on ONNX Runtime, and replaces the encoder of a model whose heads are not exported."""

from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.modeling_outputs import BaseModelOutput

from hf_absa.backends.onnx.encoder import SequenceEncoder, load_encoder
from hf_absa.base.weights import hash_weights
from hf_absa.errors import InvalidValueError
from hf_absa.files import hash_json


def convert_encoder(encoder: Any, quantize: bool = True) -> SequenceEncoder:
    """Return `load_encoder`'s result for an `AutoModel` encoder, which is identified by its weights and config."""
    # The same weights have the same graph, whichever checkpoint or library version they were loaded from.
    ignored = ("_name_or_path", "architectures", "dtype", "transformers_version")
    config = {key: value for key, value in encoder.config.to_dict().items() if key not in ignored}
    key = hash_json([type(encoder).__qualname__, config, hash_weights(encoder)], sort_keys=True, default=str)
    return load_encoder(key, lambda: encoder, quantize)


class OnnxEncoder(nn.Module):
    """Runs a `transformers` encoder on the CPU, for inference only. Arguments and errors are as in `load_encoder`.

    `encoder` is not modified, and no reference to it is kept.
    """

    def __init__(self, encoder: nn.Module, quantize: bool = True) -> None:
        super().__init__()
        self.config: Any = encoder.config
        self._encode = convert_encoder(encoder, quantize)
        self.eval()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None = None) -> BaseModelOutput:
        """Map right-padded `[batch, length]` ids to float32 `[batch, length, width]` states, zero at the padding."""
        lengths = _get_row_lengths(input_ids, attention_mask)
        sequences = [row[:length] for row, length in zip(input_ids.tolist(), lengths, strict=True)]
        states = np.zeros((*input_ids.shape, self._encode.width), np.float32)
        for padded, row in zip(states, self._encode(sequences), strict=True):
            padded[: len(row)] = row
        last_hidden_state: Any = torch.from_numpy(states).to(input_ids.device)
        return BaseModelOutput(last_hidden_state=last_hidden_state)

    def _save_to_state_dict(self, *args: Any, **kwargs: Any) -> None:
        # Without this, `save_pretrained` would silently write a model that has no encoder.
        raise RuntimeError('A model on ONNX Runtime has no encoder weights to save. Use `backend="torch"`.')


def _get_row_lengths(input_ids: torch.Tensor, attention_mask: torch.Tensor | None) -> np.ndarray:
    if attention_mask is None:
        attention_mask = torch.ones_like(input_ids)
    if input_ids.ndim != 2 or attention_mask.shape != input_ids.shape:
        shapes = f"{list(input_ids.shape)} and {list(attention_mask.shape)}"
        raise InvalidValueError(f"`input_ids` and `attention_mask` must have one shape [batch, length], not {shapes}.")
    mask = attention_mask.to("cpu", torch.bool).numpy()
    if (mask[:, 1:] > mask[:, :-1]).any():
        raise InvalidValueError("The ONNX backend needs padding on the right. Set the tokenizer's `padding_side`.")
    return mask.sum(axis=1)
