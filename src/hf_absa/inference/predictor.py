"""The call interface of pipelines and of predictors without PyTorch: validation, chunking and routing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sized
from functools import partial
from typing import Any, ClassVar

from hf_absa.batching import map_by_key
from hf_absa.bundle import MULTILINGUAL_MODEL
from hf_absa.errors import InvalidValueError
from hf_absa.inference.inputs import split_chunks, validate_collection, validate_requests, validate_texts
from hf_absa.inference.projection import project_tuples
from hf_absa.inference.routing import LanguageRouter
from hf_absa.schema import TASKS, SentimentTuple
from hf_absa.text.languages import detect_language


class BasePredictor(ABC):
    """Maps inputs to tuples. `AbsaPipeline` documents the inputs and the parameters."""

    #: The names of method-specific parameters, which are passed to the processor's `predict` or `judge`.
    method_parameters: ClassVar[tuple[str, ...]] = ()
    #: The call parameters that were given to the constructor.
    default_parameters: dict[str, Any]
    task: str
    backend: str
    model: Any
    #: Its task differs from `task` if that is a projection.
    text_processor: Any
    router: LanguageRouter | None = None

    @property
    def uses_dataset(self) -> bool:
        return False

    def _validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        task_parameters = ("aspects",) if TASKS[self.task].has_given_aspects else ("implicit", "threshold")
        supported = (*task_parameters, "batch_size", *self.method_parameters)
        supported += ("dataset",) if self.uses_dataset else ()
        if unknown := sorted(set(parameters) - set(supported)):
            raise TypeError(f"Unknown parameter {', '.join(unknown)}. This pipeline takes {', '.join(supported)}.")
        if parameters.get("implicit") and not self.model.config.implicit_terms:
            raise InvalidValueError("`implicit=True` needs a model that was trained on implicit terms.")
        if not 0 <= (parameters.get("threshold") or 0) <= 1:
            raise InvalidValueError(f"`threshold` must be from 0 to 1, not {parameters['threshold']!r}.")
        return parameters

    def __call__(self, inputs: Any, *, route: str | None = None, **parameters: Any) -> Any:
        """Predict tuples. A caller that has detected the language may pass `route`, from `router.select_model`."""
        parameters = {"route": route} | self.default_parameters | self._validate_parameters(parameters)
        has_aspects = TASKS[self.task].has_given_aspects
        aspects = parameters.pop("aspects", None)
        validate: Any = partial(validate_requests, default_aspects=aspects) if has_aspects else validate_texts
        if isinstance(inputs, str) or (has_aspects and isinstance(inputs, Mapping)):
            return self._predict_chunk(list(validate([inputs])), **parameters)[0]
        if has_aspects and hasattr(inputs, "columns") and hasattr(inputs, "to_dict"):
            inputs = inputs.to_dict("records")
        if not (has_aspects and hasattr(inputs, "column_names")):
            validate_collection(inputs)
        if isinstance(inputs, Sized):
            # Validate every input first, so that an invalid one fails before any prediction runs.
            return list(self._predict_stream(list(validate(inputs)), parameters))
        return self._predict_stream(validate(inputs), parameters)

    def _predict_stream(self, texts: Any, parameters: dict[str, Any]) -> Iterator[list[SentimentTuple]]:
        for chunk in split_chunks(texts):
            yield from self._predict_chunk(chunk, **parameters)

    def _predict_chunk(
        self, texts: list[Any], route: str | None = None, **parameters: Any
    ) -> list[list[SentimentTuple]]:
        if self.router is None:
            return self._predict_route(None, texts, **parameters)
        strings = (text if isinstance(text, str) else text.text for text in texts)
        routes = [route or self.router.select_model(detect_language(text)) for text in strings]
        return map_by_key(partial(self._predict_route, **parameters), routes, texts)

    def _predict_route(self, route: str | None, texts: list[Any], **parameters: Any) -> list[list[SentimentTuple]]:
        target = self.router.multilingual_pipeline if self.router and route == MULTILINGUAL_MODEL else self
        results = target._run_model(texts, **parameters)
        is_projection = target.text_processor.task != self.task
        return [project_tuples(tuples, self.task) for tuples in results] if is_projection else results

    @abstractmethod
    def _run_model(self, texts: list[Any], **parameters: Any) -> list[list[SentimentTuple]]:
        """Return the tuples of validated inputs, for the processor's task."""
