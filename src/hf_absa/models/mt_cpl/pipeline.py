"""MT-CPL's pipeline."""

from typing import Any

from transformers import AutoTokenizer

from hf_absa.devices import Device, resolve_device
from hf_absa.errors import InvalidValueError
from hf_absa.llm.base import LanguageModel
from hf_absa.models.mt_cpl.configuration import MtCplConfig
from hf_absa.models.mt_cpl.modeling import MtCplModel, StubModel
from hf_absa.models.mt_cpl.processing import MtCplProcessor
from hf_absa.pipelines.pipeline import AbsaPipeline


class MtCplPipeline(AbsaPipeline):
    """Predicts the polarity of each given aspect by a vote of reasoning chains.

    Args:
        llm: Overrides `config.llm`, for a model with `rationale_source="frozen"` or `use_llm`.
        return_reasoning: Add `reasoning` to each tuple, with every chain's `answers` and `polarity`. Also per call.
        early_exit: Skip the chains that cannot change the label, and exclude them from the score. Also per call.
    """

    method_parameters = ("return_reasoning", "early_exit")
    text_processor: MtCplProcessor

    def __init__(self, model: MtCplModel, *args: Any, llm: str | LanguageModel | None = None, **kwargs: Any) -> None:
        if llm is not None and not (model.config.use_llm or model.config.rationale_source == "frozen"):
            raise InvalidValueError("This model does not use `llm`. Call `zero_shot(llm=...)` instead.")
        super().__init__(model, *args, **kwargs)
        self.text_processor.llm_override = llm


def zero_shot(
    backbone: str = "google/flan-t5-base",
    *,
    llm: str | LanguageModel | None = None,
    device: Device | None = None,
    **settings: Any,
) -> MtCplPipeline:
    """Return an `asc` pipeline that requires no training.

    Args:
        backbone: The Hub id or directory of an instruction-tuned sequence-to-sequence model.
        llm: Any model of `hf_absa.llm`, such as `"openai:MODEL"`, to run all steps. `backbone` is then not loaded.
        settings: Fields of `MtCplConfig`, such as `domain="hotel"`. An invalid one raises `InvalidValueError`.
    """
    if llm is not None:
        MtCplConfig.validate_field_names(settings)
        pipeline = MtCplPipeline(StubModel(MtCplConfig(**settings | {"use_llm": True})), llm=llm, device="cpu")
        pipeline.text_processor.device = resolve_device(device)
        return pipeline
    model = MtCplModel.from_encoder(backbone, **settings)
    tokenizer = AutoTokenizer.from_pretrained(backbone, revision=model.config.encoder_revision)
    return MtCplPipeline(model, tokenizer, device=device)
