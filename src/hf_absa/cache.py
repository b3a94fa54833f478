"""The cache directory for downloaded datasets and exported graphs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants


def get_cache_directory(*parts: str) -> Path:
    """Return a directory under `$HF_ABSA_CACHE` (default: `$HF_HOME/hf_absa`), creating it if needed."""
    root = os.environ.get("HF_ABSA_CACHE") or Path(constants.HF_HOME, "hf_absa")
    directory = Path(root, *parts).expanduser()
    with explain_cache_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    return directory


@contextmanager
def explain_cache_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Set HF_ABSA_CACHE to a writable directory."
        raise OSError(f"Cannot write to the cache {directory} ({error.strerror or error}). {advice}") from error
