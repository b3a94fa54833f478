"""Path validation, atomic writes, and the directory from which an interrupted run resumes."""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from hf_absa.errors import InvalidValueError


def is_repo_id(name: str) -> bool:
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def hash_json(value: Any, **options: Any) -> str:
    return hashlib.sha256(json.dumps(value, **options).encode()).hexdigest()


def validate_output_path(path: Path, *, overwrite: bool, sources: Iterable[str | Path | None]) -> None:
    """Raise if `path` has no parent directory, is one of `sources`, or exists while `overwrite` is false."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the directory {path.parent} does not exist.")
    if not path.exists():
        return
    if any(source and Path(source).exists() and path.samefile(source) for source in sources):
        raise InvalidValueError(f"{path}: the output would replace the input. Choose another name.")
    if not path.is_file():
        raise InvalidValueError(f"{path}: not a regular file. Choose another name.")
    if not overwrite:
        raise FileExistsError(f"{path} already exists. Pass `overwrite=True` to replace it, or choose another name.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success, so that readers never see a partial file."""
    # A rename is atomic only within one file system, so the temporary file is a sibling.
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def explain_write_errors(path: Path, advice: str = "Free some disk space.") -> Iterator[None]:
    """Name `path` in the error of a full disk, because the `OSError` of a failed write has no file name."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(f"Cannot write to {path} ({os.strerror(error.errno)}). {advice}") from error


class RunDirectory:
    """The saved state of a resumable run, as JSON files. As a context manager, it excludes other processes.

    A run's fingerprint maps a name for each input that determines the result to a JSON value, such as a hash.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / "lock", timeout=0)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise FileExistsError(f"{self.path}: another run is writing it now.") from None
        except OSError as error:
            raise OSError(f"{self.path}: cannot write here ({error.strerror}).") from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def load(self, name: str) -> Any:
        """Return the value saved under `name`, or `None` if it is missing or truncated."""
        try:
            return json.loads((self.path / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def save(self, name: str, value: Any) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with write_atomically(self.path / f"{name}.json") as temporary_path:
            temporary_path.write_text(json.dumps(value), encoding="ascii")

    def load_or_compute(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return the value saved under `name`, after saving the result of `compute` if there is none."""
        if self.load(name) is None:
            self.save(name, compute())
        return self.load(name)

    def save_fingerprint(self, fingerprint: Mapping[str, Any]) -> None:
        self.save("fingerprint", fingerprint)

    def find_changes(self, fingerprint: Mapping[str, Any]) -> list[str]:
        """Return the keys of `fingerprint` whose values differ from the saved ones: all of them if none is saved."""
        saved = self.load("fingerprint") or {}
        return [key for key, value in json.loads(json.dumps(fingerprint)).items() if saved.get(key) != value]
