"""Identify a predictor, so that a resumed or distributed run never mixes the predictions of two models."""

import hashlib
import json
from functools import partial
from typing import Any

from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.inference.predictor import BasePredictor


def compute_fingerprint(predict: Predictor) -> str:
    """Hash a pipeline's weights, config, vocabulary, backend and parameters, and the model that it routes to.

    Any other predictor is identified by its `fingerprint` attribute, or else by its qualified name.
    """
    return hashlib.sha256(json.dumps(_describe_predictor(predict), sort_keys=True, default=str).encode()).hexdigest()


def _describe_predictor(predict: Any) -> Any:
    if isinstance(predict, partial):
        return [_describe_predictor(predict.func), predict.keywords]
    if hasattr(predict, "num_processes"):
        return _describe_predictor(predict.local_predictor)
    if not isinstance(predict, BasePredictor):
        return getattr(predict, "fingerprint", None) or getattr(predict, "__qualname__", type(predict).__qualname__)
    # The routed model's files identify it, including its encoder's revision, without a download.
    routed_hash = hashlib.sha256()
    for path in sorted(predict.router.directory.rglob("*")) if predict.router else ():
        if path.suffix in (".json", ".safetensors"):
            routed_hash.update(path.read_bytes())
    model = getattr(predict, "fingerprint", None) or _describe_pipeline_model(predict)
    return [model, routed_hash.hexdigest(), predict.task, predict.backend, predict.default_parameters]


def _describe_pipeline_model(pipeline: Any) -> list[Any]:
    from hf_absa.base.weights import hash_weights

    # Moving a model to another directory must not change its fingerprint.
    config = {key: value for key, value in pipeline.model.config.to_dict().items() if key != "_name_or_path"}
    vocabulary = None if pipeline.tokenizer is None else pipeline.tokenizer.get_vocab()
    return [hash_weights(pipeline.model), config, vocabulary, pipeline.device.type]
