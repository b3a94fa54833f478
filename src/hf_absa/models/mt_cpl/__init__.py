"""MT-CPL: four reasoning chains vote on the polarity of a given aspect."""

from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.modeling import MtCplModel
from hf_absa.models.mt_cpl.pipeline import MtCplPipeline, zero_shot
from hf_absa.models.mt_cpl.processing import MtCplProcessor
from hf_absa.pipelines.registry import register_method

register_method(MtCplModel, MtCplPipeline)

__all__ = ["MtCplConfig", "MtCplModel", "MtCplPipeline", "MtCplProcessor", "zero_shot"]
