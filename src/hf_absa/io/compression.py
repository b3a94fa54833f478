"""Decompress an input file, which its last suffix identifies as compressed."""

import lzma
import zipfile
import zlib
from collections.abc import Collection
from importlib import import_module
from pathlib import Path, PurePosixPath

from hf_absa.errors import InputError
from hf_absa.io.columns import format_choices
from hf_absa.io.rows import InputFile

#: Each module has an `open` function. They are imported on demand, because Python 3.12 has no `compression.zstd`.
_MODULES_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
COMPRESSION_SUFFIXES = (*_MODULES_BY_SUFFIX, ".zip")


def remove_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def decompress_file(path: Path, destination: InputFile, table_suffixes: Collection[str]) -> str:
    """Write the table in `path` to `destination`, and return the table's suffix.

    Raises:
        InputError: If `path` is corrupt, or is a zip archive without exactly one member with one of `table_suffixes`.
    """
    suffix = path.suffix.lower()
    module = import_module(_MODULES_BY_SUFFIX.get(suffix, "zipfile"))
    # `zipfile` raises a `RuntimeError` for an encrypted member, and for an unsupported compression method.
    zstd_error = getattr(module, "ZstdError", EOFError)
    errors = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd_error)
    try:
        if suffix != ".zip":
            with module.open(path) as stream:
                destination.write_stream(stream)
            return Path(path.stem).suffix
        with zipfile.ZipFile(path) as archive:
            name = _select_member(path, archive.namelist(), table_suffixes)
            with archive.open(name) as stream:
                destination.write_stream(stream)
        return Path(name).suffix
    except errors as error:
        # gzip and bz2 report corrupt data as an `OSError` without an error number. A full disk has a cause.
        if isinstance(error, OSError) and (error.errno or error.__cause__):
            raise
        raise InputError(path, f"not a {suffix} file, or a corrupt or encrypted one ({error}).") from error


def _select_member(path: Path, names: list[str], table_suffixes: Collection[str]) -> str:
    # macOS adds a hidden member, `__MACOSX/._NAME`, for each file.
    members = [name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in members if PurePosixPath(name).suffix.lower() in table_suffixes] or members
    if len(tables) != 1:
        content = f"several files: {format_choices(tables)}. Extract them, and pass the files" if tables else "no file"
        raise InputError(path, f"the archive contains {content}.")
    return tables[0]
