"""`train`: fine-tune a model on a user's labels, and compare it with the initial model on held-out texts."""

import json
import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from transformers import MODEL_MAPPING, AutoConfig, PreTrainedConfig

from hf_absa.base.encoders import load_config
from hf_absa.base.modeling import AbsaModel
from hf_absa.bundle import DEFAULT_INITIAL_MODEL, bundled
from hf_absa.data.decontamination import HeldOutSentences
from hf_absa.data.examples import select_usable_examples
from hf_absa.data.loading import read_labels
from hf_absa.data.validation import Labels
from hf_absa.errors import InvalidValueError
from hf_absa.evaluation.comparison import find_shared_task
from hf_absa.evaluation.prediction import predict_dataset
from hf_absa.evaluation.scoring import THRESHOLDS, EvaluationDataset, Predictions
from hf_absa.files import RunDirectory
from hf_absa.hub.cards import write_card
from hf_absa.loading import resolve_model_path
from hf_absa.schema import Example
from hf_absa.training import recipe
from hf_absa.training.adaptation import Adaptation, compare_with_initial_model
from hf_absa.training.checkpoint_files import move_checkpoint, validate_model_directory
from hf_absa.training.cross_validation import count_sentences, split_folds, tune_threshold
from hf_absa.training.records import get_public_name
from hf_absa.training.replay import build_replay_examples, measure_drift, select_extraction_task
from hf_absa.training.settings import Settings, Source

_BATCH_SIZE = 8
# A higher threshold, tuned on few texts, would drop the tuples in text from other domains.
_MAX_THRESHOLD_WITH_REPLAY = 0.5


def train(
    labels: str | os.PathLike[str] | Labels,
    output: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] = DEFAULT_INITIAL_MODEL,
    task: str | None = None,
    folds: int | None = None,
    seed: int = 1,
    keep_worse: bool = False,
    overwrite: bool = False,
    on_note: Callable[[str], object] = print,
    **settings: Any,
) -> Adaptation:
    """Fine-tune a model on `labels`, and save it. After an interruption, the same call resumes.

    The model is scored on the `validation` split, or else by cross-validation. A `test` split is not used.

    Args:
        labels: A source that `read_labels` accepts, or its result.
        output: The directory for the model.
        start: The initial model: a bundled model's name, or the Hub id or directory of a checkpoint or an encoder.
        task: By default that of the labels.
        folds: How many of the five folds to evaluate. By default enough to hold out 200 sentences.
        seed: The seed for the folds and for training.
        keep_worse: Save the model even if it scores below `start`.
        overwrite: Replace the model's files in `output`, or an unfinished run with other labels or settings.
        on_note: Called with each warning about the labels and each progress message.
        settings: Any recipe settings, such as `epochs` or `learning_rate`.

    Returns:
        The scores before and after. Its `folder` is `None` if the model was not saved.

    Raises:
        InvalidValueError: If the labels or settings are invalid, or differ from those of an unfinished run.
        FileExistsError: If `output` may not be replaced, or another process is writing it.
        TrainingFailed: If training diverges.
    """
    output, start = Path(output).resolve(), os.fspath(start)
    _validate_output_directory(output, overwrite)
    if not isinstance(labels, Labels):
        labels = read_labels(labels)
        for issue in labels.problems:
            on_note(str(issue))
    task = task or labels.task
    examples, validation = _prepare_splits(labels, task, on_note)
    source = resolve_model_path(start)
    config = load_config(source)
    initial_tasks = getattr(config, "tasks", [])
    shared_tasks = find_shared_task(task, initial_tasks)
    fold_indices = [] if validation else split_folds(examples, seed, folds or (None if shared_tasks else 1))
    held_out = validation or [examples[index] for indices in fold_indices for index in indices]
    dataset = EvaluationDataset("held-out", held_out, task=task)
    if not any(dataset.references):
        raise InvalidValueError(f"The held-out texts have no tuple that {task} scores, so no model can be evaluated.")
    values = _choose_schedule(config, task in initial_tasks, count_sentences(examples)) | settings
    values |= {"name": "adapted", "encoder": source, "task": task, "seed": seed, "train": ["labels"]}
    run_settings = Settings.from_values(values | {"checkpoint": "last", "progress": False})
    # A pretrained encoder gets the heads of the bundled models' method.
    model_class = MODEL_MAPPING[type(config if initial_tasks else load_config(str(bundled(DEFAULT_INITIAL_MODEL))))]
    initial_task = select_extraction_task(initial_tasks)

    fingerprint = {"labels": [examples, validation], "settings": [fold_indices, run_settings.model_dump(mode="json")]}
    with _open_run_directory(output, fingerprint, overwrite) as run:
        replay: list[Example] = []
        # Implicit aspects indicate a model for general feedback. A method that conditions on the dataset would
        # transfer nothing from the replay examples.
        uses_dataset = model_class.processor_class.uses_dataset
        if initial_task and not uses_dataset and "aspect" in config.get_implicit_terms(initial_task):
            excluded = HeldOutSentences(example["text"] for example in examples + validation)
            count = max(1, math.floor(run_settings.epochs)) * count_sentences(examples)
            replay = run.load_or_compute(
                "replay", lambda: build_replay_examples(start, initial_task, excluded, count, seed)
            )
        train_model = partial(_train_with_replay, model_class, run_settings, replay, initial_task)

        def predict_fold(number: int, indices: list[int]) -> Predictions:
            on_note(f"Training for cross-validation fold {number} of {len(fold_indices)}.")
            fold = dataset._replace(examples=[examples[index] for index in indices])
            rows = [examples[index] for index in sorted(set(range(len(examples))) - set(indices))]
            rows = HeldOutSentences(fold.texts).remove_from(rows, "train")[0]
            fold_model = train_model(rows, run.path / f"fold-{number}")
            return predict_dataset(str(fold_model), task, fold, threshold=THRESHOLDS[0])

        def train_final_model() -> Path:
            on_note(f"Training on all {len(examples):,} texts.")
            return train_model(examples, run.path / "final")

        directory = train_final_model() if validation else None
        predictions = predict_dataset(str(directory), task, dataset, threshold=THRESHOLDS[0]) if directory else []
        for number, indices in enumerate(fold_indices, 1):
            predictions += run.load_or_compute(f"fold-{number}", partial(predict_fold, number, indices))
            shutil.rmtree(run.path / f"fold-{number}", ignore_errors=True)
        threshold, predictions = tune_threshold(dataset, predictions, _MAX_THRESHOLD_WITH_REPLAY if replay else 1)
        result = compare_with_initial_model(dataset, predictions, start, shared_tasks)
        has_learned_nothing = result.comparison.first is None and not result.comparison.second.value
        if (result.is_worse or has_learned_nothing) and not keep_worse:
            return result

        directory = directory or train_final_model()
        if threshold is not None:
            AutoConfig.from_pretrained(directory, threshold=threshold).save_pretrained(directory)
        result = replace(result, folder=output)
        if initial_task and (adapted_task := select_extraction_task([task, *initial_tasks])):
            result = replace(result, drift=measure_drift((start, initial_task), (str(directory), adapted_task)))
        initial_name = start if source != start and not Path(start).is_dir() else get_public_name(source)
        _record_result(directory, result, initial_name, dataset.score(predictions))
        _validate_output_directory(output, overwrite)
        move_checkpoint(directory, output)
    return result


def _validate_output_directory(output: Path, overwrite: bool) -> None:
    if not output.parent.is_dir():
        raise FileNotFoundError(f"{output}: the directory {output.parent} does not exist.")
    if validate_model_directory(output) and not overwrite:
        raise FileExistsError(
            f"{output} contains a model. Pass `overwrite=True` to replace it, or choose another name."
        )


@contextmanager
def _open_run_directory(output: Path, fingerprint: dict[str, Any], overwrite: bool) -> Iterator[RunDirectory]:
    """Yield the locked state of the run that writes `output`, and delete it if the block succeeds."""
    with RunDirectory(output.with_name(f".{output.name}.unfinished")) as run:
        state = RunDirectory(run.path / "state")
        if state.path.exists() and (changes := run.find_changes(fingerprint)):
            if not overwrite:
                raise InvalidValueError(
                    f"The {' and '.join(changes)} changed since the unfinished run in {run.path}. "
                    "Undo the change to resume it, or pass `overwrite=True` to start again."
                )
            shutil.rmtree(state.path)
        run.save_fingerprint(fingerprint)
        yield state
    shutil.rmtree(run.path)


def _prepare_splits(labels: Labels, task: str, log: Callable[[str], object]) -> tuple[list[Example], list[Example]]:
    """Return the training and validation examples, each without the sentences of the later splits."""
    splits: dict[str, list[Example]] = {}
    later_texts: list[str] = []
    for split in ("test", "validation", "train"):
        examples = select_usable_examples(labels.splits.get(split, []), "the labels", task)
        splits[split], count = HeldOutSentences(later_texts).remove_from(examples, split)
        later_texts += [example["text"] for example in splits[split]]
        if count:
            log(f"Excluded {count:,} {split} sentences that have a duplicate or near duplicate in a later split.")
    if not any(example["tuples"] for example in splits["train"]):
        raise InvalidValueError("The labels have no tuple to train on.")
    return splits["train"], splits["validation"]


def _choose_schedule(config: PreTrainedConfig, is_task_trained: bool, sentence_count: int) -> dict[str, Any]:
    """Return the default settings for the checkpoint or encoder with `config`. New heads need more steps."""
    is_checkpoint = hasattr(config, "encoder_config")
    min_steps, min_epochs = (60, 3) if is_task_trained else (150, 6) if is_checkpoint else (600, 12)
    return {
        "epochs": max(min_epochs, math.ceil(min_steps * _BATCH_SIZE / sentence_count)),
        "batch_size": _BATCH_SIZE,
        "learning_rate": 1.5e-4 if getattr(config, "encoder_config", config).hidden_size < 512 else 3e-5,
        "head_learning_rate": 5e-4 if is_task_trained else 1e-3,
        "freeze_embeddings": True,
    }


def _train_with_replay(
    model_class: type[AbsaModel],
    settings: Settings,
    replay: Sequence[Example],
    replay_task: str | None,
    examples: Sequence[Example],
    directory: Path,
) -> Path:
    """Train on `examples` for `settings.epochs` passes, mixed with `replay`, and return the model's directory."""
    sentence_count = count_sentences(examples)
    # A small dataset is repeated within an epoch, so that more replay examples are used without outnumbering it.
    repeat_count = max(1, min(math.floor(settings.epochs), math.ceil(len(replay) / sentence_count)))
    sources = [Source(name=_write_examples(directory / "labels.jsonl", examples), weight=repeat_count)]
    if replay:
        weight = min(1, repeat_count * sentence_count / len(replay))
        sources.append(
            Source(name=_write_examples(directory / "replay.jsonl", replay), weight=weight, task=replay_task)
        )
    epochs = settings.epochs / repeat_count
    updates = {} if "eval_epochs" in settings.model_fields_set else {"eval_epochs": max(1, round(epochs / 3))}
    return recipe.train(
        model_class,
        settings.model_copy(update={"train": sources, "epochs": epochs, "output_dir": directory, **updates}),
    )


def _write_examples(file: Path, examples: Sequence[Example]) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(example) + "\n" for example in examples), encoding="ascii")
    return str(file)


def _record_result(directory: Path, result: Adaptation, initial_model: str, scores: dict[str, float]) -> None:
    """Write `result` to the config and the model card, without the user's paths or texts."""
    config = AutoConfig.from_pretrained(directory)
    source_names = ("own labels", "general text, model-labelled by the starting model")
    config.training_run |= {
        "command": f"hf-absa train LABELS --from {initial_model} --task {result.task} --output MODEL",
        "encoder": initial_model,
        "threshold": config.threshold,
        "train": dict(zip(source_names, config.training_run["train"].values(), strict=False)),
        "test": {"own labels, held out": scores},
        "notes": f"```text\n{result}\n```",
    }
    config.save_pretrained(directory)
    write_card(directory)
