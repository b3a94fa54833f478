"""The examples in the README and the manual, in page order.

Commands and Python run as written, on the bundled models. Comment lines directly below an expression are its expected
output. A recipe runs with its flags, but for one epoch, on a tiny encoder and a few invented rows. Install and
benchmark commands are only checked to name existing targets.
"""

import ast
import contextlib
import doctest
import json
import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from importlib import import_module
from itertools import product, takewhile
from pathlib import Path

import pytest
from datasets import Dataset, DatasetDict
from loopback_hub import loopback_hub, run_as_user
from methods.fssi import HAS_SPACY
from samples import quad_example, triplets
from scripted import Scripted

from hf_absa.cli.main import main
from hf_absa.training import recipe

ROOT = Path(__file__).parents[1]
RUNNABLE_BLOCK = re.compile(r"```(?:python|yaml|sh\n(?:[^`]*\n)?[^`\n]*(?:hf-absa|recipes/))")
# The walk-through has a separate test.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if page.stem != "own_labels" and RUNNABLE_BLOCK.search(page.read_text(encoding="utf-8"))
]
WALK_THROUGH = (ROOT / "docs" / "own_labels.md").read_text(encoding="utf-8")
OPINIONS = {"sharp": "positive", "lovely": "positive", "weak": "negative", "average": "neutral"}
ROWS = [
    quad_example(f"{aspect} is {opinion}", (aspect, opinion, "case", OPINIONS[opinion]))
    for aspect, opinion in product(["soup", "room", "waiter"], OPINIONS)
]


def make_toy_benchmark(name):
    rows = [row | {"tuples": [row["tuples"][0] | {"valence": 6.0, "arousal": 4.0}]} for row in ROWS]
    splits = {"train": rows[:8], "validation": rows[8:10], "test": rows[10:]}
    return DatasetDict({split: Dataset.from_list(part) for split, part in splits.items()})


@pytest.fixture
def clone(tiny_encoder, tmp_path, monkeypatch):
    """Return a directory like a user's clone, in which recipes are tiny and no language model is called."""
    for directory in ("examples", "recipes", "results"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    shutil.copy(ROOT / "examples" / "reviews.csv", tmp_path)
    (tmp_path / "reviews.txt").write_text("The chain skips on every hill.\n")
    (tmp_path / "google").mkdir()
    (tmp_path / "google" / "flan-t5-base").symlink_to(import_module("methods.mt_cpl").backbone(tiny_encoder))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy() | {"MY_KEY": "dummy"})
    monkeypatch.setattr("hf_absa.llm.loading._load_from_spec", lambda *_: Scripted(lambda *_: "positive"))
    for module in ("hf_absa.training.corpus", "experiments.planning"):
        monkeypatch.setattr(f"{module}.load_benchmark", make_toy_benchmark)
    train_recipe = recipe.train

    def train(model_class, settings):
        tiny = import_module(f"methods.{model_class.config_class.model_type}")
        encoder = tiny.backbone(tiny_encoder) if hasattr(tiny, "backbone") else tiny_encoder
        changes = {"encoder": str(encoder), "model": settings.model | tiny.SETTINGS, "epochs": 1, "min_f1": 0}
        changes |= {"precision": "fp32", "freeze_layers": 0}
        return train_recipe(model_class, settings.model_copy(update=changes))

    monkeypatch.setattr(recipe, "train", train)
    monkeypatch.setattr(recipe, "set_up", lambda settings: os.environ.update(HF_ABSA_LLM="scripted"))
    return tmp_path


class OptionalOutputChecker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


def run_python(code, namespace):
    """Run each statement of `code` in `namespace`, and compare its output with the comment lines below result."""
    lines, examples = code.splitlines(), []
    for statement in ast.parse(code).body:
        comments = takewhile(lambda line: line.startswith("# "), lines[statement.end_lineno :])
        expected = "\n".join(line[2:] for line in comments) if isinstance(statement, ast.Expr) else ""
        examples.append(doctest.Example(ast.unparse(statement), expected))
    test = doctest.DocTest(examples, namespace, "example", None, 0, None)
    runner = doctest.DocTestRunner(OptionalOutputChecker(), False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
    namespace.update(test.globs)


def test_run_python_detects_incorrect_output():
    run_python("1 + 1\n# 2", {})
    with pytest.raises(AssertionError, match="Expected"):
        run_python("1 + 1\n# 3", {})


def run_line(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[:2] == ["hf-absa", "serve"]:
        started = []
        monkeypatch.setattr("hf_absa.serving.server.run_server", lambda *arguments: started.append(arguments))
        assert main(words[1:]) == 0 and started
    elif words[0] == "export":
        monkeypatch.setenv(words[1].partition("=")[0], "0123456789abcdef" * 4)
    elif words[0] == "curl":
        assert "inputs" in json.loads(words[words.index("--json") + 1])
    elif "hf-absa" in words:
        arguments = words[words.index("hf-absa") + 1 :]
        # Several pages show more than one way to write the same file.
        assert main(arguments if "--overwrite" in arguments else [*arguments, "--overwrite"]) == 0
    elif script := next((word for word in words if word.startswith("recipes/")), None):
        monkeypatch.setattr(sys, "argv", words[words.index(script) :])
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as stop:
            assert not stop.code
    elif words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    elif words[0] == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"][
            "optional-dependencies"
        ]
        assert words[2].strip(".[]") in extras
    else:
        assert (ROOT / next(word for word in words if word.startswith("benchmarks/"))).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, clone, monkeypatch):
    if page.stem == "fssi" and not HAS_SPACY:
        pytest.skip("FSSI needs `make parser`.")
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        assert language in ("sh", "python", "yaml", "json", "csv", "text")
        if language == "sh":
            for line in (line for line in code.splitlines() if line not in WALK_THROUGH.splitlines()):
                run_line(line, monkeypatch)
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            run_line("recipes/train_span_pair.py --config example.yaml", monkeypatch)
        elif language == "python" and "push_to_hub" in code:
            start = "import hf_absa; from transformers import pipeline"
            with loopback_hub() as hub:
                assert run_as_user(f"{start}\n{code}\nprint(1)", hub, clone / "home") == 1
            assert "model.safetensors" in hub.repos["org/name"]
        elif language == "python":
            run_python(code, namespace)


def test_walk_through_trains_and_pushes_model(tmp_path):
    commands, python = (
        re.search(f"```{language}\n(.*?)```", WALK_THROUGH, re.DOTALL)[1] for language in ("sh", "python")
    )
    *local, push = (shlex.split(line)[1:] for line in commands.splitlines())
    local[0] += ["--folds", "1"]  # The saved weights do not depend on the number of folds, and each is a training run.
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with contextlib.chdir(tmp_path):
        assert list(map(main, local)) == [0, 0]
        *setup, call = python.strip().splitlines()
        code = ["import json", "from hf_absa.cli.main import main", f"assert main({push}) == 0", *setup]
        with loopback_hub() as hub:
            predictions = run_as_user("\n".join([*code, f"print(json.dumps({call}))"]), hub, tmp_path / "home")
    assert triplets(predictions) == [("chain", "skips", "negative"), ("rack", "rattles", "negative")]
    labels = set(re.findall('<Label value="(.*?)"', WALK_THROUGH))
    results = [
        result
        for task in json.loads((tmp_path / "next.json").read_text())
        for result in task["predictions"][0]["result"]
    ]
    assert results and all(set(result["value"]["labels"]) <= labels for result in results if result["type"] == "labels")
