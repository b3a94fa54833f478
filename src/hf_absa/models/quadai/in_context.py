"""The ensemble's language model member, which is prompted with examples from the pool."""

import json
import logging
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched, islice
from typing import Any, NamedTuple

import numpy as np

from hf_absa.data.decontamination import make_sentence_key
from hf_absa.devices import Device, resolve_device
from hf_absa.errors import import_extra
from hf_absa.llm.base import LanguageModel
from hf_absa.llm.parsing import find_first_json
from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.schema import DIMENSIONS, SCALE
from hf_absa.text.aspect_queries import Query
from hf_absa.text.words import normalize_whitespace

logger = logging.getLogger(__name__)

SCALE_DEFINITIONS = (
    "Valence runs from 1 (very negative) to 9 (very positive). Arousal runs from 1 (very calm) to 9 (very intense)."
)
_TASK = f"Rate the feeling of a text towards an aspect. {SCALE_DEFINITIONS}"
_FORMAT = 'Reply with JSON only, with the numbers "valence" and "arousal".'
_RETRY_INSTRUCTION = "Reply with one JSON object and nothing else."
_SIMILARITY_BATCH_SIZE = 256


class PoolExample(NamedTuple):
    text: str
    aspect: str
    valence: float
    arousal: float

    def __str__(self) -> str:
        values = {name: round(getattr(self, name), 2) for name in DIMENSIONS}
        return f"{_format_question(self.text, self.aspect)} {json.dumps(values)}"


def _format_question(text: str, aspect: str) -> str:
    return f"Text: {json.dumps(text, ensure_ascii=False)}\nAspect: {json.dumps(aspect, ensure_ascii=False)}\nJSON:"


def parse_point(response: str) -> list[float] | None:
    """Return the valence and arousal of the first JSON object in `response`, clipped to the scale."""
    values = {key.lower(): value for key, value in (find_first_json(response, r"\{") or {}).items()}
    point: list[Any] = [values.get(name) for name in DIMENSIONS]
    is_valid = all(type(value) in (int, float) and value == value for value in point)  # NaN is unequal to itself.
    return [float(min(max(value, SCALE[0]), SCALE[1])) for value in point] if is_valid else None


class InContextPredictor:
    """Predicts with `llm` and `config.example_pool`, and adds response statistics to `counts`."""

    def __init__(self, config: QuadAiConfig, llm: LanguageModel, counts: Counter[str], device: Device | None = None):
        self.config, self.llm, self.counts, self.device = config, llm, counts, device
        self.pool = [PoolExample(*row) for row in config.example_pool or ()]
        self._pool_keys = [make_sentence_key(example.text) for example in self.pool]

    def predict_points(self, queries: Sequence[Query]) -> tuple[np.ndarray, list[int]]:
        """Return `[queries, 2]`, and the indices that fell back to their examples' mean after two invalid responses."""
        examples = dict(self._select_examples(list(dict.fromkeys(query.text for query in queries))))
        prompts = [self._build_prompt(query, examples[query.text]) for query in queries]
        points: dict[int, Any] = {}
        pending = list(range(len(queries)))
        # The retry changes the prompt, because decoding at temperature 0 would repeat the response.
        for prefix in ("", f"{_RETRY_INSTRUCTION}\n"):
            requests = [prefix + prompts[index] for index in pending]
            responses = self.llm.generate(requests, max_new_tokens=self.config.llm_max_new_tokens, soft_limit=True)
            points.update(zip(pending, map(parse_point, responses), strict=True))
            pending = [index for index in pending if points[index] is None]
            self.counts.update(replies=len(responses), unusable_replies=len(pending))
        if pending:
            logger.warning("%s gave no valid response for %d of %d aspects.", self.llm.name, len(pending), len(queries))
        self.counts.update(llm_aspects=len(queries), llm_fallbacks=len(pending))
        for index in pending:
            labels = [example[2:] for example in examples[queries[index].text]]
            points[index] = np.mean(labels, axis=0) if labels else self.config.label_means
        return np.array(list(points.values())), pending

    def _build_prompt(self, query: Query, examples: list[PoolExample]) -> str:
        """Include as many `examples` as the context length allows, with the most similar last."""
        text, aspect = query.mark_aspect()
        question = _format_question(text, aspect or self.config.implicit_aspect)

        def format_prompt(drop_count: int) -> str:
            return "\n\n".join([f"{_TASK} {_FORMAT}", *map(str, examples[::-1][drop_count:]), question])

        def is_within_limit(drop_count: int) -> bool:
            return self.llm.fits(f"{_RETRY_INSTRUCTION}\n{format_prompt(drop_count)}", self.config.llm_max_new_tokens)

        return format_prompt(0 if is_within_limit(0) else bisect_left(range(len(examples)), True, key=is_within_limit))

    def _select_examples(self, texts: Sequence[str]) -> Iterator[tuple[str, list[PoolExample]]]:
        """Yield each text with its examples, the most similar first, excluding any example with the same text."""
        for text, ranking in zip(texts, self._rank_pool(texts), strict=True):
            key = make_sentence_key(text)
            candidates = (self.pool[index] for index in ranking if self._pool_keys[index] != key)
            yield text, list(islice(candidates, self.config.num_examples))

    def _rank_pool(self, texts: Sequence[str]) -> Iterator[Sequence[int]]:
        if not self.pool or self.config.example_selection != "similar":
            # A single permutation gives all prompts a common prefix, which a server can cache.
            yield from [random.Random(0).sample(range(len(self.pool)), len(self.pool))] * len(texts)
            return
        for batch in batched(texts, _SIMILARITY_BATCH_SIZE):
            yield from np.argsort(-(self._embed_texts(batch) @ self._pool_embeddings.T), axis=1, kind="stable")

    @cached_property
    def _embedding_model(self) -> Any:
        model_class = import_extra("sentence_transformers", "quadai").SentenceTransformer
        options = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        return model_class(self.config.embedding_model, device=str(resolve_device(self.device)), **options)

    @cached_property
    def _pool_embeddings(self) -> np.ndarray:
        return self._embed_texts([example.text for example in self.pool])

    def _embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        normalized = list(map(normalize_whitespace, texts))
        return self._embedding_model.encode(normalized, normalize_embeddings=True, show_progress_bar=False)
