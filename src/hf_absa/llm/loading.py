"""Resolve the caller's `llm` argument, or the name recorded in a checkpoint, to a language model."""

import os

from hf_absa.devices import Device, select_dtype
from hf_absa.errors import InvalidValueError
from hf_absa.files import is_repo_id
from hf_absa.llm.base import LanguageModel, logger
from hf_absa.llm.local import DIRECTORY_PREFIX, LocalLanguageModel
from hf_absa.llm.remote import RemoteLanguageModel

#: The environment variable with the default of `llm`. It also applies where that parameter is absent, as in the CLI.
LLM_VARIABLE = "HF_ABSA_LLM"


def load_language_model(
    spec: str | LanguageModel | None,
    stored: str | None = None,
    *,
    dtype: str | None = None,
    device: Device | None = None,
) -> LanguageModel:
    """Return the model that `spec` selects, or else the local model that `stored` names. Weights are loaded lazily.

    Args:
        spec: A model, a Hub id, a directory, "openai:MODEL" or "hf:PROVIDER:MODEL". Defaults to `$HF_ABSA_LLM`.
            Never pass a value from a checkpoint here.
        stored: The `name` recorded in a checkpoint. It is untrusted, so it can only select a Hub model to run locally.
        dtype, device: Passed to `LocalLanguageModel`. Ignored if `spec` is a model. `"bfloat16"` falls back to float32
            on a device without bfloat16 instructions.

    Raises:
        InvalidValueError: If `spec` is malformed, or it is absent and `stored` is not a Hub id.
    """
    spec = os.environ.get(LLM_VARIABLE) or None if spec is None else spec
    dtype = select_dtype(dtype, device)
    if spec is None:
        return LocalLanguageModel(_validate_stored_name(stored), dtype=dtype, device=device)
    model = spec if isinstance(spec, LanguageModel) else _load_from_spec(os.fspath(spec), dtype, device)
    if stored and model.name != stored:
        logger.warning("The checkpoint records the language model %r, but %r is used.", stored, model.name)
    return model


def _load_from_spec(spec: str, dtype: str | None, device: Device | None) -> LanguageModel:
    if spec.startswith("openai:"):
        return RemoteLanguageModel(spec.removeprefix("openai:"))
    if spec.startswith("hf:"):
        provider, _, model_name = spec.removeprefix("hf:").partition(":")
        return RemoteLanguageModel(model_name, provider=provider)
    return LocalLanguageModel(spec, dtype=dtype, device=device)


def _validate_stored_name(stored: str | None) -> str:
    if not stored:
        raise InvalidValueError("`llm` is required: a Hub id, a directory, 'openai:MODEL' or 'hf:auto:MODEL'.")
    if stored.startswith(("openai:", "hf:")):
        variables = "OPENAI_API_KEY (and OPENAI_BASE_URL for another server)" if stored[0] == "o" else "HF_TOKEN"
        reason = (
            f"is remote, and a checkpoint cannot select where text is sent. To use it, set {variables} and pass that "
            "name as `llm`. To keep the text on this machine, pass a Hub id or a directory as `llm`"
        )
    elif stored.startswith(DIRECTORY_PREFIX):
        reason = "is a directory on the author's machine. Pass a copy of it, or another model, as `llm`"
    elif not is_repo_id(stored):
        reason = "is not a Hub id. Pass the model to use as `llm`"
    elif os.path.isdir(stored):
        reason = "is also a local directory. To use that directory, pass it as `llm`"
    else:
        return stored
    raise InvalidValueError(f"The checkpoint records the language model {stored!r}, which {reason}.")
