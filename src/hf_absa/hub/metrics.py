"""A metric on the Hub, where `evaluate.load("org/name")` looks for `name.py` in a Space."""

import inspect
import shutil
from pathlib import Path
from typing import Any

import evaluate
from huggingface_hub import CommitInfo, SpaceCardData

from hf_absa.hub.cards import CARD_FILE, append_checksum
from hf_absa.hub.upload import upload_repository
from hf_absa.metrics import metric_path

_CARD_TEMPLATE = """---
{data}
---

# {repo_id}

{metric.description} It needs the `hf_absa` package, and takes one list of tuples for each text.

```python
evaluate.load("{repo_id}").compute(predictions=predictions, references=references)
```

{details}
"""


def publish_metric(name: str, repo_id: str, **options: Any) -> CommitInfo:
    metric = evaluate.load(metric_path(name))

    def write_files(directory: Path, repo_id: str) -> None:
        shutil.copyfile(Path(metric_path(name), f"{name}.py"), directory / f"{repo_id.rpartition('/')[2]}.py")
        data = SpaceCardData(title=name, sdk="static", app_file="README.md", tags=["evaluate", "metric", "hf-absa"])
        details = inspect.cleandoc(metric.inputs_description)
        card = _CARD_TEMPLATE.format(data=data.to_yaml(), repo_id=repo_id, metric=metric, details=details)
        (directory / CARD_FILE).write_text(append_checksum(card), encoding="utf-8")

    return upload_repository(write_files, repo_id, repo_type="space", **options)
