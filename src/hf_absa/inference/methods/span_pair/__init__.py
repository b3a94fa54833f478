"""SpanPair's input encoding and decoding, for both backends."""

from hf_absa.inference.methods.span_pair.processing import SpanPairTextProcessor as Processor

__all__ = ["Processor"]
