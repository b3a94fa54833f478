"""The share of app reviews in which the default settings find a complaint, by the label that people gave each review.

The files are the Garmin Connect reviews of Wei, Courbis, Lambolais, Xu, Bernard and Dray (ICTAI 2023), with the columns
`data`, `score`, `problem_report` and `feature_request`. No model is trained or selected on them.
"""

import argparse
import csv
import json
from pathlib import Path
from statistics import fmean

from hf_absa.loading import load_pipeline
from hf_absa.training.records import describe_script


def get_groups(row: dict[str, str]) -> list[str]:
    labels = [label for label in ("problem_report", "feature_request") if row[label] == "1"]
    return labels or ["five_stars"] * (row["score"] == "5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("results/app_reviews"))
    args = parser.parse_args()
    provenance = describe_script()
    pipe = load_pipeline("aste")
    args.output.mkdir(parents=True, exist_ok=True)
    for file in args.files:
        with file.open(encoding="utf-8", newline="") as lines:
            rows = [row for row in csv.DictReader(lines) if get_groups(row)]
        has_complaint: dict[str, list[bool]] = {"problem_report": [], "feature_request": [], "five_stars": []}
        for row, tuples in zip(rows, pipe([row["data"] for row in rows], implicit=True), strict=True):
            for group in get_groups(row):
                has_complaint[group].append(any(item["polarity"] == "negative" for item in tuples))
        groups = {name: {"reviews": len(flags), "share": fmean(flags)} for name, flags in has_complaint.items()}
        record = json.dumps(provenance | {"groups": groups}, indent=2)
        (args.output / f"{file.stem}.json").write_text(record + "\n", encoding="utf-8")
        print(file.stem, groups)


if __name__ == "__main__":
    main()
