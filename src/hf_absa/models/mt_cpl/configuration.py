"""MT-CPL's config."""

from typing import Any

from transformers import AutoConfig
from transformers.configuration_utils import SubConfigSpec

from hf_absa.base import fields
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.fields import Integers, Number, Strings, strict_config
from hf_absa.models.mt_cpl.prompts import CHAINS


@strict_config
class MtCplConfig(AbsaConfig):
    """Settings of MT-CPL, in addition to those of `AbsaConfig`.

    Args:
        chains: The chains that vote. If empty, one prompt requests the polarity directly.
        domain: The product type, as the experiential chain's prompt names it: "a review of a laptop".
        num_samples: The number of answers sampled per step, for self-consistency. 1 is greedy decoding.
        sample_temperature: The sampling temperature.
        answer_lengths: The maximum token counts of the answers of steps 1 and 2.
        max_input_length: The maximum token count of a prompt. Answers are truncated to fit; the question is not.
        revise_steps: The steps after which a training prompt requests the label.
        rationale_source: With `online`, the model being trained regenerates the answers in each epoch. With `frozen`,
            `llm` generates them, in training and at inference.
        chains_per_example: Train on this many chains of each aspect, resampled in each epoch. `None` is all.
        use_llm: Run all three steps on `llm` instead of the backbone.
        llm: The name of that language model. A recipe sets it, by default to the pretrained backbone.
        bf16: Run local models in bfloat16 if the device has instructions for it, and otherwise in float32.
    """

    model_type = "mt_cpl"
    supported_tasks = ("asc",)
    sub_configs_defaults = {"encoder_config": SubConfigSpec(config_class=AutoConfig, model_type="t5")}  # noqa: RUF012

    tasks: Strings = ("asc",)
    window_size: int = 256
    chains: Strings = tuple(CHAINS)
    domain: str = "product or service"
    num_samples: int = fields.make_positive_field(1)
    sample_temperature: Number = fields.make_positive_field(0.7)
    answer_lengths: Integers = fields.make_field(
        (32, 64), "two counts above 0", lambda pair: len(pair) == 2 and min(pair) > 0
    )
    max_input_length: int = fields.make_bounded_field(300, minimum=128)
    revise_steps: Integers = fields.make_field((1, 2), "[1], [2] or [1, 2]", lambda ids: [*ids] in ([1], [2], [1, 2]))
    rationale_source: str = fields.make_choice_field("online", ("online", "frozen"))
    chains_per_example: int | None = None
    use_llm: bool = False
    llm: str | None = None
    bf16: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if len(set(self.chains) & set(CHAINS)) != len(self.chains):
            raise fields.make_field_error("chains", f"distinct names from {', '.join(CHAINS)}", self.chains)
        if self.chains_per_example not in (None, *range(1, len(self.chains) + 1)):
            raise fields.make_field_error("chains_per_example", "from 1 to len(chains)", self.chains_per_example)
