"""The pipeline base class, which dispatches to the subclass of the loaded model's method."""

import os
from functools import partial
from typing import Any, ClassVar

import torch
from huggingface_hub import CommitInfo
from transformers import AutoModel, Pipeline, PreTrainedTokenizerBase

from hf_absa.base.encoders import is_complete_tokenizer, load_config, load_tokenizer
from hf_absa.base.modeling import AbsaModel
from hf_absa.bundle import DEFAULT_MODEL, bundled, get_default_model_path
from hf_absa.devices import resolve_device
from hf_absa.errors import InvalidValueError
from hf_absa.inference.predictor import BasePredictor
from hf_absa.inference.projection import resolve_model_task
from hf_absa.inference.routing import LanguageRouter
from hf_absa.pipelines.backend_selection import WeightSnapshot, select_backend
from hf_absa.pipelines.predictor import predict_inputs
from hf_absa.pipelines.serialization import SerializedModel
from hf_absa.schema import SentimentTuple

_MODEL_OPTIONS = ("tokenizer", "task", "backend", "device", "dtype")
_IMPORTING_PROCESS_ID = os.getpid()


class AbsaPipeline(BasePredictor, Pipeline):
    """Extracts sentiment tuples from texts, or classifies their given aspects.

    ```python
    aste = pipeline("aste")
    aste("The screen is sharp.")     # a list of tuples
    aste(texts)                      # a list, column or other sized collection: one list of tuples per text
    aste(text for text in texts)     # an iterator: the same, lazily

    asc = pipeline("asc", model=directory)
    asc({"text": text, "aspects": ["pasta", (18, 24)]})    # one tuple per aspect; or a collection of such rows
    ```

    If no model is named, each text is routed to the bundled model for its language, and `model` is the English one.

    Args:
        backend: `"torch"`, in half precision on a CUDA GPU, or `"onnx"`, in int8 on the CPU. The default is the
            fastest that can run the model. `model` is the trainable PyTorch model on both.

    Parameters of the constructor or of a call:
        implicit: Also return tuples whose aspect or opinion is `None`. On by default for `tasd`, `asqp` and `acos`.
        threshold: The minimum score of a returned tuple. The default is `config.threshold`.
        aspects: For `asc` and `dimasr`, which take neither of the above: the aspects of inputs that have none.
        batch_size: The maximum number of sentences per batch. By default, only the token count is limited.
        dataset: The training dataset whose conventions to follow, if the method distinguishes them.

    Raises:
        TypeError: If an input has an unsupported type, or a parameter is unknown.
        ValueError: If a value is out of range, or the model was not trained for the task.
    """

    _load_tokenizer = None  # Optional, since a checkpoint may use its encoder's. `pipeline()` then hides load errors.
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    #: Each method's pipeline class, by model type.
    classes: ClassVar[dict[str, type["AbsaPipeline"]]] = {}
    #: The constructor's other keyword arguments, such as a method's `llm`, which unpickling passes again.
    _options: dict[str, Any]

    def __new__(cls, model: AbsaModel | None = None, *args: Any, **kwargs: Any) -> "AbsaPipeline":
        is_dispatched = cls is AbsaPipeline and isinstance(model, AbsaModel)
        pipeline = super().__new__(cls.classes.get(model.config.model_type, cls) if model and is_dispatched else cls)
        pipeline._options = {name: value for name, value in kwargs.items() if name not in _MODEL_OPTIONS}
        return pipeline

    def __init__(
        self,
        model: AbsaModel,
        tokenizer: PreTrainedTokenizerBase | None = None,
        task: str = "",
        backend: str | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(model, AbsaModel):
            raise InvalidValueError(f"{type(model).__name__} is not an hf_absa model. Train it first.")
        task = task or model.config.tasks[0]
        model_task = resolve_model_task(task, model.config.tasks)
        if model.needs_tokenizer and not is_complete_tokenizer(tokenizer):
            # If the checkpoint's tokenizer is missing or corrupt, this raises with the cause.
            tokenizer = load_tokenizer(model.name_or_path, model.config)
            if not model.config.uses_encoder_tokenizer:
                raise InvalidValueError("The tokenizer is missing or failed to load. Pass a loaded `tokenizer`.")
        model.tokenizer = tokenizer
        if not hasattr(model, "hf_device_map"):
            if backend == "onnx" and kwargs.get("device") is None:
                kwargs["device"] = "cpu"
            # Inside a process group, `Pipeline` ignores `device` and uses the model's, so the model is moved here.
            is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
            if is_distributed and (kwargs.get("device") is not None or model.device.type == "cpu"):
                model.to(resolve_device(kwargs.get("device")))
        # `pipeline()` forwards this loading option, which `Pipeline` would treat as a call parameter.
        local_files_only = kwargs.pop("local_files_only", False)
        super().__init__(model.eval(), tokenizer=tokenizer, task=task, **kwargs)
        if "batch_size" in kwargs:  # `Pipeline` consumes it before it calls `_sanitize_parameters`.
            self.default_parameters = self.default_parameters | {"batch_size": kwargs["batch_size"]}
        self._requested_backend = backend
        self._set_backend(backend)
        self.text_processor = model.processor_class(model.config, tokenizer).with_task(model_task)
        self.text_processor.device = self.device
        if model.name_or_path == get_default_model_path():
            # A pipeline that is later given this model object has a named model, and must not route.
            model.name_or_path = model.config.name_or_path = str(bundled(DEFAULT_MODEL))
            load_options = {"dtype": model.dtype, "local_files_only": local_files_only}
            options = {"task": task, "backend": backend, "device": self.device}
            self.router = LanguageRouter(
                model.config, model_task, partial(_load_routed_pipeline, load_options, options)
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the current weights and the constructor's arguments. Calls do not change the result."""
        options = self._options | self.default_parameters
        is_stale = self._weight_snapshot and self._weight_snapshot.has_changed()
        backend = (self._requested_backend or "torch") if is_stale else self.backend
        options |= {"tokenizer": self.tokenizer, "task": self.task, "backend": backend, "device": str(self.device)}
        return _restore_pipeline, (type(self), SerializedModel.from_model(self.model), bool(self.router), options)

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        # `Pipeline.__init__` calls this once, with the keyword arguments that it does not consume.
        self.default_parameters = self._validate_parameters(parameters)
        return {}, parameters, {}

    # `Pipeline`'s three steps handle one input at a time. Here, `_forward` alone sorts and batches across inputs.
    def preprocess(self, texts: list[str]) -> list[str]:
        return texts

    def _forward(self, texts: list[Any], **parameters: Any) -> list[list[SentimentTuple]]:
        return self._predict_chunk(texts, **parameters)

    def _run_model(self, texts: list[Any], **parameters: Any) -> list[list[SentimentTuple]]:
        if self._weight_snapshot and self._weight_snapshot.has_changed():
            # Exporting after each training step would be slow and fill the cache, so it is done only on request.
            self._set_backend(self._requested_backend or "torch")
        with self.device_placement():
            return predict_inputs(self.runner, self.text_processor, texts, **parameters)

    def _set_backend(self, backend: str | None) -> None:
        self.backend, self.runner = select_backend(self.model, backend)
        self._weight_snapshot = None if self.runner is self.model else WeightSnapshot(self.model)

    @property
    def uses_dataset(self) -> bool:
        return self.model.processor_class.uses_dataset

    def postprocess(self, results: list[list[SentimentTuple]]) -> list[list[SentimentTuple]]:
        return results

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Write a full checkpoint with its tokenizer, which loads offline. `kwargs` are passed to the model's method.

        `Pipeline.save_pretrained` also writes `custom_pipelines`, which makes each load require `trust_remote_code`.
        """
        os.makedirs(save_directory, exist_ok=True)
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload the weights, the tokenizer and a model card in one commit. See `AbsaModel.push_to_hub`."""
        return self.model.push_to_hub(repo_id, tokenizer=self.tokenizer, **options)


def _load_routed_pipeline(load_options: dict[str, Any], options: dict[str, Any], source: str) -> AbsaPipeline:
    config = load_config(source)
    model = AutoModel.from_pretrained(source, config=config, trust_remote_code=False, **load_options)
    return AbsaPipeline(model, load_tokenizer(source, config), **options)


def _restore_pipeline(
    pipeline_class: type[AbsaPipeline], serialized: SerializedModel, has_router: bool, options: dict[str, Any]
) -> AbsaPipeline:
    if os.getpid() != _IMPORTING_PROCESS_ID:
        # `Dataset.map` forks. A child that uses OpenMP threads deadlocks if its parent has used them.
        torch.set_num_threads(1)
    model = serialized.restore_model()
    model.name_or_path = get_default_model_path() if has_router else ""
    return pipeline_class(model, **options)
