"""The CPU time of `add_tuples` against the bare pipeline, on the distinct texts of a column.

`add_tuples` also detects each row's language, and predicts a repeated sentence once.
"""

import argparse
import time
from collections.abc import Callable

import pandas as pd
from datasets import Dataset

from hf_absa import add_tuples
from hf_absa.loading import load_pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="CSV or JSON Lines files.")
    parser.add_argument("--text-column", default="text")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--rows", type=int, default=5000)
    arguments = parser.parse_args()
    frames = (
        pd.read_csv(file) if file.endswith(".csv") else pd.read_json(file, lines=True) for file in arguments.files
    )
    texts = pd.concat(frames)[arguments.text_column].dropna().drop_duplicates().head(arguments.rows).tolist()
    frame, pipeline = pd.DataFrame({"text": texts}), load_pipeline("aste", arguments.model)
    add_tuples(frame.head(50), model=pipeline, progress=False)
    calls: dict[str, Callable[[], object]] = {
        "pipeline": lambda: pipeline(texts, implicit=True),
        "pandas": lambda: add_tuples(frame, model=pipeline, progress=False),
        "datasets": lambda: add_tuples(Dataset.from_pandas(frame), model=pipeline, progress=False),
    }
    for name, call in calls.items():
        start = time.process_time()
        call()
        print(f"{name}: {time.process_time() - start:.1f} CPU seconds for {len(texts):,} rows")


if __name__ == "__main__":
    main()
