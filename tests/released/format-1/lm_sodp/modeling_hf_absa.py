from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.modeling import LmSodpModel
