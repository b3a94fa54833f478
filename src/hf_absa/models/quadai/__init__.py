"""QuadAI: the valence and arousal of a given aspect, from a hybrid encoder and a language model (arXiv 2603.07766)."""

from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.models.quadai.modeling import QuadAiModel, QuadAiOutput
from hf_absa.models.quadai.pipeline import QuadAiPipeline
from hf_absa.models.quadai.processing import QuadAiProcessor
from hf_absa.pipelines.registry import register_method

register_method(QuadAiModel, QuadAiPipeline)

__all__ = ["QuadAiConfig", "QuadAiModel", "QuadAiOutput", "QuadAiPipeline", "QuadAiProcessor"]
