from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.models.daster.modeling import DasterModel
