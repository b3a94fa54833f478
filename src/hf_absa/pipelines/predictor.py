"""The prediction loop under PyTorch's inference mode."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch

from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import BaseProcessor
from hf_absa.inference.prediction import run_prediction
from hf_absa.schema import TASKS, SentimentTuple


def predict_inputs(
    model: AbsaModel | OnnxModel,
    processor: BaseProcessor,
    inputs: Sequence[Any],
    *,
    task: str | None = None,
    dataset: str | None = None,
    **options: Any,
) -> list[list[SentimentTuple]]:
    """Return one list of tuples per input, which is a text, or an `AspectRequest` for a task with given aspects."""
    processor = processor.with_task(task, dataset)
    # For extraction, `map_batches` selects the precision.
    is_classification = TASKS[processor.task].has_given_aspects
    precision = model.use_half_precision() if is_classification and not isinstance(model, OnnxModel) else nullcontext()
    with torch.inference_mode(), precision:
        return run_prediction(model, processor, inputs, **options)
