"""Selection of the backend that runs a model."""

import copy
import logging
from functools import partial
from typing import Any

import numpy as np
import torch

from hf_absa.backends.onnx.graph_cache import get_or_build_file, hash_source_code, make_file_name
from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.backends.onnx.session import OnnxExportError
from hf_absa.base.modeling import AbsaModel
from hf_absa.base.weights import hash_weights
from hf_absa.errors import InvalidValueError
from hf_absa.pipelines.onnx_encoder import OnnxEncoder, convert_encoder

BACKENDS = ("torch", "onnx")
_SAMPLE_BYTES = 256


def select_backend(model: AbsaModel, backend: str | None) -> tuple[str, AbsaModel | OnnxModel]:
    """Return the backend's name, and an object with the weights of `model` that runs on it. `model` is not modified.

    With `backend=None`, ONNX Runtime is selected for a float32 checkpoint on the CPU, unless its export fails. A model
    that was not loaded from a checkpoint stays on PyTorch, since its weights are likely to change.
    """
    if backend is None:
        is_on_cpu = all(weight.device.type == "cpu" for weight in model.parameters())
        if model.supports_onnx and is_on_cpu and model.dtype == torch.float32 and model.name_or_path:
            try:
                return "onnx", _convert_model(model)
            except (OnnxExportError, OSError) as error:
                logging.getLogger(__name__).warning("Falling back to PyTorch, which is slower. %s", error)
        return "torch", model
    if backend not in BACKENDS:
        raise InvalidValueError(f"`backend` must be one of {', '.join(BACKENDS)}, not {backend!r}.")
    if backend == "torch":
        return backend, model
    if not model.supports_onnx:
        raise InvalidValueError(f'{model.config.model_type} cannot run on ONNX Runtime. Use `backend="torch"`.')
    if model.device.type != "cpu":
        raise InvalidValueError(f'`backend="onnx"` needs `device="cpu"`, but the model is on {model.device}.')
    return backend, _convert_model(model)


def _convert_model(model: AbsaModel) -> AbsaModel | OnnxModel:
    if heads := model.get_exportable_heads():
        code_hash = hash_source_code("layers", f"models/{model.config.model_type}")
        config = {name: getattr(model.config, name) for name in model.config.get_own_fields() - {"encoder_config"}}
        paths = {}
        for name, (head, examples) in heads.items():
            file_name = make_file_name([name, code_hash, config, hash_weights(head)], ".head")
            paths[name] = get_or_build_file(file_name, partial(_export_head, head, examples))
        return OnnxModel(model.config, convert_encoder(model.get_token_encoder()), paths)
    # Only the heads are copied: the `deepcopy` memo substitutes the encoder and shares the other objects.
    shared = {id(item): item for item in (model.config, model.tokenizer)}
    onnx_model = copy.deepcopy(model, shared | {id(model.encoder): OnnxEncoder(model.get_token_encoder())})
    # The encoder is batch-invariant. PyTorch heads in float32 would not be, which could change a rounded score.
    return onnx_model.double().eval()


def _export_head(*arguments: Any) -> bytes:
    from hf_absa.backends.onnx.export import export_head  # It imports `onnx`, which a cached graph does not need.

    return export_head(*arguments)


class WeightSnapshot:
    """Detects that a model was trained or modified after its export, in under a millisecond."""

    def __init__(self, model: AbsaModel) -> None:
        self._model = model
        self._versions = self._get_versions()
        # Writes through `.data` do not increment a version, so each weight is also sampled, through a shared view.
        arrays = (weight.detach().reshape(-1).view(torch.uint8).numpy() for weight in model.parameters())
        self._views = [array[:: (len(array) // _SAMPLE_BYTES) | 1] for array in arrays]
        self._samples = np.concatenate(self._views)

    def has_changed(self) -> bool:
        return self._get_versions() != self._versions or not np.array_equal(np.concatenate(self._views), self._samples)

    def _get_versions(self) -> list[tuple[int, int]]:
        weights = self._model.parameters()
        return [(weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in weights]
