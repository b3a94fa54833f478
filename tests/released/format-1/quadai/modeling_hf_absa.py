from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.models.quadai.modeling import QuadAiModel
