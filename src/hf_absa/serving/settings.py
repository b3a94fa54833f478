"""The server's address, credentials and limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

from hf_absa.errors import InvalidValueError

API_KEY_VARIABLE = "HF_ABSA_API_KEY"


@dataclass(frozen=True)
class ServerSettings:
    """The options of `hf-absa serve`, other than the model's.

    Attributes:
        host: The address to bind. Any but a loopback address requires `api_key`.
        port: The port to bind. 0 selects a free one.
        api_key: The bearer token that requests must send.
        allowed_hosts: Additional names that the `Host` header may contain.
        max_body_bytes: The maximum size of a request body.
        max_texts: The maximum number of texts per request.
        max_text_length: The maximum number of characters per text. A text is never split across batches, so this
            bounds the time for which one request delays another.
        max_queue_length: The maximum number of unfinished requests.
        max_upload_bytes: The maximum size of a file on the web page.
        retention_minutes: The time after which an upload and its results are deleted.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    allowed_hosts: Sequence[str] = ()
    max_body_bytes: int = 1_000_000
    max_texts: int = 1000
    max_text_length: int = 20_000
    max_queue_length: int = 256
    max_upload_bytes: int = 200_000_000
    retention_minutes: int = 24 * 60

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise InvalidValueError(
                f"`host={self.host!r}` is not a loopback address, so it requires an API key. "
                f"Set the environment variable {API_KEY_VARIABLE}."
            )
        for name in self.allowed_hosts:
            if not name or set(name) & set(":/*"):
                raise InvalidValueError(f"`allowed_hosts` takes a name with no scheme, port or wildcard, not {name!r}.")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
