"""A dataset on the Hub: `<subset>/<split>.parquet`, and a card that lists the subsets and credits their sources."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, DatasetCard, DatasetCardData, HfApi
from huggingface_hub.errors import RemoteEntryNotFoundError

from hf_absa.data.examples import build_dataset
from hf_absa.errors import InvalidValueError
from hf_absa.hub.upload import upload_repository
from hf_absa.schema import TASKS, Example

_INTRODUCTION = """# {repo_id}

Labels for aspect-based sentiment analysis. Each row has an `id`, a `text` and its `tuples`. Offsets count the text's
characters, end exclusive, and an implicit term is null.
"""
_SUBSET_SECTION = """## {name}

{sizes} texts, labelled with {elements}. {credit}

```python
datasets.load_dataset("{repo_id}", "{name}")
hf_absa.load_benchmark("{repo_id}:{name}")  # In a recipe: --benchmark {repo_id}:{name} --task {task}
```
"""


def publish_dataset(
    subsets: Mapping[str, Mapping[str, list[Example]]], repo_id: str, task: str, credit: str | None, **options: Any
) -> CommitInfo:
    """Upload the splits of each subset. The repository's other subsets and their card sections are preserved."""
    for name in subsets:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InvalidValueError(f"`subset` may contain only letters, digits, '.', '-' and '_', but is {name!r}.")
    credit = " ".join((credit or "The uploader has named no source.").split())
    card_fields = {"elements": ", ".join(TASKS[task].elements), "credit": credit, "task": task}

    def write_files(directory: Path, repo_id: str) -> None:
        card = _load_card(repo_id, options.get("token"))
        configs, text = {item["config_name"]: item for item in card.data.get("configs") or ()}, card.text
        for name, splits in subsets.items():
            (directory / name).mkdir()
            # `load_dataset` needs one schema for all splits, and a split with no tuple would get a different one.
            dataset, start = build_dataset([row for rows in splits.values() for row in rows]), 0
            for split, rows in splits.items():
                dataset.select(range(start, start + len(rows))).to_parquet(directory / name / f"{split}.parquet")
                start += len(rows)
            files = [{"split": split, "path": f"{name}/{split}.parquet"} for split in splits]
            configs[name] = {"config_name": name, "data_files": files}
            sizes = ", ".join(f"{len(rows):,} {split}" for split, rows in splits.items())
            section = _SUBSET_SECTION.format(name=name, sizes=sizes, repo_id=repo_id, **card_fields)
            text = f"{_remove_generated_section(text, name).rstrip()}\n\n{section}"
        card.data["configs"] = list(configs.values())
        DatasetCard(f"---\n{card.data.to_yaml()}\n---\n{text}").save(directory / "README.md")

    return upload_repository(write_files, repo_id, repo_type="dataset", **options)


def _remove_generated_section(text: str, name: str) -> str:
    """Remove the `_SUBSET_SECTION` of `name`. User-written text is preserved, even under the same heading."""
    code = r"```python\ndatasets\.load_dataset\(.*\nhf_absa\.load_benchmark\(.*\n```"
    return re.sub(rf"(?m)^## {re.escape(name)}\n\n.* texts, labelled with .*\n\n{code}\n*", "", text)


def _load_card(repo_id: str, token: str | bool | None) -> DatasetCard:
    try:
        return DatasetCard.load(HfApi(token=token).hf_hub_download(repo_id, "README.md", repo_type="dataset"))
    except RemoteEntryNotFoundError:
        metadata = DatasetCardData(tags=["hf-absa", "aspect-based-sentiment-analysis"])
        return DatasetCard(f"---\n{metadata.to_yaml()}\n---\n{_INTRODUCTION.format(repo_id=repo_id)}")
