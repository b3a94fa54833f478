"""SpanPair's processor, which adds labels and PyTorch tensors to `SpanPairTextProcessor`."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.base.aspect_processing import AspectProcessor
from hf_absa.base.processing import AbsaProcessor, AnnotationScheme, Feature, LabelledDataset
from hf_absa.inference.methods.span_pair.decoding import encode_span
from hf_absa.inference.methods.span_pair.processing import SpanPairTextProcessor, collate_words
from hf_absa.models.span_pair.configuration import SpanPairConfig
from hf_absa.schema import DIMENSIONS, KINDS, POLARITIES, TASKS, TERMS, Example, WordTuple


class SpanPairProcessor(SpanPairTextProcessor, AbsaProcessor, AspectProcessor):
    config: SpanPairConfig

    def learn_config(
        self,
        model: PreTrainedModel,
        train: Sequence[LabelledDataset],
        validation: Sequence[LabelledDataset],
        arguments: Any,
    ) -> dict[str, Any]:
        names = defaultdict(list, self.config.task_categories or {})
        for dataset in train:
            if dataset.categories:
                names[dataset.task] = sorted({*names[dataset.task], *dataset.categories})
        return {"task_categories": dict(names)} if names else {}

    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        if not TASKS[self.task].has_given_aspects:
            features = super().build_training_features(examples, annotation_scheme)
            return [feature | {"task": self.task} for feature in features]
        labels = defaultdict(list)
        for query, item in self.build_labelled_queries(examples):
            words, span = self._locate_query(query)
            elements = {name: item[name] for name in TASKS[self.task].elements[1:]}
            labels[words].append(WordTuple(span, None, None)._replace(**elements))
        metadata = {"annotation_scheme": AnnotationScheme(), "task": self.task}
        return [feature | metadata | {"labels": labels[feature["words"]]} for feature in self.featurize(list(labels))]

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        word_inputs = {name: torch.from_numpy(value) for name, value in collate_words(features).items()}
        batch = super().collate(features) | word_inputs
        return batch | self._collate_labels(features) if "labels" in features[0] else batch

    def _collate_labels(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        labels = [label for feature in features for label in feature["labels"]]
        polarities = {name: index for index, name in enumerate(POLARITIES)}
        rows = [
            (index, *encode_span(label.aspect), *encode_span(label.opinion), polarities.get(label.polarity, -1))
            for index, feature in enumerate(features)
            for label in feature["labels"]
        ]
        schemes, tasks = ([feature[key] for feature in features] for key in ("annotation_scheme", "task"))
        categories = {task: set(self.get_categories(task).values()) for task in set(tasks)}
        terms = [() if TASKS[task].has_given_aspects else TASKS[task].elements for task in tasks]
        points = [[getattr(label, name) or math.nan for name in DIMENSIONS] for label in labels]
        return {
            "labels": torch.tensor(rows, dtype=torch.long).view(-1, 6),
            "label_weights": torch.tensor([label.score for label in labels]),
            "label_categories": _encode_multi_hot([[label.category] for label in labels], self.config.categories),
            "label_dimensions": torch.tensor(points, dtype=torch.float).view(-1, len(DIMENSIONS)),
            "label_kinds": _encode_multi_hot([[label.kind] for label in labels], KINDS),
            "implicit_labelled": _encode_multi_hot([scheme.implicit_terms for scheme in schemes], TERMS),
            "terms_labelled": _encode_multi_hot(terms, TERMS),
            "categories_labelled": _encode_multi_hot([categories[task] for task in tasks], self.config.categories),
            "relaxed_boundaries": torch.tensor([scheme.loose_borders for scheme in schemes]),
        }

    def run_model(
        self, model: Any, features: Sequence[Feature], given_aspects: np.ndarray | None = None
    ) -> Mapping[str, Any]:
        if isinstance(model, OnnxModel):
            return super().run_model(model, features, given_aspects)
        inputs = self.collate(features)
        if given_aspects is not None:
            inputs["given_aspects"] = torch.from_numpy(given_aspects)
        output = model(**{name: value.to(model.device) for name, value in inputs.items()})
        fields = {name: value.detach().cpu() for name, value in output.items() if name != "span_logits"}
        return {name: value.float() if value.is_floating_point() else value for name, value in fields.items()}


def _encode_multi_hot(rows: Sequence[Container[str]], names: Sequence[str]) -> Tensor:
    flags = [[name in row for name in names] for row in rows]
    return torch.tensor(flags, dtype=torch.bool).view(len(rows), len(names))
