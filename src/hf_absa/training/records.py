"""Run records, `results/<method>/<benchmark>/<recipe>/seed-<n>.json`, from which all result tables are generated."""

import gzip
import json
import platform
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

from hf_absa.evaluation.scoring import Predictions
from hf_absa.schema import TERMS


def get_public_name(name: str) -> str:
    """Return `name` without the prefix `runs/data/`, or only its last component if it would reveal a local path."""
    name = name.removeprefix("runs/data/")
    path = Path(name)
    return path.name if path.is_absolute() or ".." in path.parts else name


def describe_script() -> dict[str, Any]:
    """Return the metadata with which a benchmark script's record begins."""
    return {"command": _format_command("python"), "commit": describe_commit(), "hardware": describe_hardware()}


def describe_command(process_count: int) -> str:
    return _format_command("accelerate launch" + f" --multi_gpu --num_processes {process_count}" * (process_count > 1))


def _format_command(launcher: str) -> str:
    # Remove the directories of any absolute path, also inside `--flag=/path` or a YAML list.
    arguments = (argument.replace(f"{Path.cwd()}/", "") for argument in sys.argv)
    return f"{launcher} {shlex.join(re.sub(r'(?<![\w.])/(?:[^/,\]}]+/)+', '', argument) for argument in arguments)}"


def describe_commit() -> str | None:
    """Return the commit of the checkout that this package runs from, or `None` for an installed copy."""
    run_command = partial(subprocess.check_output, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL)
    with suppress(OSError, subprocess.CalledProcessError):
        # This file has no log in a repository that only contains the virtual environment.
        if run_command(["git", "log", "-1", "--format=%H", "--", __file__]):
            return run_command(["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]).strip()
    return None


def describe_hardware(process_count: int = 1) -> str:
    if torch.cuda.is_available():
        return f"{process_count} x {torch.cuda.get_device_name()}"
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"CPU, {name}, threads: {process_count * torch.get_num_threads()}"


def write_record(directory: Path, seed: int, record: dict[str, Any], predictions: Predictions | None = None) -> None:
    """Write `record`, and for the first seed `predictions`, without the terms' text, which belongs to the dataset."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"seed-{seed}.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    file = directory / f"seed-{seed}.predictions.jsonl.gz"
    if predictions is not None and set(directory.glob("*.predictions.jsonl.gz")) <= {file}:
        rows = ([{key: item[key] for key in item if key not in TERMS} for item in row] for row in predictions)
        file.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode(), mtime=0))
