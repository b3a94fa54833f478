"""Run Python code in a new process without paying for the import of PyTorch each time.

The process is forked from a server that has imported only libraries that do not import `huggingface_hub`. So the Hub
client, `transformers` and `hf_absa` are imported by the code itself, and read the environment that it is given.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess
from types import ModuleType

_TIMEOUT_SECONDS = 300
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "torch._dynamo", "pandas", "scipy.stats", "sklearn.metrics"])


def run_forked(code, *arguments, env=None, check=True):
    """Return the result of `python -c code *arguments`, with its output as text. `env` replaces the environment."""
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_execute_code, args=(code, arguments, dict(env or os.environ), files))
        process.start()
        process.join(_TIMEOUT_SECONDS)
        process.kill()
        process.join()
        result = CompletedProcess(code, process.exitcode, *(file.read_text(encoding="utf-8") for file in files))
    assert not (check and result.returncode), result.stderr
    return result


def _execute_code(code, arguments, environment, output_files):
    for descriptor, file in enumerate(output_files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    assert not {"huggingface_hub", "transformers", "hf_absa"} & sys.modules.keys()
    os.environ.clear()
    os.environ.update(environment)
    # The parent's `sys.path` is inherited. Its cache of `evaluate` metrics would shadow that of `environment`.
    sys.path[:] = [entry for entry in sys.path if not Path(entry, "evaluate_modules").is_dir()]
    gc.freeze()
    gc.set_threshold(100_000)
    sys.argv = ["-c", *map(str, arguments)]
    sys.modules["__main__"] = main_module = ModuleType("__main__")
    exec(code, vars(main_module))
