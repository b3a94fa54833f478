"""The `serve` command."""

import os
from typing import Annotated, Any, Literal

from typer import Context, Option, Typer

from hf_absa.cli.options import Device, get_options
from hf_absa.cli.terminal import print_line
from hf_absa.errors import import_extra
from hf_absa.schema import TASKS, validate_task
from hf_absa.serving.settings import API_KEY_VARIABLE, ServerSettings

_LIMITS = ("max_body_bytes", "max_texts", "max_text_length", "max_queue_length", "max_upload_bytes")

app = Typer()


def _create_limit_option(description: str) -> Any:
    return Option(min=1, metavar="N", help=f"The maximum {description}.")


@app.command("serve")
def run_serve(
    context: Context,
    model: Annotated[
        str | None, Option(help="base, fast, multilingual, a Hub id or a directory (default: by each text's language).")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="Such as aste or asc (default: the model's first).")
    ] = None,
    backend: Annotated[Literal["onnx", "torch"] | None, Option(help="Default: the fastest for the device.")] = None,
    device: Device = None,
    host: Annotated[
        str, Option(help=f"Any but a loopback address requires ${API_KEY_VARIABLE}.")
    ] = ServerSettings.host,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 selects a free port.")] = ServerSettings.port,
    allowed_hosts: Annotated[
        list[str] | None, Option("--allowed-host", metavar="NAME", help="A DNS name of this server. Repeatable.")
    ] = None,
    max_body_bytes: Annotated[int, _create_limit_option("size of a request body")] = ServerSettings.max_body_bytes,
    max_texts: Annotated[int, _create_limit_option("number of texts per request")] = ServerSettings.max_texts,
    max_text_length: Annotated[int, _create_limit_option("length of a text")] = ServerSettings.max_text_length,
    max_queue_length: Annotated[
        int, _create_limit_option("number of unfinished requests")
    ] = ServerSettings.max_queue_length,
    max_upload_bytes: Annotated[int, _create_limit_option("size of an upload")] = ServerSettings.max_upload_bytes,
    retention_minutes: Annotated[
        int, Option(min=1, metavar="N", help="Delete an upload and its results after this time.")
    ] = ServerSettings.retention_minutes,
) -> None:
    """Serve a model over HTTP.

    POST /predict returns the pipeline's result, and / is a web page. Stop the server with Ctrl+C.
    """
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    limits = get_options(context, *_LIMITS, "retention_minutes")
    settings = ServerSettings(host, port, api_key, allowed_hosts or (), **limits)
    tasks = validate_task(task) if task else tuple(TASKS)
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")

    from hf_absa.serving.server import run_server

    def load_model() -> Any:
        from hf_absa.loading import load_predictor

        return load_predictor(tasks, model, backend, device)

    run_server(load_model, settings, lambda url: print_line(f"Serving on {url}"))
