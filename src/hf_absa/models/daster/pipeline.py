"""DASTER's pipeline."""

from typing import Any

import torch

from hf_absa.errors import InvalidValueError
from hf_absa.inference.inputs import validate_texts
from hf_absa.llm.base import LanguageModel
from hf_absa.models.daster.attention_visualization import HeatMap, WordAttention
from hf_absa.models.daster.modeling import DasterModel
from hf_absa.models.daster.prior import Prior
from hf_absa.models.daster.processing import DasterProcessor
from hf_absa.pipelines.pipeline import AbsaPipeline


class DasterPipeline(AbsaPipeline):
    """Extracts the tuples that both of DASTER's directions predict.

    Args:
        llm: The language model of the prior: a `LanguageModel`, a Hub id, a directory, `"openai:MODEL"` or
            `"hf:PROVIDER:MODEL"`. The default is `config.llm`, which must then be a Hub id, and runs locally.
    """

    text_processor: DasterProcessor

    def __init__(self, model: DasterModel, *args: Any, llm: str | LanguageModel | None = None, **kwargs: Any) -> None:
        if llm is not None and not model.config.use_llm_prior:
            raise InvalidValueError("`llm` cannot be set, because the model has `use_llm_prior=False`.")
        super().__init__(model, *args, **kwargs)
        self.text_processor.prior = Prior(model.config, llm, self.text_processor.counts, self.device)

    @torch.inference_mode()
    def attention(self, text: str, layer: int = -1) -> HeatMap:
        """Return the attention between the words of each sentence of `text`, averaged over heads.

        Args:
            layer: The index of the encoder layer. A negative index counts from the last layer.

        Raises:
            InvalidValueError: `layer` is out of range.
        """
        processor, sentences = self.text_processor, []
        segments = processor.segment(*validate_texts([text]))
        for feature in processor.build_tagged_features([segment.words for segment in segments]):
            batch = {name: value.to(self.model.device) for name, value in processor.collate([feature]).items()}
            layers = self.model.compute_attentions(batch["input_ids"], batch["attention_mask"], batch.get("pos_ids"))
            if not -len(layers) <= layer < len(layers):
                raise InvalidValueError(f"`layer` must be from {-len(layers)} to {len(layers) - 1}, not {layer}.")
            sentences.append(WordAttention.from_tokens(feature["words"], feature["boundaries"], layers[layer][0]))
        return HeatMap(sentences)
