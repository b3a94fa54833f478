from hf_absa.models.span_pair.configuration import SpanPairConfig
from hf_absa.models.span_pair.modeling import SpanPairModel
