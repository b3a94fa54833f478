"""A recipe's settings: a YAML file that command-line flags override."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from huggingface_hub.utils import validate_repo_id
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from hf_absa.errors import InvalidValueError
from hf_absa.schema import validate_task
from hf_absa.training.records import get_public_name

Task = Annotated[str, AfterValidator(validate_task)]


def _validate_repo_id(repo_id: str) -> str:
    validate_repo_id(repo_id)
    return repo_id


class StrictModel(BaseModel):
    """The schema of a YAML mapping, which rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


class Source(StrictModel):
    """A dataset. A string is shorthand for its `name`."""

    name: str
    """Any name or path that `load_benchmark` accepts."""
    weight: float = Field(default=1, gt=0)
    """Occurrences of each sentence per epoch, where 0.5 samples half. For validation, the weight in the mean score."""
    loose_borders: bool = False
    """The dataset annotates other span boundaries: train on any sub-span of an opinion, and score by overlap."""
    feedback: bool = False
    """Score by overlap, including implicit aspects, and select on the mean of tuple F1 and complaint F1."""
    task: Task | None = None
    """The task to train and score it as. The default is the run's `task`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Stage(StrictModel):
    """A training stage. An omitted field has the value of the run's setting."""

    train: list[Source] | None = None
    epochs: float | None = Field(default=None, gt=0)
    batch_size: int | None = Field(default=None, gt=0)
    learning_rate: float | None = Field(default=None, gt=0)
    head_learning_rate: float | None = Field(default=None, gt=0)
    max_false_alarm_rate: float | None = Field(default=None, ge=0, le=1)


class Settings(StrictModel):
    name: str
    """The recipe's name in the results. The default is the YAML file's name."""
    encoder: str
    """The Hub id or directory of a pretrained encoder or sequence-to-sequence model, or of a checkpoint."""
    model: dict[str, Any] = {}
    """Fields of the method's config. As a flag, a YAML mapping that is merged into the file's."""
    benchmark: str | None = None
    """The default dataset for `train`, `validation` and `test`."""
    train: list[Source] = []
    """The datasets whose training splits are pooled."""
    validation: list[Source] = []
    """The datasets whose mean validation F1 selects the checkpoint and the threshold, if either is selected."""
    test: list[Source] = []
    """The datasets to score and record after training."""
    task: Task | None = None
    """The task to train and score the datasets as. The default is a benchmark's task, and `aste` for other data."""
    train_fraction: float = Field(default=1, gt=0, le=1)
    """Train on this fraction of the rows of the last stage's datasets, sampled with `seed`."""
    resplit: float | None = Field(default=None, gt=0, lt=1)
    """Pool and deduplicate each dataset's training and validation rows, and hold out this fraction for validation."""
    stages: list[Stage] = [Stage()]
    """The stages, each initialised from the previous stage's selected checkpoint. With [], no weight is trained."""
    lora_rank: int = Field(default=0, ge=0)
    """If positive, train a LoRA adapter of this rank, and save only the adapter and the heads."""
    compress: bool = False
    """With `lora_rank` and a checkpoint as `encoder`, initialise the adapter with a low-rank approximation of the
    checkpoint's weight updates. Otherwise the adapter is merged into the checkpoint, and all weights are saved."""
    freeze_embeddings: bool = False
    """Freeze the encoder's token embeddings, which speeds up training on a CPU."""
    freeze_layers: int = Field(default=0, ge=0)
    """Freeze the embeddings and this many of the encoder's lowest layers, which speeds up training on a CPU."""
    encoder_dropout: float | None = Field(default=None, ge=0, lt=1)
    """Replaces the encoder's dropout rates. On a large dataset, 0 costs no accuracy and is faster on a CPU."""
    epochs: float = Field(default=15, gt=0, allow_inf_nan=False)
    batch_size: int = Field(default=16, gt=0)
    """Sentences per step, summed over all processes."""
    learning_rate: float = Field(default=3e-5, gt=0)
    """For the encoder or its adapter."""
    head_learning_rate: float = Field(default=1e-3, gt=0)
    schedule: Literal["linear", "constant"] = "linear"
    warmup: float = Field(default=0.1, ge=0, lt=1)
    """The fraction of a stage's steps over which the learning rate increases."""
    weight_decay: float = Field(default=0.01, ge=0)
    max_grad_norm: float = Field(default=1.0, ge=0)
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` and `bf16` select bfloat16 if the GPU or CPU has instructions for it, and otherwise float32."""
    threads: int | None = Field(default=None, gt=0)
    """CPU threads per process. By default the cores are divided among the processes."""
    checkpoint: Literal["best", "last"] = "best"
    """The checkpoint to select from each stage: the one with the best validation F1, or the last."""
    eval_epochs: int = Field(default=1, gt=0)
    """The interval in epochs between checkpoints. With `checkpoint: last`, only a stage's final one is evaluated."""
    tune_threshold: bool = False
    """Tune the score threshold on the validation datasets."""
    max_false_alarm_rate: float = Field(default=1.0, ge=0, le=1)
    """The tuned threshold's maximum false positive rate on validation sentences that have no explicit tuple."""
    calibrate: bool = False
    """After training, calibrate the scores to their precision on the validation datasets, and adjust the threshold."""
    unseen: list[str] = []
    """The out-of-domain test datasets. The model card reports their pooled scores and errors."""
    subtasks: list[Annotated[list[Literal["aspect", "opinion", "category", "polarity"]], Field(min_length=1)]] = []
    """Also record the F1 on each of these lists of elements, such as `aspect_polarity_f1` for [aspect, polarity]."""
    min_f1: float = Field(default=0.05, ge=0, le=1)
    """The run fails if the selected checkpoint's validation F1 is below this value."""
    notes: str = ""
    """Text for the model card and the record, such as the source and licence of data that is not a benchmark."""
    progress: bool = True
    """Print the loss and the scores during training."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    output_dir: Path | None = None
    """For the checkpoints and the final `model` directory. The default is runs/<method>/<benchmark>/<name>/seed-<n>."""
    push_to_hub: Annotated[str, AfterValidator(_validate_repo_id)] | None = None
    """Upload the trained model and its card to this Hub repository, as `org/name`. A new repository is private."""
    record_dev: bool = False
    """Record the validation scores of a run that has no `test` dataset."""
    results_dir: Path = Path("results")

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, and raise an `InvalidValueError` that names each invalid setting."""
        try:
            return cls(**values)
        except ValidationError as error:
            issues = (f"`{'.'.join(map(str, item['loc'])) or 'settings'}`: {item['msg']}" for item in error.errors())
            raise InvalidValueError("; ".join(issues)) from error

    @model_validator(mode="after")
    def _resolve_datasets(self) -> Self:
        for split in ("train", "validation", "test"):
            if self.benchmark and not getattr(self, split):
                setattr(self, split, [Source(name=self.benchmark)])
        needs_validation = self.checkpoint == "best" or self.tune_threshold or self.calibrate
        if (needs_validation and not self.validation) or not all(stage.train for stage in self.resolve_stages()):
            raise InvalidValueError("set `benchmark`, or both `train` and `validation`")
        if not set(self.unseen) <= {source.name for source in self.test}:
            raise InvalidValueError("every dataset in `unseen` must also be in `test`")
        if self.compress and not self.lora_rank:
            raise InvalidValueError("`compress` requires `lora_rank`")
        return self

    def get_run_directory(self, method: str) -> Path:
        dataset = get_public_name(self.benchmark or "pooled")
        return self.output_dir or Path("runs", method, dataset, self.name, f"seed-{self.seed}")

    def get_record_directory(self, method: str, dataset: str) -> Path:
        return self.results_dir / method / get_public_name(dataset) / self.name

    def resolve_stages(self) -> list[Self]:
        """Return the settings of each stage, or those of the run if it has no stage, since they still name its data."""
        updates = ({key: value for key, value in stage if value is not None} for stage in self.stages)
        return [self.model_copy(update=update) for update in updates] or [self]


def parse_settings(
    default_config: Path, argv: Sequence[str] | None = None, settings_class: type[Settings] = Settings
) -> Settings:
    """Read `--config`, a path or the name of a file next to `default_config`, and apply the other flags."""
    parser = argparse.ArgumentParser(description="Train, validate, test, and record the run.", allow_abbrev=False)
    names = ", ".join(sorted(file.stem for file in default_config.parent.glob("*.yaml")))
    parser.add_argument("--config", default=str(default_config), help=f"A YAML file, or one of: {names}.")
    for name, field in settings_class.model_fields.items():
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        parse_value = str if field.annotation in (str, str | None, Path, Path | None) else yaml.safe_load
        parser.add_argument(*flags, type=parse_value, default=argparse.SUPPRESS, help=field.description, metavar="X")
    overrides = vars(parser.parse_args(argv))
    config_name = overrides.pop("config")
    path = Path(config_name) if Path(config_name).is_file() else default_config.with_name(f"{config_name}.yaml")
    if not path.is_file():
        parser.error(f"{config_name} is neither a file nor one of: {names}")
    values = {"name": path.stem, **(yaml.safe_load(path.read_text(encoding="utf-8-sig")) or {})}
    if isinstance(overrides.get("model"), dict):
        overrides["model"] = values.get("model", {}) | overrides["model"]
    try:
        return settings_class.from_values(values | overrides)
    except InvalidValueError as error:
        parser.error(str(error))
