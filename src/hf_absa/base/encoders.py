"""Loading of configs, tokenizers and pretrained encoders, with errors that name the cause."""

import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError
from typing import Any

import torch
from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError
from transformers import MODEL_MAPPING, AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.tokenization_utils_base import PreTrainedTokenizerBase
from transformers.utils import logging

from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.weights import reject_missing_weights
from hf_absa.files import is_repo_id


def get_pooler_options(config: PreTrainedConfig) -> dict[str, bool]:
    """Return the constructor arguments that omit the encoder's pooler, if it has one."""
    has_pooler = "add_pooling_layer" in inspect.signature(MODEL_MAPPING[type(config)].__init__).parameters
    return {"add_pooling_layer": False} if has_pooler else {}


@contextmanager
def explain_cache_miss(description: str) -> Iterator[None]:
    """Replace the generic error for a Hub file that is neither cached nor reachable with one that has `description`."""
    try:
        yield
    except OSError as error:
        if not any(isinstance(cause, LocalEntryNotFoundError) for cause in (error, error.__cause__)):
            raise
        reason = "HF_HUB_OFFLINE is set" if constants.is_offline_mode() else "the Hub is offline or unreachable"
        raise OSError(
            f"{description} is not a local directory, is not in the Hugging Face cache, and cannot be downloaded "
            f"because {reason}. Load it once with network access, or use a model written by `save_pretrained`."
        ) from error


def validate_model_path(name: str) -> None:
    if not os.path.exists(name) and not is_repo_id(name):
        raise FileNotFoundError(f"The model directory {os.path.abspath(name)} does not exist.")


def load_config(name: str) -> PreTrainedConfig:
    """Load the config of an encoder or a checkpoint, given as a directory or a Hub id."""
    validate_model_path(name)
    if os.path.isdir(name) and not os.path.isfile(os.path.join(name, "config.json")):
        raise FileNotFoundError(f"The directory {name} is not a model: it has no config.json.")
    with explain_cache_miss(f"The model {name}"):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def is_complete_tokenizer(tokenizer: PreTrainedTokenizerBase | None) -> bool:
    # If the vocabulary files are missing, `AutoTokenizer` may build a tokenizer with only the special tokens.
    return tokenizer is not None and len(tokenizer) > len(tokenizer.all_special_ids)


def load_tokenizer(source: str, config: AbsaConfig) -> PreTrainedTokenizerBase:
    """Load the tokenizer of the checkpoint `source`, or its encoder's if `source` is empty or was saved without one."""
    revision = None
    if not source or (config.uses_encoder_tokenizer and not os.path.isfile(f"{source}/tokenizer_config.json")):
        source, revision = config.encoder_name or "", config.encoder_revision
    if not source:
        raise OSError("The model's tokenizer is missing. Pass `tokenizer`.")
    with explain_cache_miss(f"The tokenizer of {source}"):
        try:
            tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, trust_remote_code=False)
        except Exception as error:  # `tokenizers` raises a plain `Exception` for a corrupt file.
            cause = error.__cause__ or error  # `explain_cache_miss` inspects the direct cause.
            raise OSError(f"The tokenizer of {source} cannot be loaded ({type(error).__name__}: {error}).") from cause
    if not is_complete_tokenizer(tokenizer):
        raise OSError(f"The model's tokenizer is missing from {source}. Save it there, or pass `tokenizer`.")
    return tokenizer


def load_encoder(auto_class: Any, name: str, revision: str | None, **download_options: Any) -> PreTrainedModel:
    """Load the encoder `name` in float32, from safetensors if it has them, and otherwise from `pytorch_model.bin`.

    Raises:
        OSError: If it cannot be downloaded, a weight is missing, or the `.bin` file contains anything but tensors.
    """
    # With `weights_only`, PyTorch reads tensors with its own restricted parser, and runs no code from the file.
    options = {"revision": revision, "dtype": torch.float32, "output_loading_info": True, "weights_only": True}
    options |= download_options
    # The loading report would warn about the pooler and language-model head, which are omitted on purpose.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with explain_cache_miss(f"The encoder {name}"):
            config = AutoConfig.from_pretrained(name, revision=revision, **download_options)
            encoder, loading_info = auto_class.from_pretrained(name, **options, **get_pooler_options(config))
    except UnpicklingError as error:
        raise OSError(
            f"The encoder {name} has no safetensors weights, and its .bin file cannot be read safely: it is corrupt, "
            "contains objects other than tensors, or has the format of PyTorch 1.5 or earlier."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    reject_missing_weights(loading_info, f"The encoder {name}")
    return encoder
