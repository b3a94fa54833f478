"""Loading of a model by name, on the fastest available backend. Importing this module does not load PyTorch."""

import ctypes
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.bundle import BUNDLED_MODELS, get_default_model_path, resolve_bundled_path
from hf_absa.errors import InvalidValueError
from hf_absa.files import is_repo_id
from hf_absa.inference.model_cache import get_manifest_name, load_exported_model, save_exported_model
from hf_absa.inference.onnx_predictor import OnnxPredictor
from hf_absa.inference.predictor import BasePredictor
from hf_absa.inference.routing import LanguageRouter

if TYPE_CHECKING:
    from hf_absa.devices import Device
    from hf_absa.pipelines.pipeline import AbsaPipeline


def resolve_model_path(name: str) -> str:
    """Convert a bundled model's name, a Hub id or a directory to an argument for `from_pretrained`."""
    name = resolve_bundled_path(name)
    if Path(name).is_dir():
        return str(Path(name).resolve())
    if "/" not in name or not is_repo_id(name):
        raise InvalidValueError(
            f"The model {name!r} is not a Hub id (org/name) or a bundled model ({', '.join(BUNDLED_MODELS)}). "
            f"There is no directory {Path(name).resolve()}."
        )
    return name


def load_pipeline(
    task: str | Sequence[str], model: str | None = None, backend: str | None = None, device: "Device | None" = None
) -> "AbsaPipeline":
    """Load a model and its tokenizer, and return their pipeline.

    Args:
        task: A task, or several, of which the first in the model's `config.tasks` is selected.
        model: A bundled model's name, a Hub id or a directory. `None` routes each text to a bundled model by language.
        backend: The default is `"onnx"` on a CPU if the method supports it, and otherwise `"torch"`.
        device: The default is a CUDA GPU if one is available.

    Raises:
        ValueError: If an argument is invalid, or the model was not trained for `task`.
        OSError: If a model file is missing or corrupt.
    """
    import torch
    from transformers import AutoModel, pipeline
    from transformers.utils import logging

    from hf_absa.base.configuration import AbsaConfig
    from hf_absa.base.encoders import load_config, load_tokenizer
    from hf_absa.devices import resolve_device

    source = resolve_model_path(model) if model else get_default_model_path()
    try:
        resolved_device = resolve_device("cpu" if device is None and backend == "onnx" else device)
        torch.empty(0, device=resolved_device)
    except (RuntimeError, AssertionError) as error:
        raise InvalidValueError(f"The device {device!r} cannot be used: {str(error).splitlines()[0]}") from error

    # The model is loaded here because `pipeline()` wraps a loading error in a message of several tracebacks.
    logging.disable_progress_bar()
    config = load_config(source)
    if not isinstance(config, AbsaConfig):
        raise InvalidValueError(f"{source} is not an hf_absa model: its type is {config.model_type}. Train it first.")
    loaded_model = AutoModel.from_pretrained(source, config=config, trust_remote_code=False)
    return pipeline(
        _select_task(task, config.tasks),
        model=loaded_model,
        tokenizer=load_tokenizer(source, config),
        device=resolved_device,
        backend=backend,
    )


def load_predictor(
    task: str | Sequence[str], model: str | None = None, backend: str | None = None, device: "Device | None" = None
) -> BasePredictor:
    """Return an object that is called like the result of `load_pipeline`, with the same arguments and errors.

    If the model runs entirely on ONNX Runtime and its graphs are cached, PyTorch and `transformers` are not imported,
    and the float weights are not loaded. Use `load_pipeline` to train, save or upload a model.
    """
    source = resolve_model_path(model) if model else get_default_model_path()
    manifest_name = get_manifest_name(source) if backend in (None, "onnx") and _is_cpu(device, backend) else None
    exported = load_exported_model(manifest_name) if manifest_name else None
    if exported is None:
        pipeline = load_pipeline(task, model, backend, device)
        if not isinstance(pipeline.runner, OnnxModel) or not hasattr(pipeline.tokenizer, "backend_tokenizer"):
            return pipeline
        exported = save_exported_model(manifest_name, pipeline.runner, pipeline.tokenizer)
    task = _select_task(task, exported.model.config.tasks)
    name = model if not model or model in BUNDLED_MODELS else source
    predictor = OnnxPredictor(exported, task, partial(load_predictor, task, name, "onnx"))
    if not model:
        load_routed_predictor = partial(load_predictor, task, backend=backend, device="cpu")
        predictor.router = LanguageRouter(predictor.model.config, predictor.text_processor.task, load_routed_predictor)
    return predictor


def _select_task(task: str | Sequence[str], model_tasks: Sequence[str]) -> str:
    return task if isinstance(task, str) else next((name for name in model_tasks if name in task), task[0])


def _is_cpu(device: "Device | None", backend: str | None) -> bool:
    """Return whether `device` resolves to the CPU. PyTorch is imported only if a GPU driver is installed."""
    if device is not None:
        return str(device) in ("cpu", "-1")
    if backend == "onnx" or not _has_gpu_driver():
        return True
    import torch

    return not torch.cuda.is_available()


def _has_gpu_driver() -> bool:
    with suppress(OSError):
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return True
    return Path("/dev/kfd").exists()  # ROCm, which PyTorch also names "cuda".
