"""The encoders' inputs, which training and inference share."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

MAX_TOKEN_COUNT = 48
#: The pooling weight of a token outside the phrase, relative to a token of the phrase.
_CONTEXT_WEIGHT = 0.1


def load_tokenizer(repo_id: str, revision: str) -> Tokenizer:
    """Load a tokenizer from the Hub. Text that spells a special token is encoded as ordinary text."""
    from huggingface_hub import hf_hub_download

    tokenizer = Tokenizer.from_file(hf_hub_download(repo_id, "tokenizer.json", revision=revision))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKEN_COUNT)
    tokenizer.encode_special_tokens = True
    return tokenizer


def tokenize_pairs(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> tuple[list[list[int]], list[np.ndarray]]:
    """Return the token ids and the pooling weights of each `(phrase, context)` pair. The context may be empty."""
    encodings = tokenizer.encode_batch_fast([pair if pair[1] else pair[0] for pair in pairs])
    weights = [
        np.array([1 if index == 0 else _CONTEXT_WEIGHT for index in encoding.sequence_ids], np.float32)
        for encoding in encodings
    ]
    return [encoding.ids for encoding in encodings], weights
