"""Route each input of the default pipeline to the bundled model for its language."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

from hf_absa.bundle import DEFAULT_MODEL, MULTILINGUAL_MODEL, bundled


class LanguageRouter:
    """Selects the default or the multilingual model, and loads the latter on first use.

    Args:
        config: The default model's config.
        task: The pipeline's task.
        load_predictor: Takes a model's directory, and returns a predictor with the default one's settings.
    """

    def __init__(self, config: Any, task: str, load_predictor: Callable[[str], Any]) -> None:
        self.directory = bundled(MULTILINGUAL_MODEL)
        self._default_config = config
        self._task = task
        self._load_predictor = load_predictor

    def select_model(self, language: str | None) -> str:
        """Return the name of the bundled model for `language`, which is `None` if it was not detected."""
        languages = self._default_config.languages
        if language is None or languages is None or language in languages:
            return DEFAULT_MODEL
        return MULTILINGUAL_MODEL if self._task in self._multilingual_config["tasks"] else DEFAULT_MODEL

    def get_languages(self, model_name: str) -> list[str] | None:
        """Return `config.languages` of a model that `select_model` returned, without loading its weights."""
        return self._default_config.languages if model_name == DEFAULT_MODEL else self._multilingual_config["languages"]

    @cached_property
    def multilingual_pipeline(self) -> Any:
        try:
            return self._load_predictor(str(self.directory))
        except OSError as error:
            raise OSError(
                f"A text that is not in English needs the model {MULTILINGUAL_MODEL!r}, which failed to load. {error} "
                f'To disable routing by language, name a model, as in `model="{DEFAULT_MODEL}"`.'
            ) from error

    @cached_property
    def _multilingual_config(self) -> dict[str, Any]:
        return json.loads((self.directory / "config.json").read_bytes())
