"""Registration of methods with the Auto classes, and of tasks with `transformers.pipeline`."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from transformers import AutoConfig, AutoModel, pipelines
from transformers.pipelines import PIPELINE_REGISTRY

from hf_absa.base.encoders import validate_model_path
from hf_absa.base.modeling import AbsaModel
from hf_absa.bundle import BUNDLED_MODELS, get_default_model_path
from hf_absa.pipelines.pipeline import AbsaPipeline
from hf_absa.schema import TASKS


def register_method(model_class: type[AbsaModel], pipeline_class: type[AbsaPipeline]) -> None:
    """Make the Auto classes load `model_class`, and make `pipeline()` return a `pipeline_class` for it."""
    config_class = model_class.config_class
    AutoConfig.register(config_class.model_type, config_class)
    AutoModel.register(config_class, model_class)
    AbsaPipeline.classes[config_class.model_type] = pipeline_class


def _add_model_name_validation(resolve_revision: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the first function that `pipeline()` calls with a model's name. Only names that cannot load are rejected."""

    @wraps(resolve_revision)
    def validate_and_resolve(name: Any, *args: Any, **kwargs: Any) -> Any:
        if name in BUNDLED_MODELS and not os.path.exists(name):
            raise FileNotFoundError(
                f"{name!r} is a model bundled with hf_absa, and `pipeline` takes only a directory or a Hub id. "
                f'Pass model=str(hf_absa.bundled("{name}")).'
            )
        if isinstance(name, str):
            validate_model_path(name)
        return resolve_revision(name, *args, **kwargs)

    return validate_and_resolve


# `pipeline()` looks for the model before it looks up the task, so a registered task has no hook for this check.
if hasattr(pipelines, "resolve_revision"):
    pipelines.resolve_revision = _add_model_name_validation(pipelines.resolve_revision)

# Every task is registered, so that the error for an unsupported task can list the model's tasks.
for _task in TASKS:
    PIPELINE_REGISTRY.register_pipeline(
        _task, AbsaPipeline, pt_model=AutoModel, default={"model": (get_default_model_path(), "main")}, type="text"
    )
