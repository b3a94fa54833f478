"""Download of pinned files from public repositories, verified against `SHA256SUMS`."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

import pooch

from hf_absa.cache import get_cache_directory

BASE_URL = "https://raw.githubusercontent.com"


@cache
def load_checksums() -> dict[str, str]:
    lines = Path(__file__).with_name("SHA256SUMS").read_text(encoding="utf-8").splitlines()
    return {name: digest for digest, name in (line.split(maxsplit=1) for line in lines)}


def fetch_file(repository: str, commit: str, path: str) -> Path:
    """Return the file from `HF_ABSA_DATA_DIR` if that is set, or else from the cache, downloading it if necessary."""
    name = f"{repository}/{path}"
    if data_directory := os.environ.get("HF_ABSA_DATA_DIR"):
        file = Path(data_directory, name)
        if not file.is_file():
            raise FileNotFoundError(f"HF_ABSA_DATA_DIR is set, but {file} is missing. Add it, or unset the variable.")
        if pooch.file_hash(str(file)) != load_checksums()[name]:
            raise OSError(f"{file} fails its SHA-256 check: it differs from the file at commit {commit}.")
        return file

    url = f"{BASE_URL}/{repository}/{commit}/{quote(path)}"
    directory, downloader = get_cache_directory("data", commit, *name.split("/")[:-1]), pooch.HTTPDownloader(timeout=60)
    try:
        return Path(pooch.retrieve(url, load_checksums()[name], Path(path).name, directory, downloader=downloader))
    except OSError as error:
        advice = f"To work offline, set HF_ABSA_DATA_DIR to a directory that contains {name}."
        raise OSError(f"Could not download {url} ({error}). {advice}") from error
    except ValueError as error:
        raise OSError(f"The download of {url} fails its SHA-256 check, and was discarded.") from error
