"""The predictor of a model that runs entirely on ONNX Runtime."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.inference.model_cache import ExportedModel
from hf_absa.inference.prediction import run_prediction
from hf_absa.inference.predictor import BasePredictor
from hf_absa.inference.projection import resolve_model_task
from hf_absa.schema import SentimentTuple


class OnnxPredictor(BasePredictor):
    """Takes the inputs and parameters of `AbsaPipeline`, and returns the results of its `"onnx"` backend.

    Args:
        exported: The model.
        task: One that the model supports.
        reload: A picklable function that loads this predictor again. The pickle contains it instead of the weights.
    """

    backend = "onnx"

    def __init__(self, exported: ExportedModel, task: str, reload: Callable[[], BasePredictor]) -> None:
        self.model, self.task, self.fingerprint = exported.model, task, exported.fingerprint
        self.default_parameters = {}
        self._reload = reload
        config = self.model.config
        processor_class = import_module(f"hf_absa.inference.methods.{config.model_type}").Processor
        model_task = resolve_model_task(task, config.tasks)
        self.text_processor = processor_class(config, exported.tokenizer).with_task(model_task)

    def _run_model(self, texts: list[Any], **parameters: Any) -> list[list[SentimentTuple]]:
        return run_prediction(self.model, self.text_processor, texts, **parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_predictor, (self._reload, self.fingerprint)


def _restore_predictor(reload: Callable[[], BasePredictor], fingerprint: str) -> BasePredictor:
    predictor = reload()
    if getattr(predictor, "fingerprint", None) != fingerprint:
        raise InvalidValueError("The model's files or the installed libraries differ from those that were pickled.")
    return predictor
