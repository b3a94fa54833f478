"""A run that is killed, exhausts the disk or is distributed writes the same files as an uninterrupted run."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import stand_in
import torch
from methods import tiny_model
from transformers import pipeline

from hf_absa.analysis import InputError, analyze_file, job
from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.cache import get_cache_directory
from hf_absa.cli.main import main

ROW_COUNT = 45
REVIEWS = "id,review\n" + "".join(
    f"{index:03},Café {index} is {'good' if index % 3 else 'bad'}. Same is same.\n" for index in range(ROW_COUNT)
)
COMMAND = ("analyze", "in.csv", "--output", "out.jsonl")
REPORT_OPTION = ("--report", "out.html", "--topics", "none")


@pytest.fixture(autouse=True)
def _write_input(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 10)
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(REVIEWS, encoding="utf-8")


def run_subprocess(*arguments, launcher=(), **variables):
    command = [sys.executable, *launcher, stand_in.__file__, *COMMAND, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)


def run_in_process(*arguments):
    loading = SimpleNamespace(load_predictor=lambda task, **options: stand_in.Pipeline())
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "hf_absa.loading", loading)
        assert main([*COMMAND, *arguments]) == 0


def read_files():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().glob("[!.]*")}


@pytest.fixture(scope="module")
def expected_files(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("uninterrupted")):
        Path("in.csv").write_text(REVIEWS, encoding="utf-8")
        run_in_process(*REPORT_OPTION)
        files = read_files()
    row_ids = [json.loads(line)["id"] for line in files["out.jsonl"].splitlines()]
    assert row_ids == [f"{index:03}" for index in range(ROW_COUNT)]
    return files


# A new run renames three files into place: the fingerprint, the output and the report.
@pytest.mark.parametrize(
    ("kill_points", "has_saved_rows", "has_output"),
    [
        (["rename:1", "predict:1"], False, False),
        (["predict:3", "predict:2"], True, False),
        (["write:20"], True, False),
        (["rename:2"], True, False),
        (["rename:3"], True, True),
        (["cleanup:1"], True, True),
    ],
    ids=str,
)
def test_analyze_resumes_after_kill(expected_files, capsys, kill_points, has_saved_rows, has_output):
    for kill_point in kill_points:
        assert run_subprocess(*REPORT_OPTION, KILL_AT=kill_point).returncode == -signal.SIGKILL
        assert read_files().get("out.jsonl") == (expected_files["out.jsonl"] if has_output else None)
    run_in_process(*REPORT_OPTION)
    assert ("Resuming after row" in capsys.readouterr().err) == has_saved_rows
    assert read_files() == expected_files


def test_analyze_resumes_after_full_disk(expected_files, capsys):
    # The first limit truncates a line of the checkpoint. The second admits the checkpoint, but not the output.
    for max_bytes in (5000, len(expected_files["out.jsonl"]) - 10):
        result = run_subprocess(MAX_FILE_BYTES=str(max_bytes))
        assert result.returncode == 1
        assert "Repeat the command to resume" in result.stderr
        assert re.search(r"error: Cannot write to \S*out\.jsonl.* Free some disk space", result.stderr)
        assert set(read_files()) == {"in.csv", "out.jsonl.partial"}
    run_in_process()
    assert f"Resuming after row {ROW_COUNT} of" in capsys.readouterr().err
    assert read_files() == {name: expected_files[name] for name in ("in.csv", "out.jsonl")}


def test_analyze_names_unwritable_cache_and_retains_output(monkeypatch, capsys):
    # File permissions do not stop the superuser, but nobody can create a directory inside a file.
    monkeypatch.setenv("HF_ABSA_CACHE", "in.csv")
    loading = SimpleNamespace(load_predictor=lambda task, **options: get_cache_directory("onnx"))
    monkeypatch.setitem(sys.modules, "hf_absa.loading", loading)
    Path("out.jsonl").write_text("old")
    assert main([*COMMAND, "--overwrite"]) == 1
    assert re.search("Cannot write to the cache .* Set HF_ABSA_CACHE", capsys.readouterr().err)
    assert read_files() == {"in.csv": REVIEWS.encode(), "out.jsonl": b"old"}


def test_distributed_analyze_shards_sentences_and_resumes_single_process_run(tmp_path_factory, expected_files):
    run_subprocess(*REPORT_OPTION, KILL_AT="predict:2")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}".split()
    log_prefix = str(tmp_path_factory.mktemp("logs") / "sentences")
    interface = "lo0" if sys.platform == "darwin" else "lo"
    result = run_subprocess(*REPORT_OPTION, launcher=launcher, SENTENCE_LOG=log_prefix, GLOO_SOCKET_IFNAME=interface)
    assert result.returncode == 0, result.stderr
    assert read_files() == expected_files
    assert result.stdout.count("Top praise") == 1
    first, second = (Path(f"{log_prefix}.{rank}").read_text(encoding="utf-8").splitlines() for rank in (0, 1))
    assert abs(len(first) - len(second)) <= 4
    assert len(first + second) == len(set(first + second)) == ROW_COUNT - 10 + 1


class StubPredictor:
    """Records its input sentences, and raises `KeyboardInterrupt` once it has received `max_sentences`."""

    def __init__(self, fingerprint="a", max_sentences=1000):
        self.fingerprint, self.max_sentences, self.sentences = fingerprint, max_sentences, []

    def __call__(self, texts):
        if len(self.sentences) >= self.max_sentences:
            raise KeyboardInterrupt
        self.sentences += texts
        return stand_in.predict(texts)


def run_analysis(predict, **options):
    return analyze_file("in.csv", "out.jsonl", lambda: predict, progress=False, **options)


@pytest.fixture
def interrupted_log():
    with pytest.raises(KeyboardInterrupt):
        run_analysis(StubPredictor(max_sentences=20))
    return Path("out.jsonl.partial/rows.log")


@pytest.mark.parametrize(
    ("removed_bytes", "suffix", "restored_count"), [(0, b"", 20), (1, b"", 19), (30, b"\0" * 99 + b"\n", 19)]
)
def test_checkpoint_restores_valid_rows(interrupted_log, expected_files, removed_bytes, suffix, restored_count):
    content = interrupted_log.read_bytes()
    interrupted_log.write_bytes(content[: len(content) - removed_bytes] + suffix)
    summary = run_analysis(predictor := StubPredictor())
    assert len(predictor.sentences) == ROW_COUNT - restored_count + 1
    assert summary.num_rows == ROW_COUNT
    assert Path("out.jsonl").read_bytes() == expected_files["out.jsonl"]


@pytest.mark.parametrize(
    ("content", "fingerprint", "changed_key"),
    [(REVIEWS.replace("044", "x"), "a", "input"), (REVIEWS, "b", "model")],
    ids=["input", "model"],
)
def test_checkpoint_rejects_changed_fingerprint_unless_overwrite(interrupted_log, content, fingerprint, changed_key):
    log_content = interrupted_log.read_bytes()
    Path("in.csv").write_text(content, encoding="utf-8")
    with pytest.raises(ValueError, match=f"The {changed_key}.* changed since the unfinished run.*`overwrite=True`"):
        run_analysis(StubPredictor(fingerprint))
    assert interrupted_log.read_bytes() == log_content
    run_analysis(predictor := StubPredictor(fingerprint), overwrite=True)
    assert len(predictor.sentences) == ROW_COUNT + 1


def test_analyze_file_detects_input_modified_during_run():
    def modify_input_and_predict(texts):
        with Path("in.csv").open("a") as file:
            file.write("999,More is more\n")
        return stand_in.predict(texts)

    with pytest.raises(InputError, match="changed during the run"):
        run_analysis(modify_input_and_predict)
    assert not Path("out.jsonl").exists()


def test_checkpoint_lock_rejects_concurrent_run(expected_files):
    def start_second_run_and_predict(texts):
        with pytest.raises(FileExistsError, match="another run is writing"):
            run_analysis(StubPredictor(), overwrite=True)
        return stand_in.predict(texts)

    run_analysis(start_second_run_and_predict)
    assert Path("out.jsonl").read_bytes() == expected_files["out.jsonl"]


def test_resumed_run_preserves_unrelated_output(interrupted_log):
    Path("out.jsonl").write_text("unrelated")
    with pytest.raises(FileExistsError):
        run_analysis(StubPredictor())
    assert Path("out.jsonl").read_text() == "unrelated"
    assert interrupted_log.exists()


def test_compute_fingerprint_depends_on_weights_and_parameters(tiny_encoder):
    model, processor = tiny_model("span_pair", tiny_encoder)
    make_pipeline = partial(pipeline, "aste", model=model, tokenizer=processor.tokenizer)
    baseline = compute_fingerprint(make_pipeline())
    assert compute_fingerprint(make_pipeline()) == baseline
    variants = list(map(compute_fingerprint, [make_pipeline(threshold=0.9), partial(make_pipeline(), threshold=0.9)]))
    with torch.no_grad():
        next(model.parameters()).view(-1)[0] += 1
    assert len({baseline, *variants, compute_fingerprint(make_pipeline())}) == 4
