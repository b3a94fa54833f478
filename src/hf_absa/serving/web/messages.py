"""Rewrite the library's messages for the page: without server paths or parameter names, and assigned to a field."""

import logging
import os
import re
import traceback

from hf_absa.errors import AbsaError
from hf_absa.serving.web.jobs import Job

logger = logging.getLogger(__name__)

#: For each parameter that a message can name: the page's field, and the advice that replaces the library's.
_ADVICE = {
    "text_column": ("text_columns", "Choose the columns that contain the reviews."),
    "date_column": ("date_column", "Choose another column of dates."),
    "date_order": ("date_order", "Choose the order of day and month that all the dates use."),
    "rating_column": ("rating_column", "Choose another column of ratings."),
    "by": ("by", "Choose another column to compare."),
    "topics": ("topics", "Type one topic on each line."),
    "sheet": ("sheet", "Choose the sheet that contains the reviews."),
    "encoding": ("encoding", "Choose the file's text encoding, or save it as CSV UTF-8."),
    "format": ("file", "Save the file as CSV or Excel."),
}
_PARAMETER = re.compile(rf"`({'|'.join(_ADVICE)})(?:=[^`]*)?`")


def describe_error(error: Exception, job: Job) -> dict[str, str]:
    """Return the `field` and the `message` to display for `error`."""
    if not isinstance(error, AbsaError):
        # The exception's message can contain review text, so only its type and stack are logged.
        logger.error("%s in a job:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        message = "The server could not process this file. If it opens on your computer, tell the server's operator."
        return {"field": "file", "message": message}
    field, message = _rewrite_message(str(error), job)
    return {"field": field or _infer_field(str(error), job), "message": message}


def describe_note(note: str, job: Job) -> str | None:
    """Return the text to display for `note`, or `None` if it refers to a file that only the server can access."""
    is_internal = str(job.output_directory) in note
    return None if is_internal else _rewrite_message(note, job, with_advice=False)[1] or None


def _rewrite_message(message: str, job: Job, with_advice: bool = True) -> tuple[str | None, str]:
    field, advice = None, ""
    if match := _PARAMETER.search(message):
        field, advice = _ADVICE[match[1]]
        # The library's advice starts at the sentence that names the parameter.
        message = message[: message.rfind(". ", 0, match.start()) + 1]
    message = re.sub(rf"^{re.escape(str(job.upload_path))}[,:] ", "", message).replace(str(job.upload_path), "the file")
    message = message.replace(f"{job.output_directory}{os.sep}", "").replace(str(job.upload_path.parent), "")
    return field, f"{message[:1].upper()}{message[1:]} {advice * with_advice}".strip()


def _infer_field(message: str, job: Job) -> str:
    if ".jsonl or .parquet" in message:
        return "output_format"
    columns = job.options.model_dump(include={"date_column", "rating_column", "by"}) if job.options else {}
    return next((field for field, name in columns.items() if f"column {name!r}" in message), "file")
