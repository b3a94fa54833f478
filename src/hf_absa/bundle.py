"""The models that ship inside the package."""

import os
from pathlib import Path

from hf_absa.errors import InvalidValueError

BUNDLED_MODELS = ("base", "fast", "multilingual")
DEFAULT_MODEL = "base"
#: The default pipeline routes texts to this model if `DEFAULT_MODEL` does not support their language.
MULTILINGUAL_MODEL = "multilingual"
#: The default initial checkpoint of `train`, because it fine-tunes in a minute or two.
DEFAULT_INITIAL_MODEL = "fast"
WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")


def bundled(name: str) -> Path:
    """Return the directory of a bundled model, for `pipeline("aste", model=str(hf_absa.bundled("fast")))`.

    Raises:
        ValueError: If `name` is not `"base"`, `"fast"` or `"multilingual"`.
    """
    if name not in BUNDLED_MODELS:
        raise InvalidValueError(f"There is no bundled model {name!r}. This release has: {', '.join(BUNDLED_MODELS)}.")
    return WEIGHTS_DIRECTORY / name


def get_default_model_path() -> str:
    """Return the path that is loaded if no model is named.

    `transformers.pipeline` does not tell a pipeline that its model is the default. The trailing `.` distinguishes this
    path from `bundled(DEFAULT_MODEL)`, which names the same directory and never routes by language.
    """
    return os.path.join(bundled(DEFAULT_MODEL), os.curdir)


def resolve_bundled_path(name: str) -> str:
    """Return the directory of the bundled model `name`, or `name` unchanged if it is not bundled."""
    return str(bundled(name)) if name in BUNDLED_MODELS else name
