"""QuadAI's pipeline."""

from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.llm.base import LanguageModel
from hf_absa.models.quadai.modeling import QuadAiModel
from hf_absa.models.quadai.processing import QuadAiProcessor
from hf_absa.pipelines.pipeline import AbsaPipeline


class QuadAiPipeline(AbsaPipeline):
    """Predicts the valence and arousal of each given aspect, from 1 to 9.

    Args:
        llm: Overrides `config.llm`. A tuple has `llm_failed` if the language model returned no valid response for it.
    """

    text_processor: QuadAiProcessor

    def __init__(self, model: QuadAiModel, *args: Any, llm: str | LanguageModel | None = None, **kwargs: Any) -> None:
        if llm is not None and "llm" not in model.config.members:
            raise InvalidValueError("This model does not use `llm`: its ensemble has no language model member.")
        super().__init__(model, *args, **kwargs)
        self.text_processor.llm_override = llm
