"""The processor base classes, which convert text and labels to tensors, and model output to tuples."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_absa.base.configuration import AbsaConfig
from hf_absa.batching import split_batches
from hf_absa.inference.processing import Feature, SegmentProcessor, TextProcessor
from hf_absa.layers.padding import pad_inputs
from hf_absa.schema import DIMENSIONS, TASKS, TERMS, Example, SentimentTuple, WordTuple, get_term_span
from hf_absa.text.segments import Segment

#: The maximum number of padded tokens per inference batch. On a CPU, larger batches use more memory and are no faster.
_CPU_BATCH_TOKENS, _ACCELERATOR_BATCH_TOKENS = 4096, 16384


@dataclass(frozen=True)
class AnnotationScheme:
    """The conventions that a dataset's labels follow.

    Args:
        implicit_terms: The terms that are labelled when implicit. For other terms, a missing label is not a negative.
        loose_borders: Opinion boundaries differ from the target dataset's, so a sub-span may replace a labelled span.
    """

    implicit_terms: tuple[str, ...] = ()
    loose_borders: bool = False


class LabelledDataset(NamedTuple):
    """A training or validation split, under its public name. `categories` are those of the full training split."""

    name: str
    task: str
    examples: list[Example]
    annotation_scheme: AnnotationScheme = AnnotationScheme()
    categories: tuple[str, ...] = ()


class BaseProcessor(TextProcessor, ABC):
    """Converts between text and tensors for one task. A method subclasses `AbsaProcessor` or `AspectProcessor`."""

    config: AbsaConfig
    tokenizer: PreTrainedTokenizerBase

    def learn_config(
        self,
        model: PreTrainedModel,
        train: Sequence[LabelledDataset],
        validation: Sequence[LabelledDataset],
        arguments: Any,
    ) -> dict[str, Any]:
        """Return the config fields that are derived from the data before training, as JSON values.

        `arguments` are the run's `TrainingArguments`, which give the device, precision, seed and output directory.
        """
        return {}

    def start_epoch(self, model: PreTrainedModel, features: Sequence[Feature], epoch: int, seed: int) -> None:
        """Update the training features in place, if they depend on the model or the epoch."""

    def finish_config(
        self,
        model: PreTrainedModel,
        train: Sequence[LabelledDataset],
        validation: Sequence[LabelledDataset],
        arguments: Any,
    ) -> dict[str, Any]:
        """Return the config fields that are selected with the trained model. Arguments are as in `learn_config`."""
        return {}

    @abstractmethod
    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        """Return the features that `collate` turns into a batch with labels."""

    def collate(self, features: Sequence[Feature]) -> dict[str, Tensor]:
        """Return the model's keyword arguments. A subclass adds its inputs, and labels if the features have any."""
        return pad_inputs(features, self.pad_token_id)


class AbsaProcessor(BaseProcessor, SegmentProcessor):
    """The processor of a method that extracts tuples, one segment at a time."""

    def build_training_features(
        self, examples: Sequence[Example], annotation_scheme: AnnotationScheme
    ) -> list[Feature]:
        """Return one feature per segment, even without tuples, with its `labels` and their `annotation_scheme`."""
        pairs = [(segment, example["tuples"]) for example in examples for segment in self.segment(example["text"])]
        features = self.featurize([segment.words for segment, _ in pairs])
        labels = (align_tuples(segment, tuples, annotation_scheme, self.task) for segment, tuples in pairs)
        return [
            feature | {"labels": segment_labels, "annotation_scheme": annotation_scheme}
            for feature, segment_labels in zip(features, labels, strict=True)
        ]

    def predict(self, model: PreTrainedModel, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        """Return the tuples of one batch. A method that needs several passes overrides this."""
        inputs = {name: value.to(model.device) for name, value in self.collate(features).items()}
        return self.decode(model(**inputs), features, threshold)

    @abstractmethod
    def decode(self, output: Any, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        """Return the tuples of each feature. Those that score below `threshold` may be omitted."""


def align_tuples(
    segment: Segment, tuples: Sequence[SentimentTuple], annotation_scheme: AnnotationScheme, task: str = "aste"
) -> list[WordTuple]:
    """Convert the tuples inside `segment` to word spans. A `score`, as in model-labelled data, is kept as a soft label.

    If `annotation_scheme` labels implicit aspects, an aspect outside `segment` becomes implicit.
    """
    elements = TASKS[task].elements
    aligned = []
    for item in tuples:
        spans = [get_term_span(item, term) if term in elements else None for term in TERMS]
        aspect, opinion = (span and segment.get_word_span(span) for span in spans)
        if spans[1] and not opinion:
            continue
        if spans[0] and not aspect and not (opinion and "aspect" in annotation_scheme.implicit_terms):
            continue
        score = item.get("score")
        labels = {name: item.get(name) for name in ("category", *DIMENSIONS) if name in elements}
        labels["kind"] = item.get("kind")
        aligned.append(WordTuple(aspect, opinion, item.get("polarity"), 1.0 if score is None else score, **labels))
    return list(dict.fromkeys(aligned))


def batch_by_length(
    features: Iterable[Feature], device_type: str, max_rows: int | None = None
) -> Iterator[list[Feature]]:
    """Yield the features in ascending order of length, in batches within the padded token limit of `device_type`."""
    max_tokens = _CPU_BATCH_TOKENS if device_type == "cpu" else _ACCELERATOR_BATCH_TOKENS
    return split_batches(
        sorted(features, key=lambda feature: len(feature["input_ids"])),
        lambda feature: len(feature["input_ids"]),
        lambda batch, _, length: len(batch) == max_rows or (len(batch) + 1) * length > max_tokens,
    )
