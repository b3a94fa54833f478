"""SpanPair's heads as modules for ONNX export. Token indices refer to `states`, `[tokens, width]`, of all sentences."""

import copy
from typing import Any

import torch
from torch import Tensor, nn


class _Heads(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def pool_words(self, states: Tensor, first_tokens: Tensor, last_tokens: Tensor) -> Tensor:
        words = self.model.pool_words(states[None], first_tokens.reshape(1, -1), last_tokens.reshape(1, -1))
        return words.view(*first_tokens.shape, self.model.config.encoder_config.hidden_size)


class _ExtractionHeads(_Heads):
    def forward(self, states: Tensor, first_tokens: Tensor, last_tokens: Tensor, word_mask: Tensor) -> Any:
        fields = self.model.extract_tuples(self.pool_words(states, first_tokens, last_tokens), word_mask)
        return {name: value for name, value in fields.items() if name != "span_logits"}


class _ClassificationHeads(_Heads):
    def forward(self, states: Tensor, first_tokens: Tensor, last_tokens: Tensor, given_aspects: Tensor) -> Any:
        return self.model.classify_given_aspects(self.pool_words(states, first_tokens, last_tokens), given_aspects)


def build_exportable_heads(model: Any) -> dict[str, tuple[nn.Module, list[dict[str, Tensor]]]]:
    """Return `get_exportable_heads` for a `SpanPairModel`, on a float32 copy of it without the encoder."""
    shared = {id(item): item for item in (model.config, model.tokenizer)}
    heads = copy.deepcopy(model, shared | {id(model.encoder): nn.Identity()}).float().requires_grad_(False)
    generator, width = torch.Generator().manual_seed(0), model.config.encoder_config.hidden_size
    extraction_inputs, classification_inputs = [], []
    for batch_size, word_count in ((3, 7), (4, 11), (1, 2)):
        tokens = torch.arange(batch_size * word_count).view(batch_size, word_count)
        states = torch.randn(tokens.numel() + 1, width, generator=generator)
        inputs = {"states": states, "first_tokens": tokens, "last_tokens": tokens + 1}
        rows = torch.arange(batch_size)
        extraction_inputs.append(inputs | {"word_mask": torch.arange(word_count) < word_count - rows[:, None]})
        classification_inputs.append(inputs | {"given_aspects": torch.stack([rows, rows, rows + 1], dim=-1)})
    modules: dict[str, Any] = {"extraction": (_ExtractionHeads(heads).eval(), extraction_inputs)}
    if model.aspect_classifier:
        modules["classification"] = _ClassificationHeads(heads).eval(), classification_inputs
    return modules
