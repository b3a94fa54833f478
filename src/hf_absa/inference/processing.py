"""The parts of a processor that convert text to token ids. `hf_absa.base.processing` adds tensors and labels."""

import copy
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

from hf_absa.errors import InvalidValueError
from hf_absa.inference.calibration import Calibration
from hf_absa.schema import TASKS
from hf_absa.text.aspect_queries import AspectRequest, AspectWindows, Query
from hf_absa.text.segments import Segment, split_segments
from hf_absa.text.tokenization import MAX_TOKENS_PER_WORD, SubwordEncoder

#: One segment, ready to be batched. It has at least `words`, `input_ids` and `boundaries`.
#: A training feature may have `length`, which replaces the length of `input_ids` in batching.
Feature = dict[str, Any]

#: The prediction for one query: `polarity` and `score`, or `valence` and `arousal`, plus any method-specific keys.
AspectPrediction = dict[str, Any]


def get_implicit_terms(config: Any, task: str) -> list[str]:
    """Return the terms that may be implicit in the tuples for `task` of a model with `config`."""
    trained = (config.task_implicit_terms or {}).get(task, config.implicit_terms)
    return [term for term in trained if term not in TASKS[task].explicit_terms]


class TextProcessor:
    """Holds a model's config and tokenizer, for one task.

    Attributes:
        task: Initially the first of `config.tasks`.
        dataset: The name of one of the model's training datasets, or `None`.
        counts: Event counts for the run record, such as the number of unparsable LLM responses.
        device: The device for auxiliary models, such as a parser or an LLM. `None` selects the default.
    """

    #: Whether the method's inputs or labels differ between its training datasets. If not, `dataset` stays `None`.
    uses_dataset: ClassVar[bool] = False

    def __init__(self, config: Any, tokenizer: Any) -> None:
        self.config = config
        self.tokenizer = tokenizer
        self.task: str = config.tasks[0]
        self.dataset: str | None = None
        self.counts: Counter[str] = Counter()
        self.device: Any = None

    @cached_property
    def subword_encoder(self) -> SubwordEncoder:
        return SubwordEncoder(self.tokenizer, self.config.natural_tokens)

    @property
    def pad_token_id(self) -> int:
        return self.tokenizer.pad_token_id or 0

    @property
    def calibration(self) -> Calibration:
        return Calibration(*(self.config.calibration or {}).get(self.task, ()))

    def with_task(self, task: str | None, dataset: str | None = None) -> Self:
        """Return a processor for `task` and `dataset` that shares this one's config, tokenizer and caches."""
        dataset = dataset if self.uses_dataset else None
        if (task or self.task, dataset) == (self.task, self.dataset):
            return self
        other = copy.copy(self)
        other.task, other.dataset = task or self.task, dataset
        return other

    def clear_caches(self) -> None:
        """Clear the in-memory caches, so that earlier inputs do not affect a benchmark."""
        self.subword_encoder.encode_word.cache_clear()


class SegmentProcessor(TextProcessor):
    """Prepares texts for tuple extraction."""

    def segment(self, text: str) -> list[Segment]:
        encoder = self.subword_encoder
        return split_segments(text, encoder.count_tokens, self.config.window_size, encoder.split_words)

    def featurize(self, sentences: Sequence[tuple[str, ...]]) -> list[Feature]:
        """Return one feature per sentence. A method that needs a parse or an LLM response adds it here."""
        encoded = map(self.subword_encoder.encode, sentences)
        return [
            {"words": words, "input_ids": ids, "boundaries": boundaries}
            for words, (ids, boundaries) in zip(sentences, encoded, strict=True)
        ]


class QueryProcessor(TextProcessor):
    """Prepares given aspects for classification."""

    def count_tokens(self, word: str) -> int:
        """Return the token count of `word`, or its byte count as an upper bound if its tokens were truncated."""
        count = self.subword_encoder.count_tokens(word)
        return count if count < MAX_TOKENS_PER_WORD else len(word.encode(errors="replace"))

    def get_window_size(self, aspect: str | None) -> int:
        """Return the maximum number of context tokens for `aspect`."""
        return self.config.window_size

    def build_queries(self, request: AspectRequest) -> list[list[Query]]:
        """Return the queries of each aspect: one per window of the text in which it is classified."""
        max_tokens = self.config.window_size // 2
        for name in {aspect.name for aspect in request.aspects if aspect.name}:
            if AspectWindows(name, self.count_tokens).token_count > max_tokens:
                raise InvalidValueError(
                    f"The aspect {name[:40]!r}... exceeds this model's limit of {max_tokens} tokens."
                )
        windows = AspectWindows(request.text, self.count_tokens)
        return [windows.build_queries(aspect, self.get_window_size(aspect.name)) for aspect in request.aspects]
