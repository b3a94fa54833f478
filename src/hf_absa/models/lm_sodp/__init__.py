"""LM-SODP: learned discrete prompts and a vote over element orders (Entropy 27(12), 1195)."""

from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.modeling import LmSodpModel
from hf_absa.models.lm_sodp.pipeline import LmSodpPipeline
from hf_absa.models.lm_sodp.processing import LmSodpProcessor
from hf_absa.pipelines.registry import register_method

register_method(LmSodpModel, LmSodpPipeline)

__all__ = ["LmSodpConfig", "LmSodpModel", "LmSodpPipeline", "LmSodpProcessor"]
