"""A language model behind an OpenAI-compatible endpoint, such as a Hugging Face inference provider."""

import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from multiprocessing.pool import ThreadPool
from typing import Any

from httpx2 import DecodingError, Request, Response

from hf_absa.errors import InvalidValueError, import_extra
from hf_absa.llm.base import Decoding, LanguageModel, UncacheableResponse, logger
from hf_absa.llm.protocol import OPENAI_URL, Completion, Endpoint, Failure, RemoteError, parse_completion, parse_error

_MAX_BACKOFF_SECONDS = 60.0
_ALLOWED_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
_ALLOWED_HEADERS.add("x-stainless-raw-response")  # The OpenAI client reads it to select the return type.
# The token limit grows in steps, because a server rejects a limit that exceeds the model's context length.
_INITIAL_EXTRA_TOKENS = 1024
_EXTRA_TOKENS_FACTOR = 4


class RemoteLanguageModel(LanguageModel):
    """Sends each prompt as a chat of one message. No key is read and no request is sent before a cache miss.

    Args:
        model: The model's name on the server.
        base_url: The URL before `/chat/completions`. Defaults to `$OPENAI_BASE_URL`, or else OpenAI's.
        provider: A Hugging Face inference provider, or "auto". Excludes `base_url`.
        api_key_env: The environment variable that contains the API key. By default, a provider receives the Hugging
            Face token, the default URL receives `$OPENAI_API_KEY`, and an explicit `base_url` receives no key.
        timeout: Seconds without data from the server after which an attempt fails.
        max_retries: Retries after a timeout, a connection error, an invalid completion, or HTTP 408, 409, 429 or 5xx.
        backoff: The minimum delay in seconds before the first retry. It doubles with each retry.
        max_concurrency: The maximum number of concurrent requests in one `generate` call.
        max_extra_tokens: The maximum number of tokens added to `max_new_tokens` when a truncated response is requested
            again, which happens if it contains reasoning or `soft_limit` is set.
        request_fields: Added to the JSON body of each request. A value of `None` removes a field.
        cache: Whether responses are cached on disk.

    Raises:
        InvalidValueError: If an argument is malformed or out of range.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        provider: str | None = None,
        api_key_env: str | None = None,
        *,
        timeout: float = 120.0,
        max_retries: int = 6,
        backoff: float = 1.0,
        max_concurrency: int = 4,
        max_extra_tokens: int = 16384,
        request_fields: Mapping[str, Any] | None = None,
        cache: bool = True,
    ) -> None:
        if not model or "://" in model:
            raise InvalidValueError("A remote language model requires a model name. Set OPENAI_BASE_URL for its URL.")
        if provider is not None and not re.fullmatch(r"[a-z0-9-]+", provider):
            raise InvalidValueError("The provider in 'hf:PROVIDER:MODEL' must be a name such as 'together' or 'auto'.")
        if timeout <= 0 or max_concurrency < 1:
            raise InvalidValueError("`timeout` and `max_concurrency` must be positive.")
        if min(max_retries, backoff, max_extra_tokens) < 0:
            raise InvalidValueError("`max_retries`, `backoff` and `max_extra_tokens` must not be negative.")
        # Local servers often identify a model by its path, which `name` must not contain.
        is_path = re.match(r"[/~.\\]|[A-Za-z]:[/\\]", model)
        public_name = re.split(r"[/\\]", model.rstrip("/\\"))[-1] if is_path else model
        super().__init__(f"hf:{provider}:{public_name}" if provider else f"openai:{public_name}", cache=cache)
        self._endpoint = Endpoint(base_url, provider, api_key_env)
        self._model_name = model if provider in (None, "auto") else f"{model}:{provider}"
        self.timeout, self.max_retries, self.backoff = timeout, max_retries, backoff
        self.max_concurrency, self.max_extra_tokens = max_concurrency, max_extra_tokens
        self.request_fields = dict(request_fields or {})
        # Learned from earlier requests, so that later ones succeed on the first attempt.
        self._unsupported_fields: set[str] = set()
        self._extra_tokens: dict[bool, int] = {}  # Keyed by `soft_limit`.

    def _get_fingerprint(self) -> object:
        return ["remote", self._endpoint.url, self._model_name, self.request_fields]

    def _create_client(self, key: str, cancelled: threading.Event) -> Any:
        """Return an OpenAI client whose requests and retries raise `CancelledError` once `cancelled` is set."""

        def prepare_request(request: Request) -> None:
            if cancelled.is_set():
                raise CancelledError
            # The client adds headers from OPENAI_* variables, which may contain secrets, regardless of the host.
            if self._endpoint.url != OPENAI_URL:
                for name in set(request.headers) - _ALLOWED_HEADERS:
                    del request.headers[name]
            if key:
                request.headers["Authorization"] = f"Bearer {key}"

        def classify_response(response: Response) -> None:
            response.read()
            if response.is_success:
                parse_completion(response, key)  # Raises inside the client, so that the client retries.
            elif response.status_code == 429 and "insufficient_quota" in response.text:
                response.headers["x-should-retry"] = "false"

        def extend_retry_delay(retry: Any) -> None:
            # The client's backoff is not configurable. It sleeps for `planned_delay` after this callback.
            delay = min(self.backoff * 2 ** min(retry.attempt - 1, 30), _MAX_BACKOFF_SECONDS)
            if cancelled.wait(delay - retry.planned_delay):
                raise CancelledError

        openai, hooks = import_extra("openai", "llm"), {"request": [prepare_request], "response": [classify_response]}
        return openai.OpenAI(
            base_url=self._endpoint.url,
            api_key="set by prepare_request",
            timeout=self.timeout,
            max_retries=self.max_retries,
            on_retry=extend_retry_delay,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def _generate(self, prompts: list[str], decoding: Decoding) -> Iterator[tuple[str, str]]:
        key, cancelled = self._endpoint.read_key(), threading.Event()
        errors, truncated_count = list[Exception](), 0

        def complete_prompt(prompt: str) -> tuple[str, Completion | None]:
            try:
                return prompt, None if cancelled.is_set() else self._complete_prompt(client, key, prompt, decoding)
            except Exception as error:
                errors.append(error)  # Recorded before any `CancelledError` that it causes.
                cancelled.set()
                return prompt, None

        # A pool's daemon threads, unlike an executor's, let Ctrl-C exit the process while a request is blocked.
        with self._create_client(key, cancelled) as client, ThreadPool(min(self.max_concurrency, len(prompts))) as pool:
            try:
                # Requests in flight are billed, so their responses are still cached after a failure.
                for prompt, result in pool.imap_unordered(complete_prompt, prompts):
                    if result:
                        truncated_count += result.is_truncated
                        yield prompt, UncacheableResponse(result.text) if result.is_truncated else result.text
            finally:
                cancelled.set()
        self._warn_of_truncation(truncated_count, decoding.max_new_tokens)
        if errors:
            raise errors[0]

    def _build_body(self, prompt: str, decoding: Decoding, extra_tokens: int) -> dict[str, Any]:
        limit_fields = (name for name in self._endpoint.token_limit_fields if name not in self._unsupported_fields)
        body = {
            "model": self._model_name,
            "messages": [{"role": "user", "content": prompt}],
            next(limit_fields, self._endpoint.token_limit_fields[0]): decoding.max_new_tokens + extra_tokens,
            "temperature": None if "temperature" in self._unsupported_fields else decoding.temperature,
            "seed": decoding.seed if decoding.temperature else None,
        }
        return {name: value for name, value in (body | self.request_fields).items() if value is not None}

    def _complete_prompt(self, client: Any, key: str, prompt: str, decoding: Decoding) -> Completion:
        """Request a completion, and adapt the request fields and the token limit to the model."""
        extra_tokens = self._extra_tokens.get(decoding.soft_limit, 0)
        while True:
            body = self._build_body(prompt, decoding, extra_tokens)
            result = self._send_request(client, key, body)
            if not isinstance(result, Completion):
                if result.is_unsupported_field:
                    self._mark_unsupported_field(body, result.reason)
                    if self._build_body(prompt, decoding, extra_tokens) != body:
                        continue
                raise RemoteError(f"The request to {self.name} failed: {result.reason}.")
            if not result.is_truncated:
                self._extra_tokens[decoding.soft_limit] = extra_tokens
                return result
            # Without `soft_limit`, `max_new_tokens` is a hard limit for a model that has returned no reasoning.
            if not (result.has_reasoning or decoding.soft_limit or extra_tokens):
                return result
            extra_tokens = min(extra_tokens * _EXTRA_TOKENS_FACTOR or _INITIAL_EXTRA_TOKENS, self.max_extra_tokens)
            if self._build_body(prompt, decoding, extra_tokens) == body:
                limit = next((body[name] for name in self._endpoint.token_limit_fields if name in body), "default")
                raise RemoteError(
                    f"{self.name} did not finish a response within the token limit ({limit}). Increase "
                    "`max_extra_tokens` or the limit in `request_fields`, or lower the reasoning effort there."
                )

    def _mark_unsupported_field(self, body: dict[str, Any], error_message: str) -> None:
        """Omit the field of `body` that `error_message` names from later requests, unless the caller set it."""
        for name in ("temperature", *self._endpoint.token_limit_fields):
            is_default = name in body and name not in self.request_fields
            if is_default and name in error_message and name not in self._unsupported_fields:
                self._unsupported_fields.add(name)
                if name == "temperature":
                    logger.warning("%s does not accept a temperature, so it samples with its default.", self.name)

    def _send_request(self, client: Any, key: str, body: dict[str, Any]) -> Completion | Failure:
        # Failures are returned to avoid chaining: the client's exceptions contain the request, and therefore the key.
        openai, create_completion = import_extra("openai", "llm"), client.chat.completions.with_raw_response.create
        try:
            response = create_completion(model=self._model_name, messages=body["messages"], extra_body=body)
        except openai.APIStatusError as error:
            return parse_error(error.response, key)
        except openai.APITimeoutError:
            return Failure(f"no response within {self.timeout:g} s")
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, DecodingError):
                return Failure(str(error.__cause__))
            return Failure(f"connection error ({type(error.__cause__).__name__})")
        return parse_completion(response.http_response, key)
