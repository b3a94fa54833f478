"""The picklable form of a model: its class, config and weights, without the hooks and caches that calls add."""

import json
from typing import NamedTuple, Self

from safetensors.torch import load, save

from hf_absa.base.modeling import AbsaModel


class SerializedModel(NamedTuple):
    """Equal models have equal fields, so the fingerprints that `datasets` computes are reproducible."""

    model_class: type[AbsaModel]
    config: str
    weights: bytes

    @classmethod
    def from_model(cls, model: AbsaModel) -> Self:
        weights, addresses = {}, set()
        for name, weight in model.state_dict().items():
            # safetensors rejects tensors that share memory, as tied embeddings do.
            weights[name] = (weight.clone() if weight.data_ptr() in addresses else weight).contiguous()
            addresses.add(weight.data_ptr())
        return cls(type(model), model.config.to_json_string(use_diff=False), save(weights))

    def restore_model(self) -> AbsaModel:
        config = self.model_class.config_class.from_dict(json.loads(self.config))
        return self.model_class.from_state_dict(config, load(self.weights))
