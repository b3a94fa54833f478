"""The LM-SODP model."""

from hf_absa.base.seq2seq import Seq2SeqModel
from hf_absa.models.lm_sodp.configuration import LmSodpConfig
from hf_absa.models.lm_sodp.processing import LmSodpProcessor


class LmSodpModel(Seq2SeqModel):
    """A T5 that generates a sentence's tuples in the element order that its input specifies."""

    config_class = LmSodpConfig
    processor_class = LmSodpProcessor
