"""DASTER: duality-driven triplet extraction with a language model's prior and confidence rounds."""

from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.models.daster.modeling import DasterModel, DasterOutput
from hf_absa.models.daster.pipeline import DasterPipeline
from hf_absa.models.daster.processing import DasterProcessor
from hf_absa.pipelines.registry import register_method

register_method(DasterModel, DasterPipeline)

__all__ = ["DasterConfig", "DasterModel", "DasterOutput", "DasterPipeline", "DasterProcessor"]
