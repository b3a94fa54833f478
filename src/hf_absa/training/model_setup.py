"""Model setup before the first stage: the initial weights, the learned config fields and the trainable parameters."""

import copy
import random
import time
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from peft import PeftModel
from torch import nn
from transformers import AutoTokenizer, PreTrainedTokenizerBase, TrainingArguments, set_seed
from transformers.activations import NewGELUActivation

from hf_absa.base.adapters import add_lora, compress_to_lora
from hf_absa.base.configuration import AbsaConfig
from hf_absa.base.encoders import load_config, load_tokenizer
from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import BaseProcessor
from hf_absa.bundle import resolve_bundled_path
from hf_absa.errors import InvalidValueError
from hf_absa.files import RunDirectory
from hf_absa.layers.padding import pad_inputs
from hf_absa.schema import TASKS
from hf_absa.training.corpus import Corpus
from hf_absa.training.settings import Settings
from hf_absa.training.stages import compute_fingerprint, validate_fingerprint

# These fields describe the parent checkpoint's weights and files, so a new run resets them.
_NON_INHERITED_FIELDS = {"calibration", "dev_report", "uses_encoder_tokenizer"}
_COMPRESSION_SAMPLE_SIZE = 128


def initialize_model(
    model_class: type[AbsaModel], corpus: Corpus, settings: Settings
) -> tuple[AbsaModel, PreTrainedTokenizerBase, AbsaConfig | None]:
    """Return the initial model, its tokenizer, and the parent config if `settings.encoder` is a checkpoint."""
    source, config_class = resolve_bundled_path(settings.encoder), model_class.config_class
    parent = load_config(source)
    if not isinstance(parent, AbsaConfig):
        if settings.compress:
            raise InvalidValueError(
                f"`compress` requires a checkpoint, but {settings.encoder} is a pretrained encoder."
            )
        model = model_class.from_encoder(source, **corpus.config_fields() | settings.model)
        return model, AutoTokenizer.from_pretrained(source, revision=model.config.encoder_revision), None
    if not isinstance(parent, config_class):
        raise InvalidValueError(f"{settings.encoder} is a {parent.model_type} model, not {config_class.model_type}.")

    config_class.validate_field_names(settings.model)
    parent_model = model_class.from_pretrained(source, dtype=torch.float32)
    fields = {key: getattr(parent_model.config, key) for key in parent.get_own_fields() - _NON_INHERITED_FIELDS}
    fields = copy.deepcopy(fields) | _merge_data_fields(parent, corpus.config_fields()) | settings.model
    model = model_class(config_class(**fields), encoder=parent_model.encoder)
    _copy_heads(parent_model, model)
    return model, load_tokenizer(source, parent), parent


def _merge_data_fields(parent: AbsaConfig, data_fields: dict[str, Any]) -> dict[str, Any]:
    """Return the config fields of a run initialised from `parent`, whose categories keep their rows in the heads."""
    merged = {
        "tasks": list(dict.fromkeys([*data_fields["tasks"], *parent.tasks])),
        "categories": list(dict.fromkeys([*parent.categories, *data_fields["categories"]])),
    }
    if all(TASKS[task].has_given_aspects for task in data_fields["tasks"]):
        return merged
    # Training on extraction shifts the scores of an implicit term that has no loss, so that term is disabled.
    terms = data_fields["implicit_terms"]
    inherited = {
        task: [term for term in parent_terms if term in terms]
        for task, parent_terms in (parent.task_implicit_terms or {}).items()
        if task not in data_fields["tasks"]
    }
    by_task = inherited | (data_fields["task_implicit_terms"] or {})
    return merged | {"implicit_terms": terms, "task_implicit_terms": by_task or None}


def _copy_heads(source: AbsaModel, target: AbsaModel) -> None:
    """Copy each head weight of `source` into the first rows of the same weight of `target`."""
    weights = target.state_dict()
    for name, value in source.state_dict().items():
        if name in weights and not name.startswith("encoder."):
            if weights[name].shape[1:] != value.shape[1:] or weights[name].shape[:1] < value.shape[:1]:
                raise InvalidValueError(f"The settings change the shape of {name}, so the checkpoint cannot be loaded.")
            weights[name].view(-1)[: value.numel()] = value.flatten()


def apply_learned_config(
    model: AbsaModel, processor: BaseProcessor, corpus: Corpus, settings: Settings, arguments: TrainingArguments
) -> float:
    """Set the config fields that `processor` learns from the data, once per run, and return the minutes taken."""
    run, fingerprint = RunDirectory(Path(arguments.output_dir)), compute_fingerprint(settings.resolve_stages(), corpus)
    if learned := run.load("learned_config"):
        validate_fingerprint(run, fingerprint)
    else:
        start_time = time.monotonic()
        if not (fields := processor.learn_config(model, *corpus.labelled_sets(), arguments)):
            return 0.0
        # Rounding may differ between devices, so all processes use, and atomically save, the result of the first.
        learned = gather_object([{"minutes": (time.monotonic() - start_time) / 60, "fields": fields}])[0]
        run.save_fingerprint(fingerprint)
        run.save("learned_config", learned)
    model.config.update(learned["fields"])
    set_seed(settings.seed)
    return learned["minutes"]


def make_trainable(
    model: AbsaModel, processor: BaseProcessor, corpus: Corpus, settings: Settings
) -> AbsaModel | PeftModel:
    """Apply the LoRA, freezing and dropout settings, and return `model` or a PEFT model that wraps it."""
    _fuse_activations(model.encoder)
    if settings.compress:
        features = corpus.build_features(settings.resolve_stages()[0].train, processor, settings.seed)
        sample = random.Random(settings.seed).choices(features, k=_COMPRESSION_SAMPLE_SIZE)
        model = compress_to_lora(model, settings.lora_rank, pad_inputs(sample, processor.pad_token_id))
    elif settings.lora_rank:
        model = add_lora(model, settings.lora_rank)
    if settings.freeze_embeddings:
        model.encoder.get_input_embeddings().requires_grad_(False)  # type: ignore[operator]
    if settings.freeze_layers:
        _freeze_layers(model.encoder, settings.freeze_layers)
    if settings.encoder_dropout is not None:
        for module in model.encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = settings.encoder_dropout
    return model


def _fuse_activations(encoder: nn.Module) -> None:
    """Replace `gelu_new`, which Flan-T5 computes in eight operations, with PyTorch's kernel for the same function."""
    for name, module in list(encoder.named_modules()):
        if isinstance(module, NewGELUActivation):
            encoder.set_submodule(name, nn.GELU(approximate="tanh"))


def _freeze_layers(encoder: nn.Module, count: int) -> None:
    layers = next((module for module in encoder.modules() if isinstance(module, nn.ModuleList)), nn.ModuleList())
    if count > len(layers):
        raise InvalidValueError(f"`freeze_layers` must be at most the encoder's {len(layers)} layers, not {count}.")
    trainable_weights = set(layers[count:].parameters())
    for weight in takewhile(lambda weight: weight not in trainable_weights, encoder.parameters()):
        weight.requires_grad_(False)
