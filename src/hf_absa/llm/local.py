"""A `transformers` language model that runs in this process."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import cached_file

from hf_absa.devices import Device, resolve_device
from hf_absa.errors import InvalidValueError
from hf_absa.files import is_repo_id
from hf_absa.llm.base import Decoding, LanguageModel, LogProbabilities
from hf_absa.llm.decoding import Request, compute_log_probabilities, generate_tokens
from hf_absa.llm.parsing import REASONING_START, extract_answer
from hf_absa.llm.prompts import PromptEncoder

#: The prefix of the `name` that checkpoints record for a model loaded from a directory.
DIRECTORY_PREFIX = "folder:"
_SPECIAL_TOKEN_FIELDS = ("bos_token_id", "eos_token_id", "decoder_start_token_id", "forced_bos_token_id")
# Each decoding step reads all weights, and short prompts need large batches to amortise that cost.
_TOKENS_PER_BATCH = 4096
_MIN_BATCH_SIZE = 8


class LocalLanguageModel(LanguageModel):
    """A causal or sequence-to-sequence model, loaded on the first cache miss.

    Args:
        name_or_folder: A Hub id or a directory. The weights must be safetensors, and repository code is never run.
        revision: A branch, tag or commit on the Hub.
        device: Defaults to a CUDA GPU if one is available.
        dtype: Defaults to float32 on a CPU, and to the checkpoint's dtype on other devices.
        batch_size: Prompts per forward pass. Defaults to as many as total 4,096 tokens, and at least 8.
        context_length: Overrides the limit in the model's config, which T5's relative positions allow.
        cache: Whether responses are cached on disk.

    Raises:
        InvalidValueError: If `name_or_folder` is neither a directory nor a Hub id, or `batch_size` is not positive.
    """

    def __init__(
        self,
        name_or_folder: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: Device | None = None,
        dtype: str | torch.dtype | None = None,
        batch_size: int | None = None,
        context_length: int | None = None,
        cache: bool = True,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise InvalidValueError(f"`batch_size` must be at least 1, not {batch_size}.")
        source = os.fspath(name_or_folder)
        if "://" in source:
            raise InvalidValueError("A URL is not a model name. Set OPENAI_BASE_URL to it, and use 'openai:MODEL'.")
        path = Path(source).expanduser()
        self._directory = path.resolve() if source and path.is_dir() else None
        if self._directory is None and not is_repo_id(source):
            raise InvalidValueError(f"{source!r} is not a directory, a Hub id, 'openai:MODEL' or 'hf:PROVIDER:MODEL'.")
        super().__init__(DIRECTORY_PREFIX + self._directory.name if self._directory else source, cache=cache)
        self.revision, self.device, self.dtype = revision, device, dtype
        self.batch_size, self.context_length = batch_size, context_length

    @cached_property
    def _version(self) -> str | list[tuple[str, int, int]]:
        """The Hub commit, or the name, size and modification time of each file in the directory."""
        if self._directory:
            files = sorted(filter(Path.is_file, self._directory.iterdir()))
            return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        # A commit that is already downloaded is used without a request.
        path = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        if not isinstance(path, str):
            path = cached_file(self.name, "config.json", revision=self.revision)
        if path is None:
            raise InvalidValueError(f"{self.name} has no config.json, so it is not a transformers model.")
        return Path(path).parent.name

    def _get_fingerprint(self) -> object:
        return ["local", [str(self._directory or self.name), self._version], str(self.dtype).removeprefix("torch.")]

    @cached_property
    def _model_and_encoder(self) -> tuple[PreTrainedModel, PromptEncoder]:
        source, device = str(self._directory or self.name), resolve_device(self.device)
        dtype = self.dtype or (torch.float32 if device.type == "cpu" else "auto")
        options = {"revision": None if self._directory else self._version, "trust_remote_code": False}
        try:
            config = AutoConfig.from_pretrained(source, **options)
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            auto_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
            with torch.random.fork_rng(devices=[]):
                model, report = auto_class.from_pretrained(
                    source, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
                )
        except ValueError as error:
            raise InvalidValueError(f"{self.name} cannot be loaded as a language model: {error}") from error
        if missing_keys := report["missing_keys"]:
            raise InvalidValueError(f"{self.name} cannot generate text: the weight {min(missing_keys)} is missing.")
        return _prepare_for_generation(model.to(device).eval(), tokenizer)

    def _get_context_length(self) -> int:
        model, encoder = self._model_and_encoder
        max_positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        return self.context_length or max_positions or encoder.tokenizer.model_max_length

    def _is_within_context(self, input_ids: list[int], max_new_tokens: int) -> bool:
        combine = max if self._model_and_encoder[0].config.is_encoder_decoder else sum
        return combine((len(input_ids), max_new_tokens)) <= self._get_context_length()

    def fits(self, prompt: str, max_new_tokens: int) -> bool:
        return self._is_within_context(self._model_and_encoder[1](prompt), max_new_tokens)

    def _encode_prompt(self, prompt: str, max_new_tokens: int) -> list[int]:
        if not (input_ids := self._model_and_encoder[1](prompt)):
            raise InvalidValueError(f"{self.name} cannot continue the empty prompt {prompt!r}.")
        if not self._is_within_context(input_ids, max_new_tokens):
            raise InvalidValueError(
                f"A prompt of {len(input_ids)} tokens with `max_new_tokens={max_new_tokens}` exceeds the context "
                f"length of {self.name} ({self._get_context_length()} tokens). The prompt ends with {prompt[-60:]!r}."
            )
        return input_ids

    def _get_batch_size(self, sequence_length: int) -> int:
        return self.batch_size or max(_TOKENS_PER_BATCH // sequence_length, _MIN_BATCH_SIZE)

    def _set_precision(self) -> AbstractContextManager[object]:
        """Disable the caller's autocast: responses are cached by `dtype`, and T5 overflows in float16."""
        return torch.autocast(self._model_and_encoder[0].device.type, enabled=False)

    def _generate(self, prompts: list[str], decoding: Decoding) -> Iterator[tuple[str, str]]:
        (model, encoder), limit = self._model_and_encoder, decoding.max_new_tokens
        requests = [Request(prompt, self._encode_prompt(prompt, limit)) for prompt in prompts]
        requests.sort(key=lambda item: -len(item.input_ids))  # An out-of-memory error then occurs in the first batch.
        results = generate_tokens(
            model, requests, decoding, lambda item: self._get_batch_size(len(item.input_ids) + limit)
        )
        starts_in_reasoning = encoder.suffix.rstrip().endswith(REASONING_START)
        for _ in requests:
            with self._set_precision():
                result = next(results)
            response = encoder.tokenizer.decode(result.output_ids, skip_special_tokens=True).strip()
            # If the chat template opens the reasoning block, truncated reasoning would otherwise parse as an answer.
            is_reasoning = starts_in_reasoning and not result.is_finished and extract_answer(response) == response
            yield result.prompt, REASONING_START + response if is_reasoning else response
        self._warn_of_truncation(sum(not request.is_finished for request in requests), limit)

    def log_probabilities(self, prompts: Sequence[str], replies: Sequence[Sequence[str]]) -> LogProbabilities:
        if not prompts:
            return []
        model, encoder = self._model_and_encoder
        # A causal model without a chat template continues the prompt's last line.
        space = "" if encoder.chat or model.config.is_encoder_decoder else " "
        encode = cache(lambda response: encoder.tokenizer.encode(space + response, add_special_tokens=False))
        keys = list(zip(prompts, map(tuple, replies), strict=True))
        response_ids = {key: list(map(encode, key[1])) for key in keys}
        input_ids = {key: self._encode_prompt(key[0], max(map(len, ids))) for key, ids in response_ids.items()}
        pending = iter(sorted(input_ids, key=lambda key: -len(input_ids[key])))
        scores: dict[tuple[str, tuple[str, ...]], list[list[float]]] = {}
        with self._set_precision():
            for first in pending:
                batch = [first, *islice(pending, self._get_batch_size(len(input_ids[first])) - 1)]
                inputs = [input_ids[key] for key in batch], [response_ids[key] for key in batch]
                scores.update(zip(batch, compute_log_probabilities(model, *inputs), strict=True))
        return [scores[key] for key in keys]


class LiveLanguageModel(LocalLanguageModel):
    """A model that is already in memory. Its weights may change during training, so responses are not cached."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, batch_size: int | None = None
    ) -> None:
        super().__init__(model.config.model_type, batch_size=batch_size, cache=False)
        self._model_and_encoder = _prepare_for_generation(model, tokenizer)

    def _set_precision(self) -> AbstractContextManager[object]:
        """Keep the caller's autocast, because the caller owns the model."""
        return nullcontext()


def _prepare_for_generation(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
) -> tuple[PreTrainedModel, PromptEncoder]:
    # Keep only the special tokens: a checkpoint's beams, penalties and top-k would alter the caller's settings.
    fields = {name: getattr(model.generation_config, name, None) for name in _SPECIAL_TOKEN_FIELDS}
    stop_ids = fields["eos_token_id"] if isinstance(fields["eos_token_id"], list) else [fields["eos_token_id"]]
    stop_ids = [token for token in dict.fromkeys([*stop_ids, tokenizer.eos_token_id]) if token is not None]
    pad_id = next(token for token in (tokenizer.pad_token_id, *stop_ids, 0) if token is not None)
    model.generation_config = GenerationConfig(**fields | {"eos_token_id": stop_ids or None}, pad_token_id=pad_id)
    return model, PromptEncoder(tokenizer, chat=bool(tokenizer.chat_template))
