"""The sentence encoders that embed tuples and topics in one space."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched
from typing import Any

import numpy as np
from cachetools import LRUCache
from tokenizers import Tokenizer

from hf_absa.backends.onnx.encoder import load_encoder
from hf_absa.bundle import WEIGHTS_DIRECTORY
from hf_absa.topics.definitions import Topic
from hf_absa.topics.mentions import Mention
from hf_absa.topics.tokenization import load_tokenizer, tokenize_pairs

ENGLISH, MULTILINGUAL = "english", "multilingual"
#: The Hub id and the revision under each LoRA adapter. The bundled `fast` and `multilingual` models use the same two.
PRETRAINED_ENCODERS = {
    ENGLISH: ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    MULTILINGUAL: (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
}
ADAPTER_WEIGHTS_NAME = "adapter_model.safetensors"
ADAPTERS_DIRECTORY = WEIGHTS_DIRECTORY / "topics"
_CACHE_SIZE = 20_000
# Bounds the memory of the hidden states.
_BATCH_SIZE = 512


class TopicEncoder:
    """Maps text to unit vectors: the weighted mean of an encoder's last hidden states.

    Args:
        tokenizer: As `load_tokenizer` returns it.
        encode: Maps token id sequences to their `[length, width]` hidden states.
    """

    def __init__(self, tokenizer: Tokenizer, encode: Callable[[list[list[int]]], Sequence[np.ndarray]]) -> None:
        self._tokenizer, self._encode = tokenizer, encode
        self._cache: LRUCache[tuple[str, str], np.ndarray] = LRUCache(_CACHE_SIZE)

    def embed_mentions(self, mentions: Sequence[Mention]) -> np.ndarray:
        return self._embed_pairs([(mention.phrase, mention.context) for mention in mentions])

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed_pairs([(text, "") for text in texts])

    def embed_topics(self, topics: Sequence[Topic]) -> np.ndarray:
        return normalize_vectors(np.stack([self.embed_texts(topic.get_texts()).sum(axis=0) for topic in topics]))

    def _embed_pairs(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        vectors = {pair: self._cache.get(pair) for pair in pairs}
        for batch in batched([pair for pair, vector in vectors.items() if vector is None], _BATCH_SIZE):
            input_ids, weights = tokenize_pairs(self._tokenizer, batch)
            for pair, states, token_weights in zip(batch, self._encode(input_ids), weights, strict=True):
                vectors[pair] = self._cache[pair] = token_weights @ states
        return normalize_vectors(np.array([vectors[pair] for pair in pairs]))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@cache
def load_topic_encoder(name: str) -> TopicEncoder:
    """Return the int8 encoder `ENGLISH` or `MULTILINGUAL`. PyTorch is imported only if its graph is not cached."""
    (repo_id, revision), adapter_directory = PRETRAINED_ENCODERS[name], ADAPTERS_DIRECTORY / name

    def build_encoder() -> Any:
        from peft import PeftModel
        from transformers import AutoModel

        model = AutoModel.from_pretrained(repo_id, revision=revision)
        model.pooler = None
        return PeftModel.from_pretrained(model, adapter_directory).merge_and_unload().eval()

    adapter_hash = hashlib.sha256((adapter_directory / ADAPTER_WEIGHTS_NAME).read_bytes()).hexdigest()
    encode = load_encoder(f"{repo_id}@{revision}+{adapter_hash}", build_encoder)
    return TopicEncoder(load_tokenizer(repo_id, revision), encode)
