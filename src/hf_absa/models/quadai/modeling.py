"""QuadAI's hybrid encoder: a regression head and a softmax over bins, on the first token's state."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from hf_absa.base.modeling import AbsaModel
from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.models.quadai.processing import QuadAiProcessor
from hf_absa.schema import DIMENSIONS, SCALE


@dataclass
class QuadAiOutput(ModelOutput):
    """`regression` and `expectation` (the expected bin centre) are `[batch, 2]`. `logits` is `[batch, 2, num_bins]`."""

    loss: Tensor | None = None
    regression: Tensor | None = None
    expectation: Tensor | None = None
    logits: Tensor | None = None


class QuadAiModel(AbsaModel):
    """Encodes a text-aspect pair. The processor interpolates the two heads and combines the ensemble's members."""

    config_class = QuadAiConfig
    processor_class = QuadAiProcessor

    def __init__(self, config: QuadAiConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config, encoder)
        hidden_size = config.encoder_config.hidden_size
        self.dropout = nn.Dropout(config.dropout)
        self.regressor = nn.Linear(hidden_size, len(DIMENSIONS))
        self.classifier = nn.Linear(hidden_size, len(DIMENSIONS) * config.num_bins)
        self.post_init()

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None) -> QuadAiOutput:
        """Run both heads. `labels` is `[batch, 2]`: valence and arousal."""
        num_bins = self.config.num_bins
        bin_width = (SCALE[1] - SCALE[0]) / num_bins
        state = self.dropout(self.encode(input_ids, attention_mask)[:, 0])
        # The resolution of bfloat16 on this scale is only 0.03.
        with torch.autocast(state.device.type, enabled=False):
            regression = self.regressor(state) + state.new_tensor(self.config.label_means)
            logits = self.classifier(state).unflatten(-1, (len(DIMENSIONS), num_bins))
            bin_centers = SCALE[0] + bin_width * (torch.arange(num_bins).to(state) + 0.5)
            expectation = logits.softmax(-1) @ bin_centers
        loss = None
        if labels is not None:
            targets = ((labels - SCALE[0]) * num_bins / (SCALE[1] - SCALE[0])).long().clamp(max=num_bins - 1)
            bin_loss = F.cross_entropy(logits.transpose(1, 2), targets)
            loss = F.mse_loss(regression, labels) + self.config.classification_loss_weight * bin_loss
        return QuadAiOutput(loss=loss, regression=regression, expectation=expectation, logits=logits)
