"""A disk cache of exported graphs and their metadata, so that each model is exported once."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime
from filelock import FileLock

from hf_absa.cache import explain_cache_errors, get_cache_directory
from hf_absa.files import hash_json, write_atomically

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


def make_file_name(key: Any, suffix: str) -> str:
    """Return a file name that depends on the JSON value `key`, the exporter's source code and the runtime's version."""
    versions = hash_source_code("backends/onnx"), onnxruntime.__version__
    return hash_json([versions, key], sort_keys=True, default=str)[:32] + suffix


@cache
def hash_source_code(*packages: str) -> str:
    """Hash the modules of these subpackages, so that no release reads a file that different code has written."""
    files = (file for package in packages for file in sorted((_PACKAGE_DIRECTORY / package).rglob("*.py")))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def find_file(name: str) -> Path | None:
    """Return the path of the cached file `name`, or `None` if it is missing or corrupt."""
    path = get_cache_directory("onnx") / name
    # A graph with corrupt weights still loads and runs, so only a checksum detects it.
    try:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest().encode()
        return path if checksum == path.with_suffix(".sha256").read_bytes() else None
    except OSError:
        return None


def get_or_build_file(name: str, build: Callable[[], bytes]) -> Path:
    """Return the path of the cached file `name`, after writing the result of `build` if it is missing or corrupt."""
    # Reading takes no lock, so a populated cache also works when it is mounted read-only.
    if path := find_file(name):
        return path
    path = get_cache_directory("onnx") / name
    with explain_cache_errors(path.parent):
        lock = FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        # Another process may have built the file while this one waited.
        if not find_file(name):
            write_file(name, build())
    return path


def write_file(name: str, content: bytes) -> None:
    """Write the cached file `name` and its checksum, each atomically."""
    path, checksum = get_cache_directory("onnx") / name, hashlib.sha256(content).hexdigest().encode()
    for file, data in ((path, content), (path.with_suffix(".sha256"), checksum)):
        with explain_cache_errors(path.parent), write_atomically(file) as temporary_path:
            temporary_path.write_bytes(data)
