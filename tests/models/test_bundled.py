"""The bundled models. Their encoders come from the Hub by name, so the first run needs a network."""

import json
import os
import subprocess
import sysconfig
from itertools import product
from pathlib import Path
from statistics import fmean

import pytest
from samples import triplets
from transformers import pipeline

import hf_absa
from hf_absa.bundle import BUNDLED_MODELS
from hf_absa.cli.main import main
from hf_absa.evaluation.scoring import EvaluationDataset
from hf_absa.schema import TERMS

ROOT = Path(__file__).parents[2]


def read_rows(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


# Invented texts. Their expected values are model-labelled, as are those of feedback_cases.jsonl.
CASES = read_rows(ROOT / "tests" / "cases.jsonl")
FEEDBACK_CASES = read_rows(ROOT / "tests" / "feedback_cases.jsonl")


@pytest.fixture(scope="module", params=product(BUNDLED_MODELS, ["torch", "onnx"]), ids="-".join)
def aste(request):
    name, backend = request.param
    return pipeline("aste", model=str(hf_absa.bundled(name)), backend=backend)


def assert_exact_offsets(text, tuples):
    for item in tuples:
        terms = [term for term in TERMS if item[term] is not None]
        assert [text[item[f"{term}_start"] : item[f"{term}_end"]] for term in terms] == [item[term] for term in terms]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_cases_give_expected_tuples(aste, case):
    tuples = aste(case["text"])
    assert_exact_offsets(case["text"], tuples)
    actual, expected = {(item["aspect"], item["polarity"]) for item in tuples}, set(map(tuple, case["expect"]))
    assert actual == expected if case["nothing_else"] else actual >= expected


@pytest.fixture(scope="module")
def default_results(tmp_path_factory):
    """The tuples that `analyze` gives each feedback case under default settings, and the default `asc` pipeline."""
    source, output = (tmp_path_factory.mktemp("cases") / name for name in ("in.jsonl", "out.jsonl"))
    source.write_text("".join(json.dumps({"text": case["text"]}) + "\n" for case in FEEDBACK_CASES))
    assert main(["analyze", str(source), "--output", str(output)]) == 0
    return {row["text"]: row["tuples"] for row in read_rows(output)}, pipeline("asc")


@pytest.mark.parametrize("case", FEEDBACK_CASES, ids=lambda case: case["kind"])
def test_feedback_cases_under_default_settings(default_results, case):
    tuples_by_text, asc = default_results
    actual = {(aspect, item["polarity"]) for item in tuples_by_text[case["text"]] for aspect in (item["aspect"], "*")}
    assert actual >= set(map(tuple, case["expect"]))
    assert {polarity for _, polarity in actual} == {polarity for _, polarity in case["expect"]}
    if named := {aspect: polarity for aspect, polarity in case["expect"] if aspect != "*"}:
        predictions = asc({"text": case["text"], "aspects": list(named)})
        assert {item["aspect"]: item["polarity"] for item in predictions} == named


def test_tuples_have_expected_kinds(aste):
    texts = ["The staff were rude.", "My order never arrived.", "Please add a dark theme."]
    assert [[item["kind"] for item in row] for row in aste(texts)] == [["opinion"], ["event"], ["request"]]


def test_pipeline_defaults_to_base():
    assert triplets(pipeline("aste")("The screen is sharp.")) == [("screen", "sharp", "positive")]


def test_long_list_keeps_all_aspects(aste):
    dishes = "soup bread salad pasta pizza steak salmon risotto cheesecake coffee wine".split()  # noqa: SIM905
    text = f"The {', '.join(dishes[:-1])} and {dishes[-1]} were all excellent."
    assert [item["aspect"] for item in aste(text)] == dishes


def test_implicit_complaint_needs_implicit_option(aste):
    assert aste("It broke after two days.") == []
    assert triplets(aste("It broke after two days.", implicit=True)) == [(None, "broke", "negative")]


def test_asc_classifies_given_aspects(aste):
    asc = pipeline("asc", model=aste.model, tokenizer=aste.tokenizer, backend=aste.backend)
    actual = asc({"text": "The pasta was lovely, but our waiter was rude.", "aspects": ["pasta", "waiter"]})
    assert [item["polarity"] for item in actual] == ["positive", "negative"]


@pytest.mark.parametrize("backend", ["torch", "onnx"])
def test_save_pretrained_writes_full_checkpoint(backend, tmp_path):
    fast = pipeline("aste", model=str(hf_absa.bundled("fast")), backend=backend)
    fast.save_pretrained(tmp_path)
    assert not (tmp_path / "adapter").exists()
    texts = [case["text"] for case in CASES]
    assert pipeline("aste", model=str(tmp_path), backend=fast.backend)(texts) == fast(texts)


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_directory_size_is_within_limit(name):
    assert sum(file.stat().st_size for file in hf_absa.bundled(name).rglob("*") if file.is_file()) <= 15e6


def test_analyze_reads_example_file(tmp_path, capsys):
    assert main(["analyze", str(ROOT / "examples" / "reviews.csv"), "--output", str(tmp_path / "out.jsonl")]) == 0
    rows = read_rows(tmp_path / "out.jsonl")
    for row in rows:
        assert_exact_offsets(row["review"], row["tuples"])
    assert sum(bool(row["tuples"]) for row in rows) > len(rows) / 2
    assert "Top complaints" in capsys.readouterr().out


def test_analyze_command_keeps_implicit_complaints_and_exits_cleanly(tmp_path):
    (tmp_path / "in.csv").write_text("review\nI hate it.\nThe screen is sharp.\n")
    command = [Path(sysconfig.get_path("scripts"), "hf-absa"), "analyze", "in.csv", "--model", "fast"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert "(no named aspect)" in result.stdout and result.stdout.endswith("Wrote in.tuples.jsonl\n")
    assert "leaked" not in result.stderr


@pytest.mark.parametrize("backend", ["torch", "onnx"])
def test_fast_reaches_minimum_accuracy(shared_data, backend):
    fast = pipeline("aste", model=str(hf_absa.bundled("fast")), backend=backend)

    def score(*names):
        scored = EvaluationDataset(
            "", [row for name in names for row in hf_absa.load_benchmark(name)["test"].to_list()]
        )
        return scored.score(fast(scored.texts))

    assert fmean(score(f"aste-v2/{name}")["f1"] for name in ("14res", "14lap", "15res", "16res")) >= 0.66
    unseen = score("dmaste/book", "dmaste/grocery")
    assert unseen["overlap_f1"] >= 0.52
    assert unseen["false_alarm_rate"] <= 0.30  # DMASTE does not label most events and requests.


def test_base_int8_matches_recorded_score(shared_data):
    scored = EvaluationDataset("", hf_absa.load_benchmark("aste-v2/14lap")["test"].to_list())
    base = pipeline("aste", backend="onnx")
    recorded = base.model.config.training_run["test"]["aste-v2/14lap"]["f1"]
    assert scored.score(base(scored.texts))["f1"] == pytest.approx(recorded, abs=0.02)
