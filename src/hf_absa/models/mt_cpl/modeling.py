"""MT-CPL's backbone."""

from typing import Any

import torch

from hf_absa.base.seq2seq import Seq2SeqModel
from hf_absa.errors import InvalidValueError
from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.processing import MtCplProcessor


class MtCplModel(Seq2SeqModel):
    """An instruction-tuned sequence-to-sequence model, fine-tuned to answer step 3 with the gold label."""

    config_class = MtCplConfig
    processor_class = MtCplProcessor


class StubModel(MtCplModel):
    """A pipeline's placeholder for the backbone, if a separate language model runs all steps."""

    needs_tokenizer = False
    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, config: MtCplConfig) -> None:
        super().__init__(config, torch.nn.Identity())

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        raise InvalidValueError("This pipeline has no weights to save. Recreate it with `zero_shot(llm=...)`.")
