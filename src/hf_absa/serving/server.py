"""Run the application on uvicorn."""

import gc
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import FastAPI

from hf_absa.schema import TASKS
from hf_absa.serving.app import create_app
from hf_absa.serving.settings import ServerSettings

SHUTDOWN_TIMEOUT_SECONDS = 30
# The German text loads the multilingual model of a routing predictor, which would otherwise block all requests later.
_WARM_UP_TEXTS = ("The battery is too weak.", "Der Akku ist zu schwach.")


def create_listener(settings: ServerSettings) -> socket.socket:
    """Return a socket that listens on the address of `settings`, or raise `OSError`."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family)
    # Connections inherit this. asyncio sets it only for the listeners that it creates.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        # httptools buffers headers of any size, and drops the body after `Upgrade: h2c`, which Java's client sends.
        http="h11",
        ws="none",
        lifespan="on",
        proxy_headers=False,
        log_level="warning",
        access_log=False,  # It would contain job ids, and query strings with the names of uploaded files.
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)


def run_server(load_predictor: Callable[[], Any], settings: ServerSettings, on_ready: Callable[[str], object]) -> None:
    """Serve until SIGINT or SIGTERM, then finish the accepted requests. Call it on the main thread.

    Args:
        load_predictor: Returns a pipeline. Loading is slow, so it is called after the address is bound.
        settings: The address, the API key and the limits.
        on_ready: Receives the server's URL.

    Raises:
        OSError: If the address is unavailable.
    """
    with create_listener(settings) as listener:
        predictor = load_predictor()
        if getattr(predictor, "router", None):
            predictor(_WARM_UP_TEXTS, **({"aspects": ["battery"]} if TASKS[predictor.task].has_given_aspects else {}))
        server = create_server(create_app(predictor, settings))
        # A failed request leaves its body in a reference cycle, and the CLI's threshold would retain thousands of them.
        gc.freeze()
        gc.set_threshold(2000)
        # After its shutdown, uvicorn raises the signal again for the previous handler. With this one, the status is 0.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, server.handle_exit)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])
