"""One client for local and remote language models, with a disk cache of their responses."""

import transformers  # noqa: F401  (see the import hook in `hf_absa`)

from hf_absa.llm.base import Decoding, LanguageModel
from hf_absa.llm.loading import load_language_model
from hf_absa.llm.local import LiveLanguageModel, LocalLanguageModel
from hf_absa.llm.protocol import RemoteError
from hf_absa.llm.remote import RemoteLanguageModel

__all__ = [
    "Decoding",
    "LanguageModel",
    "LiveLanguageModel",
    "LocalLanguageModel",
    "RemoteError",
    "RemoteLanguageModel",
    "load_language_model",
]
