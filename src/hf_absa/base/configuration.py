"""The config fields and validation that every method shares."""

from collections.abc import Iterable
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from hf_absa.base.fields import (
    Number,
    Numbers,
    Strings,
    make_field,
    make_field_error,
    make_fraction_field,
    strict_config,
)
from hf_absa.errors import InvalidValueError
from hf_absa.inference.processing import get_implicit_terms
from hf_absa.schema import TASKS, TERMS
from hf_absa.text.tokenization import MAX_TOKENS_PER_WORD

#: The version of the checkpoint layout that this release writes.
FORMAT_VERSION = 1


@strict_config
class AbsaConfig(PreTrainedConfig):
    """Base class of the methods' configs. An invalid field value raises a `ValueError` that names the field.

    Args:
        encoder_config: The config of any `AutoModel` encoder.
        encoder_name: The Hub id or directory of the pretrained encoder. An adapter checkpoint loads it from there.
        encoder_revision: The Hub commit of that encoder.
        is_adapter: Whether the checkpoint contains only a LoRA adapter and the heads.
        uses_encoder_tokenizer: A checkpoint without tokenizer files loads those of the pretrained encoder.
        tasks: The tasks that the model was trained for.
        implicit_terms: The terms (`aspect`, `opinion`) that are implicit anywhere in the training data.
        task_implicit_terms: Overrides `implicit_terms` for a task with categories whose training data had fewer.
        categories: The categories of the training data, if a task has that element.
        languages: The ISO 639-1 codes of the supported languages, or `None` if they are unknown.
        window_size: The maximum number of tokens per encoder pass. A longer sentence is split into overlapping windows.
        natural_tokens: Split Chinese, Japanese and Thai as the tokenizer does, and encode an emoji as its name.
        threshold: The minimum score of a returned tuple.
        calibration: For each task whose scores are calibrated, the slope and intercept of its `Calibration`.
        dev_report: The validation scores from `finish_config`, which are copied to the run record.
        training_run: The record of the run that trained the weights. The model card is generated from it.
    """

    sub_configs_defaults = {"encoder_config": SubConfigSpec(config_class=AutoConfig, model_type="bert")}  # noqa: RUF012
    supported_tasks: ClassVar[tuple[str, ...]] = ("aste",)

    format_version: int = make_field(
        FORMAT_VERSION,
        f"at most {FORMAT_VERSION} (a newer one needs an hf_absa upgrade)",
        lambda version: version <= FORMAT_VERSION,
    )
    encoder_config: Any = None
    encoder_name: str | None = None
    encoder_revision: str | None = None
    is_adapter: bool = False
    uses_encoder_tokenizer: bool = False
    tasks: Strings = ("aste",)
    implicit_terms: Strings = make_field((), "a subset of aspect, opinion", lambda terms: set(terms) <= set(TERMS))
    task_implicit_terms: dict[str, Strings] | None = None
    categories: Strings = ()
    languages: list[str] | None = None
    window_size: int = 96
    natural_tokens: bool = False
    threshold: Number = make_fraction_field(0.0)
    calibration: dict[str, Numbers] | None = make_field(
        None,
        "a positive slope and an intercept for each task",
        lambda by_task: all(len(pair) == 2 and pair[0] > 0 for pair in by_task.values()),
    )
    dev_report: dict[str, Any] | None = None
    training_run: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        # JSON has no tuples, and a config must be equal to its reloaded copy.
        for name in self.get_own_fields():
            if isinstance(value := getattr(self, name), tuple):
                setattr(self, name, list(value))
        if not self.tasks or not set(self.tasks) <= set(self.supported_tasks):
            raise make_field_error("tasks", f"a non-empty subset of {', '.join(self.supported_tasks)}", self.tasks)
        if not self.categories and any("category" in TASKS[task].elements for task in self.tasks):
            raise make_field_error("categories", "non-empty for a task with categories", self.categories)
        # Two positions are for special tokens, and RoBERTa's position ids start at 2.
        max_size = getattr(self.encoder_config, "max_position_embeddings", 2**20) - 4
        if not MAX_TOKENS_PER_WORD <= self.window_size <= max_size:
            raise make_field_error("window_size", f"from {MAX_TOKENS_PER_WORD} to {max_size}", self.window_size)

    def get_implicit_terms(self, task: str) -> list[str]:
        """Return the terms that may be implicit in this model's tuples for `task`."""
        return get_implicit_terms(self, task)

    @classmethod
    def get_own_fields(cls) -> set[str]:
        """Return the names of the fields that `PreTrainedConfig` does not define."""
        return set(cls.__dataclass_fields__) - set(PreTrainedConfig.__dataclass_fields__)

    @classmethod
    def validate_field_names(cls, names: Iterable[str]) -> None:
        """Raise on an unknown field name, which `transformers` would accept silently."""
        if unknown := sorted(set(names) - set(cls.__dataclass_fields__)):
            raise InvalidValueError(f"{cls.__name__} has no field {', '.join(unknown)}.")

    def validate_publishable(self) -> None:
        """Raise a `ValueError` if the checkpoint contains data that may not be redistributed."""

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: otherwise, after a load with `trust_remote_code`, a save would copy our source files."""
