"""Scores on general feedback before and after `hf-absa train` on a few labels.

It reads runs/data/feedback/english, which `recipes/prepare_feedback.py` writes.
"""

import argparse
import json
import tempfile
from pathlib import Path

import hf_absa
from hf_absa.evaluation.prediction import predict_tuples
from hf_absa.metrics.feedback import score_feedback
from hf_absa.training.records import describe_script


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("results/forgetting.json"))
    args = parser.parse_args()
    provenance = describe_script()
    rows = hf_absa.load_benchmark("runs/data/feedback/english")["validation"].to_list()

    def score_model(model: str) -> dict[str, float]:
        predictions = predict_tuples(model, "aste", [row["text"] for row in rows])
        return score_feedback(predictions, [row["tuples"] for row in rows])

    scores = {"none": score_model("fast")}
    for file in args.labels:
        with tempfile.TemporaryDirectory() as directory:
            result = hf_absa.train(file, Path(directory, "model"), start="fast", folds=1, keep_worse=True)
            scores[f"`{file}`"] = score_model(str(result.folder))
    args.output.write_text(json.dumps(provenance | {"scores": scores}, indent=2) + "\n", encoding="utf-8")
    print(scores)


if __name__ == "__main__":
    main()
