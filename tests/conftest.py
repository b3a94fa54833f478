import gc
import os
import re
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from methods import fit, tiny_model
from samples import EXAMPLES, as_task, save_tiny_encoder
from transformers import pipeline

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HF_ABSA_DATA_DIR") or ROOT.parent / "shared" / "data")
MISSING_DATA = "Set HF_ABSA_DATA_DIR to run the tests on the benchmarks."
# Neither can be installed from a package registry: the benchmark files, and the weights of NLTK's tagger.
ALLOWED_SKIP_REASONS = re.compile(r"HF_ABSA_DATA_DIR|nltk\.downloader")

# Tiny models gain nothing from threads, and lose much when the cores are busy.
torch.set_num_threads(1)
# By default, the garbage collector spends seconds in each import of a large library.
gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="Fail a skipped test, unless it needs external data.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return reject_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return reject_skip((yield), collector.config)


def reject_skip(report, config):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and config.getoption("--fail-on-skip") and not ALLOWED_SKIP_REASONS.search(str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"Unexpected skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def session_directory(tmp_path_factory):
    """A temporary directory that all pytest-xdist workers of this session share."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory, session_directory):
    cache_directory = tmp_path_factory.mktemp("cache")
    # Each graph is exported once per session. The exporter locks its files.
    (session_directory / "onnx").mkdir(exist_ok=True)
    (cache_directory / "onnx").symlink_to(session_directory / "onnx")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ABSA_CACHE", str(cache_directory))
        patch.delenv("HF_ABSA_DATA_DIR", raising=False)
        patch.delenv("HF_ABSA_LLM", raising=False)
        yield


@pytest.fixture
def shared_data(monkeypatch):
    """The directory of benchmark files, which `load_benchmark` then reads. Without it, the test is skipped."""
    if not DATA.is_dir():
        pytest.skip(MISSING_DATA)
    monkeypatch.setenv("HF_ABSA_DATA_DIR", str(DATA))
    return DATA


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def trained_folder(tiny_encoder, session_directory):
    """Return a function from a method to the directory of its tiny model, trained on the samples. It is read-only."""

    def get_trained_directory(method):
        directory = session_directory / f"trained-{method}"
        with FileLock(f"{directory}.lock"):
            if not directory.exists():
                model, processor = tiny_model(method, tiny_encoder)
                fit(model, processor, as_task(EXAMPLES, processor.task))
                pipeline(processor.task, model=model, tokenizer=processor.tokenizer).save_pretrained(directory)
        return directory

    return get_trained_directory
