"""The chat completions protocol: endpoint selection, API key rules and response parsing."""

import json
import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from httpx2 import DecodingError, Response
from huggingface_hub import get_token

from hf_absa.errors import AbsaError, InvalidValueError
from hf_absa.llm.parsing import extract_answer

OPENAI_URL = "https://api.openai.com/v1"
ROUTER_URL = "https://router.huggingface.co/v1"
_HUGGING_FACE_HOST = re.compile(r"(.+\.)?huggingface\.co|.+\.endpoints\.huggingface\.cloud")
_OPENAI_HOST = re.compile(r"(.+\.)?api\.openai\.com|.+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")
_UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized|unknown|deprecated|not permitted|not allowed", re.I)
# A shorter API key is a placeholder such as "none", which may also be a word in a completion.
_MIN_SECRET_LENGTH = 16


class RemoteError(AbsaError, RuntimeError, OSError):
    """A request failed permanently. The responses to all other finished requests are in the cache."""


class Failure(NamedTuple):
    """If the server rejected a request field as unsupported, `reason` quotes the response body, which names it."""

    reason: str
    is_unsupported_field: bool = False


class Completion(NamedTuple):
    """`is_truncated` means that the token limit was reached, and `has_reasoning` that reasoning used some tokens."""

    text: str
    is_truncated: bool
    has_reasoning: bool


class Endpoint:
    """A base URL, and the environment variable that contains its API key. The key itself is never stored."""

    def __init__(self, base_url: str | None, provider: str | None, api_key_env: str | None) -> None:
        if api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", api_key_env):
            raise InvalidValueError("`api_key_env` must be the upper-case name of an environment variable, not a key.")
        if provider is not None and base_url is not None:
            raise InvalidValueError("`base_url` and `provider` are mutually exclusive.")
        self.key_variable, self.requires_key = api_key_env, api_key_env is not None
        if provider is not None:
            self.url, self.requires_key = ROUTER_URL, True
        elif base_url is not None:
            # OPENAI_API_KEY belongs to OPENAI_BASE_URL, so another server receives it only through `api_key_env`.
            self.url = _validate_url(base_url)
        else:
            self.url = _validate_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
            self.key_variable = api_key_env or "OPENAI_API_KEY"
            self.requires_key |= self.url == OPENAI_URL

    @property
    def token_limit_fields(self) -> tuple[str, ...]:
        """The two request fields for the token limit, in order of preference."""
        # Reasoning models at OpenAI and Azure reject `max_tokens`, and many other servers ignore the other field.
        fields = ("max_completion_tokens", "max_tokens")
        return fields if _OPENAI_HOST.fullmatch(urlsplit(self.url).hostname or "") else fields[::-1]

    def read_key(self) -> str:
        """Return the API key to send, or an empty string if the server requires none."""
        if self.key_variable:
            key = os.environ.get(self.key_variable, "").strip()
        else:
            key = (get_token() or "") if self.url == ROUTER_URL else ""
        source, url = self.key_variable or "HF_TOKEN", urlsplit(self.url)
        if not key and self.requires_key:
            raise InvalidValueError(f"The remote language model requires a key. Set the environment variable {source}.")
        if not re.fullmatch(r"[!-~]*", key):
            raise InvalidValueError(f"The key in {source} contains whitespace or a non-ASCII character.")
        is_hugging_face = url.scheme == "https" and _HUGGING_FACE_HOST.fullmatch(url.hostname or "")
        if key and not (is_hugging_face or self.url == ROUTER_URL) and (key.startswith("hf_") or key == get_token()):
            raise InvalidValueError(f"{source} is a Hugging Face token, which is only sent to Hugging Face over HTTPS.")
        return key


def _validate_url(url: str) -> str:
    # The messages never quote the URL, because it may contain a secret.
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\s\\]", url):
        raise InvalidValueError("The base URL must have the form https://host/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InvalidValueError("The base URL must not contain a user, password or query. Use `api_key_env` for a key.")
    return url.rstrip("/")


def parse_completion(response: Response, key: str) -> Completion:
    """Return the completion in a successful `response` with `key` redacted, or raise `DecodingError`."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        body = response.json()
        message, finish_reason = body["choices"][0]["message"], body["choices"][0].get("finish_reason")
        if finish_reason in ("error", "abort", "insufficient_system_resource"):
            raise DecodingError(f"the server stopped with finish_reason={finish_reason!r}")
        text, is_truncated = message.get("content"), finish_reason in ("length", "model_length")
        # A refusal is a valid response without content. Text that a content filter interrupted is incomplete.
        if finish_reason == "content_filter" or (text is None and (is_truncated or message.get("refusal"))):
            text = ""
        if isinstance(text, str):
            text = (text.replace(key, "[key]") if len(key) >= _MIN_SECRET_LENGTH else text).strip()
            usage = (body.get("usage") or {}).get("completion_tokens_details") or {}
            reasoning = message.get("reasoning_content") or message.get("reasoning") or usage.get("reasoning_tokens")
            return Completion(text, is_truncated, bool(reasoning) or not text or extract_answer(text) != text)
    raise DecodingError(f"the response is not a chat completion: {_quote_redacted(response.text, key)}")


def parse_error(response: Response, key: str) -> Completion | Failure:
    """Describe an unsuccessful `response`, with `key` redacted."""
    status = response.status_code
    # OpenAI reports a reasoning model that reaches the token limit before its answer as an error.
    if status == 400 and "model output limit was reached" in response.text:
        return Completion("", is_truncated=True, has_reasoning=True)
    if 300 <= status < 400:
        reason = "redirects are not followed. Use the redirect's target as the base URL"
    elif status in (401, 403):  # The body often quotes part of the key, which redaction would not match.
        reason = "the key was rejected" if key else "no key was sent. Set `api_key_env`"
    else:
        delay = response.headers.get("Retry-After")
        reason = _quote_redacted(response.text, key) + (f", Retry-After {_quote_redacted(delay, key)}" if delay else "")
    return Failure(f"HTTP {status}: {reason}", status in (400, 422) and bool(_UNSUPPORTED.search(response.text)))


def _quote_redacted(text: str, key: str) -> str:
    for form in (key, json.dumps(key)[1:-1], key.replace("/", r"\/")) if key else ():
        text = text.replace(form, "[key]")
    return repr(text[:300])
