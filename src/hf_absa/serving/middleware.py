"""Pure ASGI middleware: access control, metrics, and error logs without review text."""

import hmac
import logging
import re
import time
import traceback
from contextlib import suppress
from ipaddress import ip_address

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_absa.serving.settings import ServerSettings, is_loopback

logger = logging.getLogger(__name__)

#: The status code, for the metrics only, of a request whose client disconnected.
CLIENT_DISCONNECTED = 499
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
#: The first path segments of the routes that need no API key.
_PUBLIC_ROUTES = {"/", "/static", "/health"}
_ROUTES = {*_PUBLIC_ROUTES, "/predict", "/jobs", "/metrics", "/openapi.json"}


def create_error_response(status_code: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": message}, status_code, headers)


def report_server_error(error: BaseException) -> JSONResponse:
    """Log the type and the stack of `error`, but not its message, which may quote a review. Return status 500."""
    logger.error(
        "A request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return create_error_response(500, f"The request failed with {type(error).__name__}. See the server's log.")


def _get_route(scope: Scope) -> str:
    """Return the path's first segment, or "other", so that the number of metric labels is bounded."""
    route = "/" + scope["path"][1:].partition("/")[0]
    return route if route in _ROUTES and not scope["path"].startswith("//") else "other"


class AccessMiddleware:
    """Checks a request's host, origin, API key and declared size before its body is read."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings
        self._allowed_hosts = {name.lower() for name in settings.allowed_hosts}
        self._local_hosts = {"localhost", "127.0.0.1", "::1", settings.host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = self._check_request(scope) if scope["type"] == "http" else None
        await (rejection or self._app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers, route, settings = dict(scope["headers"]), _get_route(scope), self._settings
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not self._is_known_host(_parse_host_name(host)):
            return create_error_response(400, "The Host header is unknown. The server's --allowed-host adds a name.")
        if self._is_cross_origin(headers, host, route):
            return create_error_response(403, "Requests from other web origins are not allowed.")
        if settings.api_key and route not in _PUBLIC_ROUTES:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), settings.api_key.encode()):
                message = "The API key is missing or incorrect. Send the header 'Authorization: Bearer KEY'."
                return create_error_response(401, message, {"WWW-Authenticate": "Bearer"})
        # `/jobs` has a separate limit for uploads.
        if route != "/jobs" and int(headers.get(b"content-length", 0)) > settings.max_body_bytes:
            return create_error_response(413, f"The body exceeds the limit of {settings.max_body_bytes:,} bytes.")
        return None

    def _is_known_host(self, name: str) -> bool:
        if name in self._local_hosts or name in self._allowed_hosts:
            return True
        # DNS rebinding needs a name, so a server on a network accepts any IP address.
        with suppress(ValueError):
            return ip_address(name).is_loopback or not is_loopback(self._settings.host)
        return False

    def _is_cross_origin(self, headers: dict[bytes, bytes], host: str, route: str) -> bool:
        # A browser sends no `Origin` for an image, a script or a link. A link to the page is allowed.
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and route not in _PUBLIC_ROUTES:
            return True
        if b"origin" not in headers:
            return False
        origin = headers[b"origin"].decode("latin-1").lower().partition("://")[2]
        # A reverse proxy may replace `Host`, so that only `Origin` contains the public name.
        return origin != host and origin not in self._allowed_hosts


def _parse_host_name(header: str) -> str:
    match = _HOST_HEADER.fullmatch(header)
    return match[1] or match[2] if match else ""


class MonitoringMiddleware:
    """Records each request's status and duration, and handles the exceptions that uvicorn would log in full."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._responses = Counter("hf_absa_requests", "HTTP requests.", ["route", "status"], registry=registry)
        self._durations = Histogram("hf_absa_request_duration_seconds", "Latency.", ["route"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, route, has_started = time.perf_counter(), _get_route(scope), False

        async def record_and_send(message: Message) -> None:
            nonlocal has_started
            if message["type"] == "http.response.start":
                has_started = True
                self._responses.labels(route, message["status"]).inc()
                self._durations.labels(route).observe(time.perf_counter() - start_time)
            await send(message)

        try:
            await self._app(scope, receive, record_and_send)
        except ClientDisconnect:
            self._responses.labels(route, CLIENT_DISCONNECTED).inc()
        except Exception as error:
            response = report_server_error(error)
            if not has_started:
                await response(scope, receive, record_and_send)
