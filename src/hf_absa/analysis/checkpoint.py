"""The directory `OUT.partial`, from which an interrupted analysis resumes."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from hf_absa.errors import InvalidValueError
from hf_absa.files import RunDirectory, explain_write_errors
from hf_absa.io.reviews import ReviewFile
from hf_absa.io.rows import Row, RowResult


class AnalysisCheckpoint(RunDirectory):
    """The results of the finished rows. On exit it is deleted, unless the run failed after saving a row."""

    def __init__(self, output: Path) -> None:
        super().__init__(output.with_name(f"{output.name}.partial"))
        #: Contains the output while it is being written.
        self.temporary_directory = self.path / "temporary"
        self.row_count = 0
        # One JSON line per finished row: the checksum of its text, then the fields of its `RowResult`.
        self._results_path = self.path / "rows.log"
        # The hashes of the files that this run has published, which it may replace when it resumes.
        self._published_path = self.path / "published"

    def __exit__(self, error_type: object = None, *_: object) -> None:
        shutil.rmtree(self.temporary_directory, ignore_errors=True)
        is_resumable = error_type is not None and self._has_results()
        if not is_resumable:
            # The pattern also matches the temporary file of an interrupted `save_fingerprint`.
            for path in (self._results_path, self._published_path, *self.path.glob("*fingerprint.json*")):
                path.unlink(missing_ok=True)
        super().__exit__()
        if not is_resumable:
            with suppress(OSError):  # The directory is preserved if it contains other files.
                (self.path / "lock").unlink(missing_ok=True)
                self.path.rmdir()

    def _has_results(self) -> bool:
        return self._results_path.exists() and self._results_path.stat().st_size > 0

    def resume_run(self, reviews: ReviewFile, model_hash: str, overwrite: bool, log: Callable[[str], object]) -> None:
        """Retain the results before the first invalid entry. A changed fingerprint raises, unless `overwrite`."""
        fingerprint = {"input": reviews.digest, "model or settings": model_hash, "hf_absa version": version("hf-absa")}
        if self._has_results() and (changes := self.find_changes(fingerprint)):
            reason = f"The {' and the '.join(changes)} changed since the unfinished run in {self.path}."
            if not overwrite:
                raise InvalidValueError(f"{reason} Revert the change to resume, or pass `overwrite=True` to restart.")
            log(f"{reason} Restarting.")
            self._results_path.unlink()
        if not self._has_results():
            with explain_write_errors(self.path):
                self.save_fingerprint(fingerprint)
            _sync_file(self.path / "fingerprint.json")
        shutil.rmtree(self.temporary_directory, ignore_errors=True)
        self.temporary_directory.mkdir()
        self._results_path.touch()
        with self._results_path.open("r+b") as file:
            valid_size = 0
            for line, row in zip(file, reviews, strict=False):
                if not _is_valid_entry(line, row):
                    break
                valid_size += len(line)
                self.row_count += 1
            file.truncate(valid_size)
        if self.row_count:
            log(f"Resuming after row {self.row_count:,} of {reviews.num_rows:,}.")

    def append_results(self, rows: list[Row], results: list[RowResult]) -> None:
        entries = ([_compute_checksum(row), *result] for row, result in zip(rows, results, strict=True))
        _sync_file(self._results_path, append="".join(json.dumps(entry) + "\n" for entry in entries))
        self.row_count += len(rows)

    def iter_results(self) -> Iterator[RowResult]:
        with self._results_path.open(encoding="ascii") as file:
            yield from (RowResult(*json.loads(line)[1:]) for line in file)

    def record_published(self, path: Path) -> None:
        """Sync `path` to disk and record its hash. Call this before renaming it to its final name."""
        _sync_file(path)
        _sync_file(self._published_path, append=f"\n{_hash_file(path)}")

    def has_published(self, path: Path) -> bool:
        """Return whether an interrupted attempt of this run wrote `path`."""
        return self._published_path.exists() and path.is_file() and _hash_file(path) in self._published_path.read_text()


def _sync_file(path: Path, append: str = "") -> None:
    """Append the text `append` to `path`, and flush the file to disk."""
    with explain_write_errors(path), path.open("ab") as file:
        file.write(append.encode("ascii"))
        file.flush()
        os.fsync(file.fileno())


def _is_valid_entry(line: bytes, row: Row) -> bool:
    try:
        return line.endswith(b"\n") and json.loads(line)[0] == _compute_checksum(row)
    except ValueError:
        return False


def _compute_checksum(row: Row) -> int:
    return zlib.crc32(row.text.encode("utf-8", "surrogatepass"))


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
