"""Aspect-based sentiment analysis for Hugging Face.

The models and tasks are registered with `transformers` as soon as both packages are imported, in either order.

```python
import hf_absa
from transformers import pipeline

pipeline("aste")("The screen is sharp.")
```
"""

import gc
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from wrapt import register_post_import_hook

#: The module of each public name. It is imported on first use, so that importing this package loads no large library.
_PUBLIC_MODULES = {
    "add_tuples": "integrations.tables",
    "bundled": "bundle",
    "classify_errors": "metrics.errors",
    "evaluate_model": "evaluation.model_evaluation",
    "highlight": "report.highlighting",
    "load_benchmark": "data.benchmarks",
    "metric_path": "metrics",
    "push": "publishing",
    "read_labels": "data.loading",
    "score_continuous": "metrics.continuous",
    "score_polarities": "metrics.aspects",
    "score_subtasks": "metrics.tuples",
    "score_tuples": "metrics.tuples",
    "score_valence_arousal": "metrics.aspects",
    "train": "training.fine_tuning",
    "write_submission": "data.formats.dimabsa",
}

__all__ = [*_PUBLIC_MODULES]


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_MODULES:
        return getattr(import_module(f"{__name__}.{_PUBLIC_MODULES[name]}"), name)
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _register_models(_: object) -> None:
    # These imports allocate a million long-lived objects, which the garbage collector would traverse for a second.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        import_module(f"{__name__}.models")
    finally:
        if was_enabled:
            gc.enable()


# The hook imports every module that the methods use, and would find one partly initialised if that module had
# triggered it. So each package below `models` that uses `transformers` imports it first in its `__init__`, and
# the methods import no library that imports `transformers`, such as `peft`, until they are used.
register_post_import_hook(_register_models, "transformers")
