"""ASQP, ACOS and TASD: their readers, their counts, and how a recipe scores and batches."""

import pytest
from samples import quad_example

from hf_absa import load_benchmark
from hf_absa.base.processing import AnnotationScheme, align_tuples
from hf_absa.data.catalog import get_benchmark_task
from hf_absa.data.examples import validate_example
from hf_absa.data.formats import benchmark_files as readers
from hf_absa.evaluation.scoring import EvaluationDataset
from hf_absa.schema import TASKS
from hf_absa.text.segments import split_segments
from hf_absa.text.term_search import find_term
from hf_absa.training.sampler import LengthBatchSampler

# Sentences and tuples of train, validation and test.
COUNTS = {
    "asqp/15res": [(834, 1354), (209, 347), (537, 795)],
    "asqp/16res": [(1264, 1989), (316, 507), (544, 799)],
    "acos/laptop": [(2934, 4172), (326, 440), (816, 1161)],
    "acos/restaurant": [(1530, 2484), (171, 261), (583, 916)],
    "tasd/15res": [(1120, 1654), (10, 13), (582, 845)],
    "tasd/16res": [(1708, 2507), (29, 44), (587, 859)],
}
# Implicit aspects and opinions of a family's files. One more ACOS opinion has an empty span.
IMPLICIT_COUNTS = {"asqp": (1279, 0), "acos": (2134, 2283 + 1), "tasd": (1473, 0)}
TEXT = "The tea came , and the tea was weak ."


def read_line(reader, tmp_path, line):
    (tmp_path / "file").write_text(line + "\n\n")
    [(text, tuples)] = reader(tmp_path / "file")
    assert text == TEXT
    return tuples


@pytest.mark.parametrize("family", IMPLICIT_COUNTS)
def test_benchmark_matches_published_counts(family, shared_data):
    tuples = []
    for name in (name for name in COUNTS if name.startswith(family)):
        data = load_benchmark(name)
        assert (list(data), get_benchmark_task(name)) == (["train", "validation", "test"], family)
        splits = [[validate_example(row, "", name)["tuples"] for row in split.to_list()] for split in data.values()]
        assert [(len(rows), sum(map(len, rows))) for rows in splits] == COUNTS[name]
        tuples += [item for rows in splits for row in rows for item in row]
    assert {key.partition("_")[0] for item in tuples for key in item} == set(TASKS[family].elements)
    assert (
        tuple(sum(item.get(term, "") is None for item in tuples) for term in ("aspect", "opinion"))
        == IMPLICIT_COUNTS[family]
    )


def test_read_acos_parses_token_spans_and_polarity_ids(tmp_path):
    first, second = read_line(
        readers.read_acos, tmp_path, f"{TEXT}\t6,7 DRINKS#QUALITY 0 7,9\t-1,-1 SERVICE#GENERAL 2 3,3"
    )
    assert [first[key] for key in ("aspect_start", "opinion", "category", "polarity")] == [
        *(23, "was weak", "DRINKS#QUALITY", "negative")
    ]
    assert (second["aspect"], second["opinion"], second["polarity"]) == (None, None, "positive")


def test_read_string_lines_selects_closest_occurrences(tmp_path):
    labels = [["tea", "drinks quality", "negative", "weak"], ["NULL", "service general", "neutral", "came"]]
    first, second = read_line(readers.read_string_lines, tmp_path, f"{TEXT}####{labels}")
    assert (first["aspect_start"], first["opinion"], second["aspect"], second["opinion"]) == (23, "weak", None, "came")
    assert read_line(readers.read_string_lines, tmp_path, f"{TEXT}####[('tea', 'drinks quality', 'negative')]") == [
        {"aspect": "tea", "aspect_start": 4, "aspect_end": 7, "category": "drinks quality", "polarity": "negative"}
    ]


def test_find_term_tolerates_surface_form_differences():
    text = "Steak tea ca n't be beat , so see it to love it"
    terms = {"TEA": [(6, 9)], "can't be beat": [(10, 24)], "stea": [(0, 4)], "see it and love it": [(30, 47)]}
    assert {term: find_term(text, term) for term in terms} == terms
    with pytest.raises(ValueError, match="'coffee' is not in"):
        find_term(text, "coffee")


def test_task_determines_aligned_and_scored_elements():
    row = quad_example(TEXT, ("tea", "weak", "drinks", "negative"), ("tea", "weak", "price", "negative"))
    row["tuples"] += quad_example(TEXT, (None, "came", "service", "neutral"))["tuples"]
    [segment] = split_segments(TEXT, len, 100)
    aligned = {
        task: align_tuples(segment, row["tuples"], AnnotationScheme(), task) for task in ("aste", "tasd", "acos")
    }
    assert [len(labels) for labels in aligned.values()] == [2, 3, 3]
    assert [bool(labels[0].opinion) for labels in aligned.values()] == [True, False, True]

    predictions = [[row["tuples"][0] | {"aspect_start": 23, "aspect_end": 26}]]
    aste, acos = (EvaluationDataset("toy", [row], task=task).score(predictions) for task in ("aste", "acos"))
    assert (aste["f1"], aste["string_f1"], acos["precision"], acos["recall"]) == (0, 1, 1, 1 / 3)


def test_length_batch_sampler_covers_all_features_and_reshuffles():
    lengths = [index % 2 for index in range(103)]
    sampler = LengthBatchSampler([{"length": length} for length in lengths], batch_size=4, seed=0)
    order = list(sampler)
    assert sorted(order) == list(range(103)) and order == list(sampler)
    batches = [[lengths[index] for index in order[start : start + 4]] for start in range(0, 100, 4)]
    assert sum(len(set(batch)) > 1 for batch in batches) <= 1 and batches != sorted(batches)
    sampler.set_epoch(1)
    assert list(sampler) != order
