"""`recipes/run_table.py`, on a tiny encoder and on invented records."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from forked import run_forked
from samples import EXAMPLES, write_examples
from transformers import CONFIG_MAPPING

from experiments import running
from experiments.command import main
from experiments.summary import select_recorded_rows, summarize
from experiments.tables import load_tables

RECIPES = Path(__file__).parents[2] / "recipes"
SWEEP = {"field": "model.pair_size", "values": [8, 16], "row": {"name": "size", "config": "quick"}}


@pytest.fixture
def recipes(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, rows in (("train", EXAMPLES[:3]), ("validation", EXAMPLES[3:4]), ("test", EXAMPLES[4:])):
        write_examples(Path("toy", f"{split}.jsonl"), rows)
    for folder in ("configs/span_pair", "tables"):
        Path("recipes", folder).mkdir(parents=True)
    shutil.copy(RECIPES / "train_span_pair.py", "recipes")
    settings = {"benchmark": "toy", "encoder": str(tiny_encoder), "epochs": 1, "min_f1": 0, "precision": "fp32"}
    Path("recipes/configs/span_pair/quick.yaml").write_text(yaml.safe_dump(settings))
    rows = [
        {"name": "quick", "config": "quick", "published": [61.5]},
        {"name": "long", "config": "quick", "settings": {"epochs": 3}},
        {"name": "broken", "config": "quick", "settings": {"model": {"no_such_field": 1}}},
        {"name": "Another paper", "published": [50]},
    ]
    shared = {"title": "Toy", "benchmarks": ["toy"]}
    tables = {"toy": shared | {"rows": rows}, "sizes": shared | {"sweep": SWEEP}}
    Path("recipes/tables/span_pair.yaml").write_text(yaml.safe_dump(tables))
    return tmp_path / "recipes"


def record(name, *scores, benchmark="toy"):
    folder = Path("results/span_pair", benchmark, name)
    folder.mkdir(parents=True)
    for seed, f1 in enumerate(scores, 1):
        (folder / f"seed-{seed}.json").write_text(json.dumps({"minutes": 30, "hardware": "CPU", "test": {"f1": f1}}))


def test_means_deviations_and_the_paired_test(recipes):
    record("quick", 0.60, 0.62, 0.64)
    record("long", 0.61, 0.64, 0.67)
    assert main(recipes, ["toy", "--seeds", "3", "--rows", "quick", "long"]) == 0
    # The gaps are 1, 2 and 3: t = 2√3 on 2 degrees of freedom.
    assert Path("runs/tables/toy.md").read_text(encoding="utf-8").splitlines()[4:8] == [
        "| `quick` | 62.00 ± 2.00 [3] (61.50) | - |",
        "| `long` | 64.00 ± 3.00 [3] | +2.00, p = 0.074 [3] |",
        "| `broken` | not run | - |",
        "| Another paper | (50.00) | - |",
    ]
    assert not Path("runs/span_pair").exists()


def test_a_row_that_is_only_begun_is_not_the_one_to_compare_with(recipes):
    record("quick", 0.60, 0.62)
    record("long", 0.61, 0.65)
    record("long", 0.5, benchmark="other")
    rows = [{"name": name, "config": "quick"} for name in ("quick", "long")]
    table = {"title": "Toy", "benchmarks": ["toy", "other"], "rows": rows}
    Path("recipes/tables/span_pair.yaml").write_text(yaml.safe_dump({"toy": table}))
    header, _, begun, _ = summarize(load_tables(recipes)["toy"]).splitlines()
    assert header.endswith("| Against `long` |") and begun.endswith("| not run | -2.00, p = 0.295 [2] |")


def test_the_plan_skips_what_exists_and_runs_nothing(recipes, capsys, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    record("quick", 0.6)
    assert main(recipes, ["toy", "--seeds", "2", "--rows", "quick", "long", "--plan", "--processes", "2"]) == 0
    *runs, count, estimate = capsys.readouterr().out.splitlines()
    assert [line.strip().replace("python recipes/train_span_pair.py --config quick ", "") for line in runs] == [
        "90 min  --name long --epochs 3",
        "30 min  --seed 2",
        "90 min  --name long --epochs 3 --seed 2",
    ]
    assert count == "Missing runs: 3, 2 at a time." and estimate.startswith("About 1.8 hours")
    assert not Path("runs").exists()


def test_a_failed_run_is_named_and_does_not_stop_the_others(recipes, capsys, monkeypatch):
    def call_forked(command, stdout, stderr, env):
        code = "import runpy, sys; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
        result = run_forked(code, *command[1:], env=env, check=False)
        stdout.write((result.stdout + result.stderr).encode())
        return result.returncode

    monkeypatch.setattr(running.subprocess, "call", call_forked)
    assert main(recipes, ["toy", "--rows", "broken", "quick", "--processes", "2"]) == 1
    printed = capsys.readouterr().out
    assert "has no field no_such_field" in printed and "1 of 2 runs failed" in printed
    assert "| `quick` | 0.00 (61.50) |" in printed
    assert {path.name for path in Path("runs/span_pair/toy/quick/seed-1").iterdir()} - {"lock"} == {"log.txt", "model"}


def test_a_sweep_is_plotted(recipes):
    record("size-8", 0.5, 0.6)
    record("size-16", 0.7, 0.8)
    assert main(recipes, ["sizes", "--seeds", "2"]) == 0
    assert "model.pair_size" in Path("runs/tables/sizes.svg").read_text(encoding="utf-8")
    assert "](sizes.svg)" in Path("runs/tables/sizes.md").read_text(encoding="utf-8")


def test_an_unknown_row_is_named(recipes, capsys):
    with pytest.raises(SystemExit):
        main(recipes, ["toy", "--rows", "slow"])
    assert "toy has no slow to run, only: quick, long, broken" in capsys.readouterr().err


def test_runs_share_the_visible_gpus_by_their_free_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda index: ([40e9, 13e9][index], 80e9))
    monkeypatch.setattr(running, "count_usable_cores", lambda: 16)
    monkeypatch.setattr(running, "_BYTES_PER_RUN", 1)
    assert running.find_slots() == ["4", "6", "4", "4"]


def test_every_shipped_cell_has_valid_settings_and_one_meaning():
    commands = defaultdict(set)
    for table in load_tables(RECIPES).values():
        for row in table.rows:
            assert not row.config or any(table.make_cell(row, benchmark) for benchmark in table.benchmarks)
        for cell in table.cells():
            CONFIG_MAPPING[cell.method].validate_field_names(cell.settings.model)
            commands[cell.method, cell.benchmark, cell.name].add(tuple(cell.flags))
            commands[cell.settings.get_run_directory(cell.method)].add(tuple(cell.flags))
    assert len(commands) > 200 and all(len(flags) == 1 for flags in commands.values())


def test_select_recorded_rows_hides_unrun_rows_and_adds_published_scores(recipes):
    record("long", 0.6)
    table = load_tables(recipes)["toy"]
    table.rows[0].name = "paper"
    lines = summarize(select_recorded_rows(table)).splitlines()[2:]
    assert lines == ["| `long` | 60.00 (61.50) |", "| Another paper | (50.00) |"]
