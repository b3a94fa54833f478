from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.modeling import MtCplModel
