"""Run `analyze_file` on a job's upload, with progress and cancellation."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from hf_absa.analysis import analyze_file
from hf_absa.batching import batch_by_size
from hf_absa.errors import AbsaError
from hf_absa.io.output import Results
from hf_absa.io.reviews import ReviewFile
from hf_absa.report.files import ReportFile
from hf_absa.report.page import Report
from hf_absa.schema import SentimentTuple
from hf_absa.serving.web.jobs import Job, JobStore
from hf_absa.serving.web.messages import describe_error, describe_note
from hf_absa.topics import Topic

# The size of one call to the model, which bounds the latency of cancellation.
_BATCH_SENTENCES = 256
_BATCH_CHARACTERS = 16_000
_REPORT_OPTIONS = {"by", "date_column", "date_order", "rating_column"}


def run_job(store: JobStore, job: Job, predict: Callable[..., Any]) -> None:
    """Analyse the upload with `job.options`. The final state is `done`, or `ready` after cancellation or an error."""
    assert job.options
    options, is_complete = job.options, False

    def add_note(note: str) -> None:
        if message := describe_note(note, job):
            job.notes.append(message)

    try:
        predictor = _MonitoredPredictor(predict, store, job)
        shutil.rmtree(job.output_directory, ignore_errors=True)
        job.output_directory.mkdir()
        report_options = options.model_dump(include=_REPORT_OPTIONS, exclude_none=True)
        report = _MonitoredReport(job, predictor, **report_options)
        predictor.set_state("reading")
        summary = analyze_file(
            job.upload_path,
            job.get_results_path(),
            lambda: predictor,
            text_column=options.text_columns,
            report=report,
            topics=_parse_topics(options.topics) or None,
            on_note=add_note,
            progress=False,
            **job.read_options.model_dump(),
        )
        predictor.set_state("reporting")
        job.counts = {
            "rows": summary.num_rows,
            "blank": summary.num_blank,
            "without_opinion": summary.num_without_opinion,
            "unsupported": summary.unsupported_languages.total(),
        }
        is_complete = True
    except Exception as error:
        if not job.cancel_event.is_set():
            job.error = describe_error(error, job)
        shutil.rmtree(job.output_directory, ignore_errors=True)
    job.update_disk_bytes()
    job.expiry_time = store.compute_expiry_time()
    job.state = "done" if is_complete else "ready"


def _parse_topics(text: str) -> list[Topic]:
    """Parse the lines `name[: description]` of `text`."""
    lines = (line.partition(":") for line in text.splitlines() if line.strip())
    return [Topic(name.strip(), description.strip()) for name, _, description in lines]


class _MonitoredPredictor:
    """Calls `predict` in small batches, and updates the job between them. Other attributes are those of `predict`."""

    def __init__(self, predict: Any, store: JobStore, job: Job) -> None:
        self._predict, self._store, self._job = predict, store, job
        self.character_count = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._predict, name)

    def __call__(self, texts: list[str], **parameters: Any) -> list[list[SentimentTuple]]:
        parameters["implicit"] = bool(self._predict.model.config.implicit_terms)
        longest, limit = max(texts, key=len, default=""), self._store.limits.max_sentence_length
        if len(longest) > limit:
            start = longest[:40].replace("`", "'")  # Backticks would mark a parameter's name.
            raise AbsaError(f"The review with {start!r} has over {limit:,} characters in one sentence. Shorten it.")
        results: dict[str, list[SentimentTuple]] = {}
        # Sorting keeps the padding as low as in one large call.
        for batch in batch_by_size(sorted(texts, key=len), len, _BATCH_SENTENCES, _BATCH_CHARACTERS):
            self.set_state("analyzing")
            results.update(zip(batch, self._predict(batch, **parameters), strict=True))
            self._job.progress = min(1.0, self._job.progress + sum(map(len, batch)) / max(self.character_count, 1))
        return [results[text] for text in texts]

    def set_state(self, state: Any) -> None:
        """Set the job's state, or raise if it was cancelled or the disk limit is exceeded."""
        if self._job.cancel_event.is_set():
            raise CancelledError
        self._job.update_disk_bytes()
        if self._store.get_free_bytes() < 0:
            raise AbsaError("The server has no room for the results. Try a smaller file, or try again later.")
        self._job.state = state


class _MonitoredReport(ReportFile):
    """Receives the validated rows before prediction, and the results after it."""

    def __init__(self, job: Job, predictor: _MonitoredPredictor, **options: Any) -> None:
        super().__init__(job.report_path, **options)
        self._job, self._predictor = job, predictor

    def validate_columns(self, reviews: ReviewFile) -> None:
        super().validate_columns(reviews)
        # A repeated text is predicted once, so it counts once.
        lengths = {hash(text): len(text) for row in reviews for text in reviews.get_texts(row).values()}
        self._predictor.character_count = sum(lengths.values())

    def build(self, reviews: ReviewFile, results: Results, topic_names: Sequence[str] | None = None) -> Report:
        self._predictor.set_state("reporting")
        return replace(super().build(reviews, results, topic_names), source=self._job.name)
