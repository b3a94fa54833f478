"""The data of one run: its evaluation datasets, and its training datasets without any evaluation sentence."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from hf_absa.base.processing import AnnotationScheme, BaseProcessor, Feature, LabelledDataset
from hf_absa.data.benchmarks import load_benchmark
from hf_absa.data.catalog import get_benchmark_task
from hf_absa.data.decontamination import HeldOutSentences
from hf_absa.data.examples import find_implicit_terms, select_usable_examples
from hf_absa.data.splits import split_by_text_hash
from hf_absa.errors import InvalidValueError
from hf_absa.evaluation.scoring import EvaluationDataset
from hf_absa.schema import TASKS, TERMS, Example
from hf_absa.text.languages import detect_language
from hf_absa.training.records import get_public_name
from hf_absa.training.settings import Settings, Source

_LANGUAGE_SAMPLE_SIZE = 1000
_MIN_LANGUAGE_FRACTION = 0.02


class Corpus:
    """The datasets that `settings` names. `removed_counts[name, split]` counts the sentences removed as leaks."""

    def __init__(self, settings: Settings) -> None:
        stages = settings.resolve_stages()
        sources = [source for stage in stages for source in stage.train]
        self._sources = {source.name: source for source in sources}
        self.tasks = _resolve_tasks(sources + settings.validation + settings.test, settings.task)
        self._splits = {name: _load_splits(name, settings.resplit) for name in self.tasks}
        self.test = [self._make_evaluation_dataset(source, "test") for source in settings.test]
        validation = [self._make_evaluation_dataset(source, "validation") for source in settings.validation]
        # A dataset that is used only for validation, or only for testing, still has both splits excluded from training.
        test_texts, validation_texts = (
            [text for dataset in datasets for text in dataset.texts]
            + [row["text"] for dataset in validation + self.test for row in self._splits[dataset.name].get(split, ())]
            for datasets, split in ((self.test, "test"), (validation, "validation"))
        )
        test_sentences, self.held_out = HeldOutSentences(test_texts), HeldOutSentences(test_texts + validation_texts)

        self.removed_counts: dict[tuple[str, str], int] = {}
        # One dataset's validation split can contain another's test sentences, which must not influence selection.
        self.validation = [
            dataset._replace(examples=self._decontaminate(dataset.name, "validation", test_sentences))
            for dataset in validation
        ]
        self.train = {name: self._decontaminate(name, "train", self.held_out) for name in self._sources}
        # The label inventory is part of a task's definition, so it is computed before subsampling.
        self.implicit_terms = {name: find_implicit_terms(rows, self.tasks[name]) for name, rows in self.train.items()}
        self.categories = {name: self._find_categories(name) for name in self.train}
        if settings.train_fraction < 1:
            for name in {source.name for source in stages[-1].train}:
                row_count = max(1, round(settings.train_fraction * len(self.train[name])))
                self.train[name] = random.Random(settings.seed).sample(self.train[name], row_count)

    @property
    def primary_task(self) -> str:
        """The task of the first validation dataset, or else of the first training dataset."""
        return self.validation[0].task if self.validation else self.tasks[next(iter(self.train))]

    def config_fields(self) -> dict[str, Any]:
        """Return the fields of a model's config that the data determines."""
        tasks = [self.tasks[name] for name in self.train]
        all_terms = self._get_implicit_terms(tasks)
        # The category of an implicit tuple is learned only from the datasets of that task.
        by_task = {task: self._get_implicit_terms([task]) for task in tasks if "category" in TASKS[task].elements}
        return {
            "tasks": list(dict.fromkeys([self.primary_task, *tasks])),
            "implicit_terms": all_terms,
            "task_implicit_terms": {task: terms for task, terms in by_task.items() if terms != all_terms} or None,
            "categories": sorted({category for names in self.categories.values() for category in names}),
        }

    def detect_languages(self) -> set[str]:
        """Return the languages that make up at least `_MIN_LANGUAGE_FRACTION` of a sample of any training dataset."""
        languages = set()
        for rows in self.train.values():
            sample = random.Random(0).sample(rows, min(len(rows), _LANGUAGE_SAMPLE_SIZE))
            counts = Counter(filter(None, (detect_language(row["text"]) for row in sample)))
            languages |= {name for name, count in counts.items() if count >= _MIN_LANGUAGE_FRACTION * len(sample)}
        return languages

    def validate_evaluation_tasks(self, inherited_tasks: Sequence[str], out_of_domain: Sequence[str]) -> None:
        """Raise if an evaluation task is neither trained nor inherited from the initial checkpoint."""
        for dataset in self.validation + self.test:
            if dataset.task not in (*inherited_tasks, *(self.tasks[name] for name in self.train)):
                raise InvalidValueError(f"{dataset.name} has the task {dataset.task}, but no training dataset does.")
        if out_of_domain and {self.primary_task, *(self.tasks[name] for name in out_of_domain)} != {"aste"}:
            raise InvalidValueError(
                "`unseen` requires the task aste for its datasets and the first validation dataset."
            )

    def validate_subtasks(self, subtasks: Sequence[Sequence[str]]) -> None:
        """Raise if `subtasks` has an element that the task of an evaluation dataset does not extract."""
        for dataset in self.validation + self.test:
            elements = () if dataset.has_given_aspects else TASKS[dataset.task].elements
            if missing := {element for subtask in subtasks for element in subtask} - set(elements):
                raise InvalidValueError(f"`subtasks` has {min(missing)}, which {dataset.task} does not extract.")

    def labelled_sets(self) -> tuple[list[LabelledDataset], list[LabelledDataset]]:
        """Return the training datasets of all stages, and the validation datasets."""
        train = []
        for name, rows in self.train.items():
            scheme = AnnotationScheme(self.implicit_terms[name], self._sources[name].loose_borders)
            train.append(LabelledDataset(get_public_name(name), self.tasks[name], rows, scheme, self.categories[name]))
        return train, [
            LabelledDataset(get_public_name(data.name), data.task, data.examples) for data in self.validation
        ]

    def build_features(self, sources: list[Source], processor: BaseProcessor, seed: int) -> list[Feature]:
        """Return the features of one epoch, with each of `sources` repeated or subsampled by its `weight`."""
        pool: list[Feature] = []
        for source in sources:
            scheme = AnnotationScheme(self.implicit_terms[source.name], source.loose_borders)
            task_processor = processor.with_task(self.tasks[source.name], get_public_name(source.name))
            features = task_processor.build_training_features(self.train[source.name], scheme)
            repeat_count, sample_size = divmod(round(source.weight * len(features)), len(features))
            pool += features * repeat_count + random.Random(seed).sample(features, sample_size)
        return pool

    def _get_implicit_terms(self, tasks: Sequence[str]) -> list[str]:
        labelled = {term for name, terms in self.implicit_terms.items() if self.tasks[name] in tasks for term in terms}
        return [term for term in TERMS if term in labelled]

    def _find_categories(self, name: str) -> tuple[str, ...]:
        examples = self._get_split(name, "train") if "category" in TASKS[self.tasks[name]].elements else []
        return tuple(sorted({item["category"] for example in examples for item in example["tuples"]}))

    def _get_split(self, name: str, split: str) -> list[Example]:
        splits = self._splits[name]
        if list(splits) == ["train"]:  # A single file serves as any split.
            split = "train"
        if split not in splits:
            raise InvalidValueError(f"{name} has no {split} split, only {', '.join(splits)}.")
        return select_usable_examples(splits[split], name, self.tasks[name])

    def _make_evaluation_dataset(self, source: Source, split: str) -> EvaluationDataset:
        name, task = source.name, self.tasks[source.name]
        if source.feedback and task != "aste":
            raise InvalidValueError(f"`feedback` scoring requires the task aste, but {name} has the task {task}.")
        examples = self._get_split(name, split)
        public_name = get_public_name(name) if name in self._sources else None
        return EvaluationDataset(
            name, examples, source.loose_borders, task, public_name, source.feedback, source.weight
        )

    def _decontaminate(self, name: str, split: str, held_out: HeldOutSentences) -> list[Example]:
        rows, self.removed_counts[name, split] = held_out.remove_from(self._get_split(name, split), f"{name} {split}")
        rows = select_usable_examples(rows, name, self.tasks[name])
        if not any(row["text"].strip() for row in rows):
            raise InvalidValueError(f"No {split} text of {name} remains after the evaluation sentences are removed.")
        return rows


def _resolve_tasks(sources: list[Source], default_task: str | None) -> dict[str, str]:
    tasks: dict[str, str] = {}
    for source in sources:
        if source.task and tasks.setdefault(source.name, source.task) != source.task:
            raise InvalidValueError(f"{source.name} is listed with two tasks, {tasks[source.name]} and {source.task}.")
    return {
        source.name: tasks.get(source.name) or default_task or get_benchmark_task(source.name) for source in sources
    }


def _load_splits(name: str, validation_fraction: float | None) -> dict[str, list[Example]]:
    splits = {split: rows.to_list() for split, rows in load_benchmark(name).items()}
    if validation_fraction and {"train", "validation"} <= splits.keys():
        splits |= split_by_text_hash(splits["train"] + splits["validation"], validation_fraction, across_datasets=True)
    return splits
