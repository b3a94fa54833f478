"""Store an upload, and read the preview of its table."""

import zipfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from hf_absa.errors import InputError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import MissingColumnError, find_columns
from hf_absa.io.compression import COMPRESSION_SUFFIXES, decompress_file
from hf_absa.io.plain_text import PlainTextReader
from hf_absa.io.rows import InputFile, Reader
from hf_absa.io.tables import open_table
from hf_absa.io.xlsx import open_workbook
from hf_absa.serving.web.jobs import Job, JobStore
from hf_absa.serving.web.messages import describe_error

PREVIEW_ROW_COUNT = 5
PREVIEW_CELL_LENGTH = 200
MAX_COLUMN_COUNT = 1000
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_SUFFIXES = [
    *_TABLE_SUFFIXES,
    *(table + compression for table in _TABLE_SUFFIXES for compression in COMPRESSION_SUFFIXES),
    ".zip",
]
_UNKNOWN_TYPE_MESSAGE = "This kind of file cannot be read. Save it as CSV or as an Excel workbook (.xlsx)."


async def store_upload(store: JobStore, request: Request, name: str) -> Job:
    """Stream the body of `request` to a new job. Of the client's file `name`, only a known suffix enters the path."""
    limits = store.limits
    if not (suffix := next(filter(name.lower().endswith, _SUFFIXES), None)):
        raise HTTPException(415, _UNKNOWN_TYPE_MESSAGE)
    size_error = HTTPException(413, f"The file is larger than {limits.max_upload_bytes / 1e6:,g} MB. Split it.")
    size = int(request.headers.get("content-length", limits.max_upload_bytes))
    if size > limits.max_upload_bytes:
        raise size_error
    job = store.create_job(name, suffix, size)
    try:
        with job.upload_path.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > size:
                    raise size_error
                await run_in_threadpool(file.write, chunk)
        await run_in_threadpool(
            _decompress_upload, job, min(limits.max_decompressed_bytes, store.get_free_bytes() + size)
        )
    except BaseException:
        store.delete_job(job)
        raise
    job.update_disk_bytes()
    return job


def load_preview(job: Job) -> None:
    """Set `job.preview` to the columns and first rows under `job.read_options`, or set `job.error`."""
    preview: dict[str, Any] = {"sheets": [], "columns": [], "rows": []}
    job.options = job.error = None
    try:
        if job.upload_path.suffix == ".xlsx":
            with open_workbook(InputFile(job.upload_path, str(job.upload_path))) as workbook:
                preview["sheets"] = [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        reader, preview["text_column"] = _open_any_column(job.upload_path, job.read_options.model_dump())
        if len(reader.names) > MAX_COLUMN_COUNT:
            raise reader.make_error(f"the file has more than {MAX_COLUMN_COUNT:,} columns. Remove the unneeded ones.")
        if isinstance(reader, PlainTextReader):
            # With a text column and no format, the run would read the first review as a header.
            job.read_options.format = "text"
        rows = (row.columns | {reader.text_column: row.value} for row in islice(reader, PREVIEW_ROW_COUNT))
        preview["rows"] = [[format_cell(row.get(name))[:PREVIEW_CELL_LENGTH] for name in reader.names] for row in rows]
        preview["columns"] = reader.names
    except Exception as error:
        job.error = describe_error(error, job)
    job.preview = preview


def _open_any_column(path: Path, options: dict[str, Any]) -> tuple[Reader, str | None]:
    """Return a reader and the detected text column, which is `None` if the user has to select it."""
    try:
        reader = open_table(path, **options)
        return reader, reader.text_column
    except InputError as error:
        if "`text_column`" not in str(error):
            raise
    try:
        # No column has this name, so the error lists all of them.
        return open_table(path, "\0", **options), None
    except MissingColumnError as error:
        return open_table(path, (find_columns(error.names, None) or error.names)[0], **options), None


def _decompress_upload(job: Job, max_bytes: int) -> None:
    """Replace a compressed upload with its table, so that no copy exists outside the job's directory."""
    path = job.upload_path
    if path.suffix in COMPRESSION_SUFFIXES:
        table = _SizeLimitedFile(path.with_name("table"), "the file", max_bytes=max_bytes)
        try:
            suffix = decompress_file(path, table, _TABLE_SUFFIXES).lower()
        except InputError:
            raise HTTPException(422, "The archive is damaged, or has no single table. Unpack it first.") from None
        if suffix not in _TABLE_SUFFIXES:
            raise HTTPException(415, _UNKNOWN_TYPE_MESSAGE)
        path.unlink()
        job.upload_path = path = table.path.rename(path.with_name(f"upload{suffix}"))
    # The reader reports a corrupt workbook. `ZipFile` reads no more than a member's declared size.
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(path) as workbook:
        _validate_decompressed_size(sum(member.file_size for member in workbook.infolist()), max_bytes)


@dataclass(frozen=True)
class _SizeLimitedFile(InputFile):
    max_bytes: int = 0

    def write_stream(self, stream: IO[bytes]) -> None:
        with self.open_for_writing() as file:
            while block := stream.read(2**20):
                _validate_decompressed_size(file.tell() + len(block), self.max_bytes)
                file.write(block)


def _validate_decompressed_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise HTTPException(413, f"The file unpacks to over {max_bytes / 1e6:,g} MB. Split it.")
