from hf_absa.models.fssi.configuration import FssiConfig
from hf_absa.models.fssi.modeling import FssiModel
