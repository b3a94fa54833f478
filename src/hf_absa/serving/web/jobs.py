"""The uploads and their states, within limits on count, disk use and retention."""

import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import HTTPException
from filelock import FileLock
from pydantic import BaseModel, Field

from hf_absa.serving.settings import ServerSettings

_DIRECTORY_PREFIX = "hf-absa-jobs-"


@dataclass(frozen=True)
class JobLimits:
    """The limits of the page's jobs.

    Attributes:
        max_upload_bytes: The size of one upload.
        max_decompressed_bytes: The size of one compressed upload or workbook after decompression.
        max_job_count: The number of stored jobs, in any state.
        max_disk_bytes: The total size of all uploads and results.
        max_sentence_length: The characters of one sentence, which the model processes while other requests wait.
        retention_seconds: The time from a job's upload, or from the end of its last run, to its deletion.
    """

    max_upload_bytes: int = ServerSettings.max_upload_bytes
    max_decompressed_bytes: int = 1_000_000_000
    max_job_count: int = 100
    max_disk_bytes: int = 5_000_000_000
    max_sentence_length: int = ServerSettings.max_text_length
    retention_seconds: float = 60 * ServerSettings.retention_minutes


class ReadOptions(BaseModel, extra="forbid"):
    """The options of `open_table` that the page can set."""

    sheet: str | None = None
    encoding: Literal["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030"] | None = None
    format: Literal["csv", "text"] | None = None


class RunOptions(BaseModel, extra="forbid"):
    """The page's form. `topics` is the typed text, with one `name` or `name: description` per line."""

    text_columns: list[str] = Field(min_length=1)
    date_column: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    rating_column: str | None = None
    by: str | None = None
    topics: str = ""
    output_format: Literal["xlsx", "csv", "jsonl", "parquet"] = "xlsx"


@dataclass
class Job:
    """One upload. A cancelled or failed run returns it to the state `ready`."""

    id: str
    #: The client's file name, for display only.
    name: str
    upload_path: Path
    #: The bytes that count towards `max_disk_bytes`. During the upload, its declared size.
    disk_bytes: int
    expiry_time: float
    state: Literal["ready", "queued", "reading", "analyzing", "reporting", "done"] = "ready"
    progress: float = 0.0
    read_options: ReadOptions = field(default_factory=ReadOptions)
    preview: dict[str, Any] | None = None
    options: RunOptions | None = None
    error: dict[str, str] | None = None
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] | None = None
    cancel_event: threading.Event = field(default_factory=threading.Event)
    future: Future[None] | None = None

    @property
    def is_active(self) -> bool:
        return self.state not in ("ready", "done")

    @property
    def output_directory(self) -> Path:
        return self.upload_path.with_name("output")

    @property
    def report_path(self) -> Path:
        return self.output_directory / "report.html"

    def get_results_path(self) -> Path:
        assert self.options
        return self.output_directory / f"results.{self.options.output_format}"

    def update_disk_bytes(self) -> None:
        with suppress(FileNotFoundError):  # The job was deleted concurrently.
            self.disk_bytes = sum(path.stat().st_size for path in self.upload_path.parent.rglob("*") if path.is_file())


@contextmanager
def create_jobs_directory() -> Iterator[Path]:
    """Yield a locked temporary directory. Delete those that are not locked, which killed servers have left."""
    with TemporaryDirectory(prefix=_DIRECTORY_PREFIX) as name, FileLock(Path(name, "lock")):
        directory = Path(name).resolve()
        for lock_path in set(directory.parent.glob(f"{_DIRECTORY_PREFIX}*/lock")) - {directory / "lock"}:
            with suppress(OSError):  # Its server is running, or it belongs to another user.
                with FileLock(lock_path, timeout=0):
                    job_directories = list(lock_path.parent.glob("*/"))
                if job_directories:  # An empty one may belong to a server that is about to lock it.
                    shutil.rmtree(lock_path.parent)
        yield directory


class JobStore:
    """The jobs by id, each with a subdirectory of `directory`. Only the event loop's thread adds and deletes jobs."""

    def __init__(self, directory: Path, limits: JobLimits) -> None:
        self.limits = limits
        self._directory = directory
        self._jobs: dict[str, Job] = {}

    def create_job(self, name: str, suffix: str, size: int) -> Job:
        """Reserve `size` bytes for an upload, or raise a 429 if a limit is reached."""
        if len(self._jobs) >= self.limits.max_job_count or size > self.get_free_bytes():
            message = "The server has no room for another file. Delete one that you no longer need, or try again later."
            raise HTTPException(429, message, {"Retry-After": "60"})
        # The id authorises access to the job, so it is not in any path that a log message could contain.
        directory = self._directory / secrets.token_hex(8)
        directory.mkdir()
        job = Job(secrets.token_urlsafe(32), name, directory / f"upload{suffix}", size, self.compute_expiry_time())
        self._jobs[job.id] = job
        return job

    def get_job(self, job_id: str) -> Job:
        if job_id not in self._jobs:
            raise HTTPException(404, "This file is no longer on the server. Choose it again.")
        return self._jobs[job_id]

    def get_free_bytes(self) -> int:
        return self.limits.max_disk_bytes - sum(job.disk_bytes for job in self._jobs.copy().values())

    def compute_expiry_time(self) -> float:
        return time.time() + self.limits.retention_seconds

    def delete_job(self, job: Job) -> None:
        job.cancel_event.set()
        self._jobs.pop(job.id, None)
        shutil.rmtree(job.upload_path.parent, ignore_errors=True)

    def delete_expired_jobs(self) -> None:
        for job in list(self._jobs.values()):
            if not job.is_active and job.expiry_time <= time.time():
                self.delete_job(job)

    def delete_all_jobs(self) -> None:
        for job in list(self._jobs.values()):
            self.delete_job(job)
