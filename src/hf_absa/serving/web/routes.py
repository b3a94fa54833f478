"""The routes of the web page: `/`, `/static` and `/jobs`. The application authenticates the requests to `/jobs`."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from hf_absa.schema import TASKS
from hf_absa.serving.web.jobs import Job, JobLimits, JobStore, ReadOptions, RunOptions, create_jobs_directory
from hf_absa.serving.web.runs import run_job
from hf_absa.serving.web.uploads import load_preview, store_upload

MAX_FORM_BYTES = 100_000
_STATIC_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
# Explicit, because the Windows registry can map .js to text/plain.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_BASE_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_SCRIPT_POLICY = f"{_BASE_POLICY}; script-src 'self'; connect-src 'self'; img-src 'self'"
_PAGE_POLICY = f"{_SCRIPT_POLICY}; style-src 'self'; require-trusted-types-for 'script'"
# A report is a single file, so its styles are inline.
_VIEWER_POLICY = f"{_SCRIPT_POLICY}; style-src 'unsafe-inline'"
_DEFAULT_LIMITS = JobLimits()


def create_router(predict: Any, limits: JobLimits = _DEFAULT_LIMITS) -> APIRouter:
    """Return the page's routes. Their lifespan runs one job at a time, and deletes all uploads at shutdown.

    Args:
        predict: A blocking, thread-safe callable with the signature and the attributes of a pipeline.
        limits: The limits on uploads, disk use and retention.
    """
    task = TASKS[predict.task]
    supports_files = "polarity" in task.elements and not task.has_given_aspects
    store: JobStore
    run_executor: ThreadPoolExecutor
    preview_executor: ThreadPoolExecutor

    @asynccontextmanager
    async def manage_jobs(app: FastAPI) -> AsyncIterator[None]:
        nonlocal store, run_executor, preview_executor
        with create_jobs_directory() as directory:
            store = JobStore(directory, limits)
            run_executor, preview_executor = ThreadPoolExecutor(1), ThreadPoolExecutor(2)
            expiry_task = asyncio.create_task(_delete_expired_jobs(store))
            try:
                yield
            finally:
                expiry_task.cancel()
                store.delete_all_jobs()
                # A run can be waiting for a prediction that needs the event loop.
                for executor in (run_executor, preview_executor):
                    await asyncio.to_thread(executor.shutdown, cancel_futures=True)

    async def get_job(job_id: str) -> Job:
        return store.get_job(job_id)

    async def update_preview(job: Job) -> None:
        job.preview = None
        await asyncio.get_running_loop().run_in_executor(preview_executor, load_preview, job)

    router = APIRouter(lifespan=manage_jobs, include_in_schema=False)
    StoredJob = Annotated[Job, Depends(get_job)]

    @router.get("/")
    async def get_page() -> Response:
        return await get_static_file("index.html")

    @router.get("/static/{name}")
    async def get_static_file(name: str) -> Response:
        if not (path := _STATIC_FILES.get(name)):
            raise HTTPException(404)
        policy = _VIEWER_POLICY if name == "report.html" else _PAGE_POLICY
        return FileResponse(path, headers=_create_headers(policy), media_type=_MEDIA_TYPES[path.suffix])

    @router.get("/jobs/settings")
    async def get_settings() -> Response:
        accepts_implicit = bool(predict.model.config.implicit_terms) and not task.has_given_aspects
        settings = {
            "parameters": {"implicit": True} if accepts_implicit else {},
            "has_given_aspects": task.has_given_aspects,
            "supports_files": supports_files,
            "max_upload_bytes": limits.max_upload_bytes,
            "retention_seconds": limits.retention_seconds,
        }
        return _create_json_response(settings)

    @router.post("/jobs")
    async def create_job(request: Request, name: Annotated[str, Query(max_length=255)]) -> Response:
        if not supports_files:
            raise HTTPException(409, "This server's model cannot analyze files.")
        job = await store_upload(store, request, name)
        await update_preview(job)
        return _describe_job(job, 201)

    @router.get("/jobs/{job_id}")
    async def get_status(job: StoredJob) -> Response:
        return _describe_job(job)

    @router.post("/jobs/{job_id}/preview")
    async def set_read_options(job: StoredJob, request: Request) -> Response:
        read_options = await _parse_form(request, ReadOptions)
        _require_idle(job)
        job.read_options, job.state = read_options, "ready"
        await update_preview(job)
        return _describe_job(job)

    @router.post("/jobs/{job_id}/run")
    async def start_run(job: StoredJob, request: Request) -> Response:
        options = await _parse_form(request, RunOptions)
        _require_idle(job)
        job.cancel_event.clear()
        job.options, job.state, job.progress, job.error, job.notes = options, "queued", 0.0, None, []
        job.future = run_executor.submit(run_job, store, job, predict)
        return _describe_job(job, 202)

    @router.post("/jobs/{job_id}/cancel")
    async def cancel_run(job: StoredJob) -> Response:
        job.cancel_event.set()
        if job.state == "queued" and job.future and job.future.cancel():
            job.state = "ready"
        return _describe_job(job)

    @router.delete("/jobs/{job_id}", status_code=204)
    async def delete_job(job: StoredJob) -> None:
        store.delete_job(job)

    @router.get("/jobs/{job_id}/report")
    async def get_report(job: StoredJob) -> Response:
        return _create_download(job, lambda: job.report_path)

    @router.get("/jobs/{job_id}/results")
    async def get_results(job: StoredJob) -> Response:
        return _create_download(job, job.get_results_path)

    return router


async def _delete_expired_jobs(store: JobStore) -> None:
    while True:
        await asyncio.sleep(min(10, store.limits.retention_seconds))
        store.delete_expired_jobs()


async def _parse_form[Form: BaseModel](request: Request, form_class: type[Form]) -> Form:
    """Validate a JSON body. FastAPI would buffer a body of any size, since these routes also accept uploads."""
    body = b""
    async with aclosing(request.stream()) as chunks:
        async for chunk in chunks:
            if len(body := body + chunk) > MAX_FORM_BYTES:
                raise HTTPException(413, "There are too many topics or columns. Remove some.")
    try:
        return form_class.model_validate_json(body)
    except ValueError:
        raise HTTPException(422, "The server did not accept these choices. Reload the page.") from None


def _require_idle(job: Job) -> None:
    if job.is_active or job.preview is None:
        raise HTTPException(409, "The server is still working on this file. Reload the page to see its progress.")


def _describe_job(job: Job, status_code: int = 200) -> Response:
    names = ("id", "name", "state", "progress", "preview", "error", "notes", "counts")
    content = {name: getattr(job, name) for name in names} | {
        "read_options": job.read_options.model_dump(),
        "options": job.options and job.options.model_dump(),
        "is_cancelled": job.cancel_event.is_set(),
        "remaining_seconds": job.expiry_time - time.time(),
    }
    return _create_json_response(content, status_code)


def _create_json_response(content: object, status_code: int = 200) -> Response:
    # `JSONResponse` cannot encode the lone surrogates that a cell of a JSON file may contain.
    return Response(json.dumps(content), status_code, _create_headers(_BASE_POLICY), "application/json")


def _create_download(job: Job, get_path: Callable[[], Path]) -> Response:
    if job.state != "done":
        raise HTTPException(409, "The analysis of this file has not finished.")
    return FileResponse(get_path(), headers=_create_headers(f"{_BASE_POLICY}; sandbox"), filename=get_path().name)


def _create_headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
