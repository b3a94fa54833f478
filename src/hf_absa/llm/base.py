"""The language model base class: input validation, deduplication and the response cache."""

import logging
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from hf_absa.cache import explain_cache_errors, get_cache_directory
from hf_absa.errors import InvalidValueError
from hf_absa.files import RunDirectory, hash_json

logger = logging.getLogger("hf_absa.llm")

# Part of every cache key. Entries of version 1 may be truncated or empty, so they are not read.
_CACHE_VERSION = 2

#: The log-probability of each token, indexed by prompt, candidate response and token.
LogProbabilities = list[list[list[float]]]


@dataclass(frozen=True)
class Decoding:
    """The arguments of one `generate` call. The field names are part of the cache key."""

    max_new_tokens: int
    temperature: float
    seed: int
    soft_limit: bool = False

    def __post_init__(self) -> None:
        if self.max_new_tokens < 1:
            raise InvalidValueError(f"`max_new_tokens` must be at least 1, not {self.max_new_tokens}.")
        if not 0 <= self.temperature < math.inf:
            raise InvalidValueError(f"`temperature` must be 0 (greedy) or a positive number, not {self.temperature}.")


class UncacheableResponse(str):
    """A response that is returned to the caller but not cached, because the server truncated it."""


class LanguageModel(ABC):
    """Base class of language models. A subclass implements `_generate`.

    Args:
        name: Recorded in checkpoints, so it must contain no API key, URL or local path.
        cache: Whether responses are cached on disk.
    """

    def __init__(self, name: str, *, cache: bool = True) -> None:
        self.name = name
        self.cache = cache

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def generate(
        self,
        prompts: Sequence[str],
        *,
        max_new_tokens: int = 256,
        temperature: float = 0.0,
        seed: int = 0,
        soft_limit: bool = False,
    ) -> list[str]:
        """Return one response per prompt, in input order.

        Args:
            prompts: Equal prompts get equal responses.
            max_new_tokens: The token limit of each response.
            temperature: The sampling temperature. 0 selects greedy decoding.
            seed: Selects the sample if `temperature` is positive.
            soft_limit: Let a remote model exceed `max_new_tokens` to finish a response. Set it if responses are parsed.

        Raises:
            InvalidValueError: If an argument is out of range, or a prompt exceeds a local model's context length.
            OSError: If the cache is not writable, or a request to a remote model fails (`RemoteError`).
        """
        if isinstance(prompts, str):
            raise TypeError("`prompts` must be a list of strings, not one string.")
        prompts = list(prompts)
        for index, prompt in enumerate(prompts):
            if not isinstance(prompt, str):
                raise TypeError(f"Prompt {index} is a {type(prompt).__name__}, not a string.")
        decoding = Decoding(max_new_tokens, float(temperature), seed, soft_limit)
        if not prompts:
            return []
        unique_prompts = list(dict.fromkeys(prompts))
        responses = dict((self._generate_cached if self.cache else self._generate)(unique_prompts, decoding))
        if missing_count := len(unique_prompts - responses.keys()):
            raise RuntimeError(f"{self!r} returned no response for {missing_count} of {len(unique_prompts)} prompts.")
        return [responses[prompt] for prompt in prompts]

    def log_probabilities(self, prompts: Sequence[str], replies: Sequence[Sequence[str]]) -> LogProbabilities | None:
        """Score candidate responses.

        Args:
            prompts: The prompts to condition on.
            replies: For each prompt, its candidate responses.

        Returns:
            The log-probability of each token of each candidate, or `None` if the model does not provide them.
        """
        return None

    def fits(self, prompt: str, max_new_tokens: int) -> bool:
        """Return whether `prompt` and `max_new_tokens` are within the context length, or `True` if that is unknown."""
        return True

    @abstractmethod
    def _generate(self, prompts: list[str], decoding: Decoding) -> Iterable[tuple[str, str]]:
        """Yield `(prompt, response)` for each of the distinct `prompts` as soon as it is available, in any order."""

    def _get_fingerprint(self) -> object:
        """Return a JSON value that identifies this model in the cache. Only its hash is stored."""
        return [type(self).__qualname__, self.name]

    def _generate_cached(self, prompts: list[str], decoding: Decoding) -> Iterator[tuple[str, str]]:
        key = hash_json([_CACHE_VERSION, self._get_fingerprint(), asdict(decoding)], sort_keys=True)[:32]
        # Each response is one atomically written file, so processes share the directory without locking it.
        cache = RunDirectory(get_cache_directory("llm", key))
        cached = {prompt: value for prompt in prompts if isinstance(value := cache.load(hash_json(prompt)), str)}
        yield from cached.items()
        if uncached := [prompt for prompt in prompts if prompt not in cached]:
            with explain_cache_errors(cache.path):  # Detect a read-only cache before any request is billed.
                tempfile.TemporaryFile(dir=cache.path).close()
            for prompt, response in self._generate(uncached, decoding):
                if not isinstance(response, UncacheableResponse):
                    with explain_cache_errors(cache.path):
                        cache.save(hash_json(prompt), response)
                yield prompt, response

    def _warn_of_truncation(self, count: int, max_new_tokens: int) -> None:
        if count:
            logger.warning("%s reached `max_new_tokens=%d` in %d of its responses.", self.name, max_new_tokens, count)
