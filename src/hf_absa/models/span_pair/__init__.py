"""SpanPair, the single-pass method of the bundled models."""

from hf_absa.models.span_pair.configuration import SpanPairConfig
from hf_absa.models.span_pair.modeling import SpanPairModel, SpanPairOutput
from hf_absa.models.span_pair.processing import SpanPairProcessor
from hf_absa.pipelines.pipeline import AbsaPipeline
from hf_absa.pipelines.registry import register_method


class SpanPairPipeline(AbsaPipeline):
    """Runs one encoder pass per sentence, and has no method-specific parameters."""


register_method(SpanPairModel, SpanPairPipeline)

__all__ = ["SpanPairConfig", "SpanPairModel", "SpanPairOutput", "SpanPairPipeline", "SpanPairProcessor"]
