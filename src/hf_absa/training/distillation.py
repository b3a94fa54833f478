"""Distillation: teacher models label raw text, and a student trains on it before its stages on gold labels."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import Field
from tqdm import tqdm

from hf_absa.base.modeling import AbsaModel
from hf_absa.data.decontamination import make_sentence_key
from hf_absa.data.unlabelled import load_texts
from hf_absa.errors import InvalidValueError
from hf_absa.files import hash_json, write_atomically
from hf_absa.loading import load_pipeline
from hf_absa.pipelines.pipeline import AbsaPipeline
from hf_absa.schema import DIMENSIONS, TASKS, SentimentTuple
from hf_absa.text.sentences import split_sentences
from hf_absa.training import recipe
from hf_absa.training.corpus import Corpus
from hf_absa.training.records import get_public_name
from hf_absa.training.settings import Settings, Source, Stage
from hf_absa.training.stages import build_training_arguments

# Low-confidence tuples are written with their scores, which the student uses as soft labels.
_MIN_SCORE = 0.05


class DistillSettings(Settings):
    teachers: list[str] = Field(min_length=1)
    """Bundled models, Hub ids or directories. Their scores are averaged."""
    texts: list[str] = Field(min_length=1)
    """The text to label: .txt files with one review per line, benchmarks, or corpora such as subjqa/restaurants."""
    distill_stage: Stage = Stage()
    """The stage on the model-labelled sentences, which precedes all `stages`. Its `train` datasets are mixed in."""


def distill(model_class: type[AbsaModel], settings: DistillSettings) -> Path:
    """Label the texts and train the student, resuming an interrupted run, and return the student's directory."""
    corpus = Corpus(settings)
    task = corpus.primary_task
    if TASKS[task].has_given_aspects:
        raise InvalidValueError(f"Teachers cannot label raw text for {task}, which requires given aspects.")
    texts = [text for name in settings.texts for text in load_texts(name)]
    directory = settings.get_run_directory(model_class.config_class.model_type)
    file = directory / f"model-labelled-{hash_json([settings.teachers, task, texts])[:8]}.jsonl"
    with build_training_arguments(settings, directory, 0).main_process_first(local=False):
        if not file.is_file():
            label_texts([load_pipeline(task, name) for name in settings.teachers], texts, file, corpus.held_out)

    sources = [Source(name=str(file), task=task), *(settings.distill_stage.train or ())]
    teachers, corpora = (", ".join(map(get_public_name, names)) for names in (settings.teachers, settings.texts))
    provenance = f"`{file.name}` is the text of {corpora}, model-labelled by {teachers}, whose terms apply too."
    values = {name: getattr(settings, name) for name in Settings.model_fields}
    values["stages"] = [settings.distill_stage.model_copy(update={"train": sources}), *settings.stages]
    values["notes"] = f"{provenance}\n\n{settings.notes}".strip()
    return recipe.train(model_class, Settings(**values))


def label_texts(
    teachers: Sequence[AbsaPipeline],
    texts: Iterable[str],
    output: Path,
    excluded: Container[str] = (),
    explicit_only: bool = False,
) -> int:
    """Write each distinct sentence that is not `excluded` with the teachers' mean scores, and return the row count.

    With `explicit_only`, as in ASTE-V2, omit implicit tuples, and sentences in which no tuple scores at least 0.5.
    """
    sentences = (text[start:end] for text in texts for start, end in split_sentences(text))
    by_key = {make_sentence_key(sentence): sentence for sentence in sentences}
    inputs = [sentence for key, sentence in by_key.items() if key and sentence not in excluded]
    if not inputs:
        raise InvalidValueError("`texts` has no sentence to label, apart from any evaluation sentences.")
    implicit = not explicit_only and all(pipe.model.config.implicit_terms for pipe in teachers)
    results = zip(*(pipe(iter(inputs), threshold=_MIN_SCORE, implicit=implicit) for pipe in teachers), strict=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    row_count = 0
    with write_atomically(output) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        for text, rows in zip(inputs, tqdm(results, total=len(inputs), unit=" sentences"), strict=True):
            tuples = _average_predictions(rows)
            if not explicit_only or any(item["score"] >= 0.5 for item in tuples):
                file.write(json.dumps({"text": text, "tuples": tuples}) + "\n")
                row_count += 1
    return row_count


def _average_predictions(rows: Sequence[list[SentimentTuple]]) -> list[SentimentTuple]:
    """Merge the teachers' tuples for one sentence. A teacher that did not predict a tuple contributes a score of 0."""
    groups = defaultdict(list)
    for item in (item for row in rows for item in row):
        groups[tuple(pair for pair in item.items() if pair[0] not in ("score", "kind", *DIMENSIONS))].append(item)
    return [
        items[0]
        | {name: fmean(item[name] for item in items) for name in DIMENSIONS if name in items[0]}
        | {"score": round(sum(item["score"] for item in items) / len(rows), 4)}
        for items in groups.values()
    ]
