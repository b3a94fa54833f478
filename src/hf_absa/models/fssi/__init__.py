"""FSSI: word-pair classification from a syntactic and a semantic graph."""

from hf_absa.models.fssi.configuration import FssiConfig
from hf_absa.models.fssi.metrics import grid_ceiling, score_slices
from hf_absa.models.fssi.modeling import FssiModel, FssiOutput
from hf_absa.models.fssi.processing import FssiPipeline, FssiProcessor
from hf_absa.pipelines.registry import register_method

register_method(FssiModel, FssiPipeline)

__all__ = ["FssiConfig", "FssiModel", "FssiOutput", "FssiPipeline", "FssiProcessor", "grid_ceiling", "score_slices"]
