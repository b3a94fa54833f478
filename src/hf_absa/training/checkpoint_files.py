"""Replacement of the checkpoint in a directory that may also contain the user's files."""

import shutil
from pathlib import Path

from hf_absa.base.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from hf_absa.base.modeling import SHIM_FILE
from hf_absa.hub.cards import ALTERNATE_CARD_FILE, CARD_FILE, has_custom_readme

_CONFIG_FILE = "config.json"
# Files of an earlier checkpoint that would be loaded with the new one, or describe it incorrectly.
_CHECKPOINT_PATTERNS = (
    _CONFIG_FILE,
    *(ADAPTER_CONFIG, ADAPTER_WEIGHTS, "generation_config.json"),
    *("model.safetensors", "model.safetensors.index.json", "model-?????-of-?????.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    ALTERNATE_CARD_FILE,
)


def validate_model_directory(directory: Path) -> bool:
    """Return whether `directory` contains an hf_absa checkpoint. Raise `FileExistsError` if it has only other files."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return False
    if not (directory / SHIM_FILE).is_file():
        raise FileExistsError(f"{directory} exists and is not an hf_absa model. Choose another name.")
    return True


def move_checkpoint(source: Path, target: Path) -> None:
    """Move the checkpoint in `source` into `target`, replacing only the files of an earlier checkpoint there.

    `config.json` is removed first and written last, so an interrupted move never leaves a loadable mix of two models.
    """
    if not target.exists():
        source.rename(target)
        return
    validate_model_directory(target)
    if not has_custom_readme(target):
        (target / CARD_FILE).unlink(missing_ok=True)
    elif (source / CARD_FILE).is_file():
        (source / CARD_FILE).replace(source / ALTERNATE_CARD_FILE)
    for file in [file for pattern in _CHECKPOINT_PATTERNS for file in target.glob(pattern)]:
        file.unlink()
        if file.parent != target and not any(file.parent.iterdir()):
            file.parent.rmdir()
    # The shim marks a directory that a rerun may write to, so it is copied, not moved.
    shutil.copyfile(source / SHIM_FILE, target / SHIM_FILE)
    files = (file for file in source.rglob("*") if file.is_file() and file.name != SHIM_FILE)
    for file in sorted(files, key=lambda file: file.name == _CONFIG_FILE):
        destination = target / file.relative_to(source)
        destination.parent.mkdir(exist_ok=True)
        shutil.move(file, destination)
