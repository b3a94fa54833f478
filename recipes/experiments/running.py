"""Concurrent execution of recipes, each in a subprocess."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import psutil
import torch

from experiments.planning import Run
from hf_absa.training.recipe import count_usable_cores

# The memory for full fine-tuning of a base-size model, with a margin.
_BYTES_PER_RUN = 6e9
_GPU_BYTES_PER_RUN = 12e9


def find_slots(process_count: int | None = None) -> list[str | None]:
    """Return a GPU id, or `None` for the CPU, for each concurrent run. Cores and memory limit the default count."""
    gpu_count, core_count = torch.cuda.device_count(), count_usable_cores()
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpu_ids = visible_devices.split(",") if visible_devices else list(map(str, range(gpu_count)))
    capacities = [max(1, int(torch.cuda.mem_get_info(index)[0] / _GPU_BYTES_PER_RUN)) for index in range(gpu_count)]
    # The GPUs are assigned round-robin, each up to its capacity.
    rounds = range(max(capacities, default=0))
    slots: list[str | None] = [gpu_ids[gpu] for count in rounds for gpu in range(gpu_count) if count < capacities[gpu]]
    slots = slots or [None] * core_count
    max_count = min(len(slots), core_count, int(psutil.virtual_memory().available / _BYTES_PER_RUN))
    return [slots[index % len(slots)] for index in range(process_count or max(1, max_count))]


def execute_runs(runs: Sequence[Run], slots: Sequence[str | None]) -> list[Run]:
    """Execute `runs`, and return those that failed. A successful run's checkpoints are deleted."""
    free_slots: SimpleQueue[str | None] = SimpleQueue()
    for slot in slots:
        free_slots.put(slot)
    thread_count = max(1, count_usable_cores() // min(len(slots), len(runs) or 1))

    def execute_run(run: Run) -> int:
        slot, log_file = free_slots.get(), run.directory / "log.txt"
        try:
            print(f"Running {shlex.join(run.arguments)}", flush=True)
            run.directory.mkdir(parents=True, exist_ok=True)
            environment = os.environ | ({"CUDA_VISIBLE_DEVICES": slot} if slot else {})
            with log_file.open("ab") as file:
                command = [sys.executable, *run.arguments, "--threads", str(thread_count)]
                status = subprocess.call(command, stdout=file, stderr=subprocess.STDOUT, env=environment)
        finally:
            free_slots.put(slot)
        if status:
            last_line = log_file.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
            print(f"Failed, see {log_file}: {last_line}", flush=True)
        else:
            for fingerprint_file in list(run.directory.glob("stage-*/fingerprint.json")):
                shutil.rmtree(fingerprint_file.parent)
        return status

    failed, pending = [], list(runs)
    while pending:
        # A run that is initialised from another run's model waits for that run.
        models = {run.directory / "model" for run in pending}
        ready = [run for run in pending if Path(run.cell.settings.encoder) not in models - {run.directory / "model"}]
        pending = [run for run in pending if ready and run not in ready]
        with ThreadPoolExecutor(len(slots)) as pool:
            failed += [run for run, status in zip(ready, pool.map(execute_run, ready), strict=True) if status]
    return failed
