"""The exports of doccano, Label Studio and PyABSA, and the tasks that `--label-studio` writes."""

import json
import re
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest
import stand_in
from samples import example

from hf_absa import read_labels
from hf_absa.analysis.job import analyze_file
from hf_absa.cli.main import main
from hf_absa.data.formats.label_studio_tasks import Candidate, read_candidates, write_uncertain_tasks

EXPORTS = Path(__file__).parent / "exports"
TEXT, NEGATIVE_TEXT = "😀 The soup was cold, the bread warm.", "We left at six."
SPANS = [("a", "soup", "Aspect"), ("b", "cold", "Opinion"), ("c", "bread", "aspect_term"), ("d", "warm", "POS")]
RELATIONS = [{"from_id": "a", "to_id": "b", "labels": ["negative"]}, {"from_id": "d", "to_id": "c"}]
TRIPLETS = [(TEXT, [("soup", "cold", "negative"), ("bread", "warm", "positive")]), (NEGATIVE_TEXT, [])]
SOUP = (TEXT, [("soup", "negative")])
APC = "The $T$ was cold , the rye bread warm\nsoup\nNegative\nThe soup was cold , the $T$  warm\nrye bread\nPositive\n"
ATEPC_COPY = (
    "The O -100\nsoup B-ASP {0}\nwas O -100\ncold O -100\n, O -100\nthe O -100\nrye B-ASP {1}\nbread I-ASP {1}\n"
)
ATEPC = "\n".join(ATEPC_COPY.format(*pair) + "warm O -100\n" for pair in (("Negative", -100), (-999, "Positive")))


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_content(name, content, **options):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return read_labels(name, **options)


def get_rows(labels, split="train"):
    keys = ("aspect", "opinion", "category", "polarity")
    rows = labels.splits[split]
    return [(row["text"], [tuple(item[key] for key in keys if key in item) for item in row["tuples"]]) for row in rows]


def make_value(word, shift=0, **labels):
    return {"start": TEXT.index(word) + shift, "end": TEXT.index(word) + len(word) + shift, "text": word, **labels}


def make_task(*values, relations=()):
    results = [{"id": key, "type": "labels", "value": value} for key, value in values]
    results += [relation | {"type": "relation"} for relation in relations]
    return {"data": {"text": TEXT, "comment": "x"}, "annotations": [{"result": results}, {"was_cancelled": True}]}


def make_minimal_row(*spans, **fields):
    return {"text": TEXT, "id": 1, "absa": [make_value(word, labels=[label]) for word, label in spans]} | fields


@pytest.mark.parametrize(
    ("arguments", "expected_rows", "expected_message"),
    [
        (["doccano.jsonl"], [("The screen is sharp.", [("screen", "sharp", "positive")])], "1 of 2 rows.*--keep-unl"),
        (
            ["doccano.jsonl", "--keep-unlabelled"],
            [("The screen is sharp.", [("screen", "sharp", "positive")]), ("The battery is awful.", [])],
            "^Read 2 train texts",
        ),
        (
            ["label_studio_double_space.json"],
            [("The rear  light is dim.", [("rear  light", "dim", "negative")])],
            "^Read 1 train",
        ),
    ],
)
def test_evaluate_reads_export(arguments, expected_rows, expected_message, monkeypatch, capsys):
    evaluate_model = Mock(return_value=Mock(format_lines=lambda count: []))
    monkeypatch.setattr("hf_absa.evaluation.model_evaluation.evaluate_model", evaluate_model)
    assert main(["evaluate", "fast", str(EXPORTS / arguments[0]), *arguments[1:]]) == 0
    assert get_rows(evaluate_model.call_args.args[1]) == expected_rows
    assert re.search(expected_message, capsys.readouterr().err)


@pytest.mark.parametrize(
    "command", [["evaluate", "fast", "a.pdf"], ["evaluate", "fast", "a.csv", "--sheet", "x"], ["report", "a.pdf"]]
)
def test_error_names_only_options_of_command(command, capsys):
    for name in ("a.pdf", "a.csv"):
        Path(name).write_text("text,aspect,polarity\n")
    assert main(command) == 1
    message = capsys.readouterr().err
    assert "error: a." in message and not re.search("`|--split|--format", message)


@pytest.mark.parametrize("shift", [0, 1], ids=["code points", "UTF-16"])
def test_read_labels_reads_relations_and_reports_repaired_offsets(shift):
    values = [(key, make_value(word, shift, labels=[label])) for key, word, label in SPANS]
    tasks = [
        make_task(*values, relations=RELATIONS),
        {"data": {"text": NEGATIVE_TEXT}, "annotations": [{"result": []}]},
    ]
    entities = [
        {"id": key, "label": value["labels"][0], "start_offset": value["start"], "end_offset": value["end"]}
        for key, value in values
    ]
    relations = [relation | {"type": relation.get("labels", ["describes"])[0]} for relation in RELATIONS]
    rows = [{"text": TEXT, "entities": entities, "relations": relations}, {"text": NEGATIVE_TEXT, "entities": []}]
    lines = "\n".join(json.dumps(row | {"Comments": []}) for row in rows)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("all.jsonl", lines)
    sources = [("a.json", tasks), ("a.jsonl", lines), ("lines.json", lines)]
    results = [read_content(*source, keep_unlabelled=True) for source in sources]
    for labels in (*results, read_labels("a.zip", keep_unlabelled=True)):
        assert get_rows(labels) == TRIPLETS
        expected = ["converted the offsets from UTF-16 code units to characters in 1 of 2 rows."] * shift
        assert [issue.message for issue in labels.problems] == expected


def test_read_labels_counts_unannotated_tasks_once():
    labels = read_content("a.json", [{"data": {"text": text}, "annotations": []} for text in "ABC"])
    assert not labels.splits
    assert [issue.message for issue in labels.problems] == ["excluded 3 of 3 rows with no submitted annotation."]


@pytest.mark.parametrize("key", ["entities", "label", "labels"])
def test_read_labels_reads_doccano_triples(key):
    labels = read_content("a.jsonl", {"text": TEXT, key: [[6, 10, "NEG"]], "cats": ["complaint"]})
    assert get_rows(labels) == [SOUP] and "entire text" in labels.problems[0].message


def test_read_labels_reads_taxonomy_as_categories():
    span = make_value("soup", labels=["Aspect"])
    taxonomy = make_value("soup", taxonomy=[["Food", "Quality"], ["Service"], ["Sentiment", "Negative"]])
    full = [make_task(("a", span), ("a", taxonomy), ("a", span | {"text": ["a remark"]}))]
    for content in (full, [{"text": TEXT, "label": [span], "topic": [taxonomy]}]):
        labels = read_content("a.json", content)
        assert get_rows(labels) == [(TEXT, [("soup", "Food#Quality", "negative"), ("soup", "Service", "negative")])]


def test_read_labels_reads_latest_annotation_of_json_min():
    rows = [
        make_minimal_row(("soup", "Aspect"), ("cold", "Opinion negative"), annotation_id=8),
        make_minimal_row(("bread", "POS"), annotation_id=7),
        {"text": NEGATIVE_TEXT, "id": 2, "annotation_id": 9},
        {"text": "Not reviewed.", "id": 3, "annotation_id": None},
    ]
    labels = read_content("a.json", rows)
    assert get_rows(labels) == [(TEXT, [("soup", "cold", "negative")]), (NEGATIVE_TEXT, [])]
    assert len(labels.problems) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.apc", APC), ("a.xml.seg", APC + "\n"), ("a.txt", APC.replace("\n", "\r\n")), ("a.atepc", f"{ATEPC}\n{ATEPC}")],
)
def test_read_labels_merges_pyabsa_copies(name, content):
    labels = read_content(name, content)
    text = "The soup was cold , the rye bread warm"
    assert get_rows(labels) == [(text, [("soup", "negative"), ("rye bread", "positive")])]
    assert (labels.task, labels.problems) == ("aesc", [])


def test_read_labels_reads_pyabsa_directory_without_derived_files(tmp_path):
    for name in ("Shop_Train.apc.atepc", "0.boost.train.augment.ignore.atepc", "Shop_Train.apc.inference"):
        Path(name).write_text("invalid")
    Path("Shop_Train.apc").write_text(APC)
    Path("shop.valid.txt.atepc").write_text("Good O -100\ntea B-ASP Positive\n")
    labels = read_labels(tmp_path)
    assert len(get_rows(labels)) == 1 and get_rows(labels, "validation") == [("Good tea", [("tea", "positive")])]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", [make_task(("a", make_value("soup", 3, labels=["POS"])))], "invalid offsets"),
        ("a.json", [make_minimal_row(*(span[1:] for span in SPANS))], "omits relations, so"),
        ("a.json", [make_minimal_row(("soup", "Aspect"), sentiment="Negative")], "no polarity. JSON-MIN"),
        ("a.jsonl", {"text": "Tea", "label": ["pos"]}, "not spans with offsets"),
        ("a.apc", "Good $T$\ntea\nBad $T$\njam\nNegative\n", "line 1: an entry has 3 lines"),
        ("a.apc", "Good $T$\ntea\n1\n", "unknown polarity '1'"),
        ("a.atepc", "Good O -100\ntea\n", "line 2: expected a token"),
        ("a.atepc", ATEPC_COPY.format("Negative", -100), "'rye bread' has no polarity"),
    ],
)
def test_read_labels_rejects_ambiguous_export(name, content, message):
    with pytest.raises(ValueError, match=message):
        read_content(name, content)


def write_tasks(candidates, count):
    task_count = write_uncertain_tasks(Path("tasks.json"), candidates, count)
    tasks = json.loads(Path("tasks.json").read_text())
    assert len(tasks) == task_count
    return tasks


@pytest.mark.parametrize(("count", "expected"), [(1, [2]), (2, [2, 5]), (3, [2, 1, 5]), (9, [2, 1, 3, 5, 4])])
def test_write_uncertain_tasks_mixes_low_scores_and_empty_rows(count, expected):
    rows = [
        example("Love it", (None, "Love", "positive")),
        example(TEXT, *TRIPLETS[0][1]),
        example("Fine tea", ("tea", "Fine", "neutral")),
        example("ok"),
        example("It stopped after two days."),
    ]
    candidates = [
        Candidate(number, row["text"], [item | {"score": score} for item in row["tuples"]])
        for number, (row, score) in enumerate(zip(rows * 2, (0.6, 0.5, 0.9, 0, 0) * 2, strict=True), 1)
    ]
    tasks = write_tasks(candidates, count)
    assert [task["data"]["row"] for task in tasks] == expected
    accepted = read_content("a.json", [{"data": task["data"], "annotations": task["predictions"]} for task in tasks])
    assert [row["tuples"] for row in accepted.splits["train"]] == [rows[number - 1]["tuples"] for number in expected]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_read_candidates_yields_each_cell_with_its_tuples(output):
    Path("in.csv").write_text("title,body\nArrived today,The lid is broken\nJust a kettle,\n")
    analyze_file("in.csv", output, lambda: stand_in.predict, text_column=["title", "body"], progress=False)
    candidates = list(read_candidates(Path(output), ["title", "body"]))
    assert [(item.row_number, item.column, item.text, len(item.tuples)) for item in candidates] == [
        (1, "title", "Arrived today", 0),
        (1, "body", "The lid is broken", 1),
        (2, "title", "Just a kettle", 0),
    ]
