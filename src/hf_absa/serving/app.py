"""Assemble the ASGI application."""

from typing import Any, Literal

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from pydantic import BaseModel

from hf_absa.serving.middleware import AccessMiddleware, MonitoringMiddleware
from hf_absa.serving.prediction import add_predict_route
from hf_absa.serving.scheduler import BatchScheduler, ScheduledPredictor
from hf_absa.serving.settings import ServerSettings
from hf_absa.serving.web.jobs import JobLimits
from hf_absa.serving.web.routes import create_router


class Health(BaseModel):
    status: Literal["ok"]
    task: str


def create_app(predictor: Any, settings: ServerSettings) -> FastAPI:
    """Return the application for `predictor`, which is a pipeline or the result of `load_predictor`."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    scheduler = BatchScheduler(predictor, settings.max_queue_length, registry)
    app = FastAPI(
        title="hf-absa",
        lifespan=scheduler.run_worker,
        # The documentation pages load scripts from a CDN, and telemetry exports exception messages.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(AccessMiddleware, settings)
    app.add_middleware(MonitoringMiddleware, registry)
    add_predict_route(app, scheduler, settings)
    limits = JobLimits(
        max_upload_bytes=settings.max_upload_bytes,
        max_sentence_length=settings.max_text_length,
        retention_seconds=60 * settings.retention_minutes,
    )
    app.include_router(create_router(ScheduledPredictor(scheduler), limits))

    @app.get("/health", operation_id="get_health")
    async def get_health() -> Health:
        return Health(status="ok", task=predictor.task)

    @app.get("/metrics", operation_id="get_metrics", response_class=Response)
    async def get_metrics() -> Response:
        """Return the metrics in the Prometheus text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    if settings.api_key:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"api_key": {"type": "http", "scheme": "bearer"}}
        schema["security"], schema["paths"]["/health"]["get"]["security"] = [{"api_key": []}], []
    return app
