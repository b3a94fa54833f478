"""The base class of the methods that use a sequence-to-sequence model without extra heads."""

from dataclasses import dataclass

from torch import Tensor, nn
from transformers import AutoModelForSeq2SeqLM
from transformers.utils import ModelOutput

from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.modeling import AbsaModel


@dataclass
class Seq2SeqOutput(ModelOutput):
    """`loss` is the mean cross-entropy of the target tokens, and `logits` is `[batch, target tokens, vocabulary]`."""

    loss: Tensor | None = None
    logits: Tensor | None = None


class Seq2SeqModel(AbsaModel):
    """`encoder`, the pretrained module, is a full encoder-decoder such as T5. There are no other weights."""

    encoder_class = AutoModelForSeq2SeqLM
    supports_onnx = False
    supports_float16 = False  # T5's activations overflow float16.

    def __init__(self, config: AbsaConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config, encoder)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
    ) -> Seq2SeqOutput:
        """Run teacher forcing on `labels`, padded with -100, or on `decoder_input_ids`. The processor generates."""
        output = self.encoder(
            input_ids, attention_mask, labels=labels, decoder_input_ids=decoder_input_ids, use_cache=False
        )
        return Seq2SeqOutput(loss=output.loss, logits=output.logits)
