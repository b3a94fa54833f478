"""Upload of generated files from a temporary directory."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi
from huggingface_hub.errors import RemoteEntryNotFoundError

from hf_absa.hub.cards import ALTERNATE_CARD_FILE, CARD_FILE, has_custom_readme

logger = logging.getLogger(__name__)


def upload_repository(
    write_files: Callable[[Path, str], object],
    repo_id: str,
    *,
    repo_type: str = "model",
    private: bool | None = True,
    token: str | bool | None = None,
    **options: Any,
) -> CommitInfo:
    """Upload the output of `write_files` from a temporary directory, so that no other file of the user is included.

    Args:
        write_files: Receives the directory and the full repository id. For a dataset, it must merge its card with
            the existing one. For other repository types, a user-written README is preserved.
        private: A new repository is private unless this is `False`.
        options: Arguments of `HfApi.upload_folder`, such as `commit_message` or `create_pr`.
    """
    api = HfApi(token=token)
    sdk = "static" if repo_type == "space" else None
    is_private = private is None or private
    repo_id = api.create_repo(repo_id, repo_type=repo_type, space_sdk=sdk, private=is_private, exist_ok=True).repo_id
    revision = options.get("revision")
    if revision and not revision.startswith("refs/pr/"):
        api.create_branch(repo_id, branch=revision, repo_type=repo_type, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory), repo_id)
        if repo_type != "dataset" and _has_custom_remote_readme(api, repo_id, repo_type, revision):
            Path(directory, CARD_FILE).rename(Path(directory, ALTERNATE_CARD_FILE))
            logger.warning("%s keeps its custom %s. The generated card is %s.", repo_id, CARD_FILE, ALTERNATE_CARD_FILE)
        return api.upload_folder(repo_id=repo_id, repo_type=repo_type, folder_path=directory, **options)


def _has_custom_remote_readme(api: HfApi, repo_id: str, repo_type: str, revision: str | None) -> bool:
    # Bypass the cache, which would return an outdated file if the request failed.
    with tempfile.TemporaryDirectory() as directory:
        with suppress(RemoteEntryNotFoundError):
            for name in (CARD_FILE, "config.json"):
                location: dict[str, Any] = {"repo_type": repo_type, "revision": revision, "local_dir": directory}
                api.hf_hub_download(repo_id, name, force_download=True, **location)
        return has_custom_readme(Path(directory))
